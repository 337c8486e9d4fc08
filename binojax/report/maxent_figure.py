"""The MaxEnt figure: rho with its band, the fit, the residuals, and chi² against alpha."""

import textwrap
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from binojax.io.atomic import atomic_path
from binojax.io.maxent_problem import Measurement
from binojax.maxent import Band, Solution, Status
from binojax.maxent.problem import whiten

_ANSWER, _CONTEXT = "#0b5cad", "0.45"


def _label(axes: Axes, x_label: str, y_label: str, x: np.ndarray | None = None) -> None:
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    # A grid that is even in its logarithm is drawn that way.
    if x is not None and len(x) > 3 and x.min() > 0 and x.max() > 8 * np.median(x):
        axes.set_xscale("log")


def _draw_rho(axes: Axes, measurement: Measurement, solution: Solution, band: Band | None) -> None:
    order = np.argsort(measurement.grid)
    grid, rho = measurement.grid[order], np.asarray(solution.rho)[order]
    limits = None if band is None else np.array([band.low, band.high])[:, order]
    if measurement.names:
        axes.bar(grid, rho, color=_ANSWER, alpha=0.6, label="rho")
        axes.set_xticks(grid, measurement.names, rotation=30, ha="right", parse_math=False)
        if limits is not None:
            axes.vlines(grid, *limits, color="black", label="95% resampling band")
    else:
        axes.plot(grid, rho, color=_ANSWER, label="rho")
        if limits is not None:
            axes.fill_between(
                grid, *limits, color=_ANSWER, alpha=0.25, lw=0, label="95% resampling band"
            )
    axes.plot(grid, np.asarray(solution.default)[order], "--", color=_CONTEXT, label="default")
    _label(axes, measurement.grid_label, "rho", grid)
    axes.legend(frameon=False)


def _draw_fit(above: Axes, below: Axes, measurement: Measurement, solution: Solution) -> None:
    order = np.argsort(measurement.axis)
    axis, fit = measurement.axis[order], np.asarray(solution.fit)
    above.plot(axis, measurement.data[order], ".", color=_CONTEXT, markersize=3, label="data")
    above.plot(axis, fit[order], color=_ANSWER, label="fit")
    above.legend(frameon=False)
    residual = np.asarray(whiten(measurement.data - fit, solution.sigma))
    below.axhline(0, color=_ANSWER, linewidth=1)
    below.plot(axis, residual[order], ".", color=_CONTEXT, markersize=3)
    _label(above, measurement.axis_label, measurement.data_label, axis)
    _label(below, measurement.axis_label, "residual / sigma", axis)


def _draw_path(axes: Axes, solution: Solution) -> None:
    path = np.asarray(solution.path)
    path = path[np.isfinite(path).all(axis=1) & (path > 0).all(axis=1)]
    axes.axhline(len(solution.fit), linestyle="--", color=_CONTEXT, label="number of points")
    if len(path):
        axes.loglog(*path[np.argsort(path[:, 0])].T, ".-", color=_CONTEXT, label="tried")
    if np.isfinite(float(solution.alpha)):
        axes.plot(solution.alpha, solution.chi2, "o", color=_ANSWER, label="chosen")
    _label(axes, "alpha", "chi²")
    axes.legend(frameon=False)


def draw(measurement: Measurement, solution: Solution, band: Band | None, title: str) -> Figure:
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    (rho_axes, fit_axes), (path_axes, residual_axes) = figure.subplots(2, 2, height_ratios=(3, 2))
    status = Status(int(solution.status))
    figure.suptitle(
        textwrap.fill(f"{title}: {status.name} ({status.meaning})", 110),
        color="black" if status < Status.unreachable else "firebrick",
        parse_math=False,
    )
    _draw_rho(rho_axes, measurement, solution, band)
    _draw_fit(fit_axes, residual_axes, measurement, solution)
    _draw_path(path_axes, solution)
    residual_axes.sharex(fit_axes)
    return figure


def save(
    path: Path, measurement: Measurement, solution: Solution, band: Band | None, title: str
) -> None:
    # A user's matplotlibrc could otherwise hand the labels to LaTeX.
    with mpl.rc_context({"text.usetex": False}), atomic_path(path) as scratch:
        draw(measurement, solution, band, title).savefig(scratch, dpi=110)
