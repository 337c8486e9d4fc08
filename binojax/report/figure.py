"""The figure of a fit: data, fit with its band, components, residuals and P(K)."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from binojax.deconvolution.summary.result import Fit, Result
from binojax.report.canvas import ANSWER, CONTEXT, LITERAL, Canvas, colour, short
from binojax.report.sections import headline, is_doubtful
from binojax.report.text import chance

_COLUMNS = 1500
# A step this many times its neighbours' is an excluded range, which no curve should cross.
_GAP = 5
_OUTLIER_ROOM = 0.15
_SNUG = {
    "borderpad": 0,
    "columnspacing": 1,
    "handletextpad": 0.4,
    "handlelength": 1.4,
    "fontsize": 9,
}


def plot(result: Result, peaks: int | None = None) -> Canvas:
    """The fit with `peaks` peaks, by default the best."""
    fit = result.with_peaks(peaks)
    figure = Canvas(figsize=(11, 6.2), layout="constrained")
    (main, chances), (residual, energies) = figure.subplots(
        2, 2, width_ratios=(3.4, 1), height_ratios=(2.6, 1), sharex="col"
    )
    title = short(headline(result), 220) + f"; showing K={fit.peaks}" * (fit is not result.best)
    tint = "firebrick" if is_doubtful(result) else "black"
    figure.suptitle(textwrap.fill(title, 110), color=tint, **LITERAL)
    _draw_data(main, residual, result, fit)
    _draw_fit(main, result, fit)
    _draw_evidence(chances, energies, result, fit)
    # Above the axes, where it can hide no data.
    main.legend(loc="lower left", bbox_to_anchor=(0.04, 1), ncols=8, frameon=False, **_SNUG)
    return figure


def outline(x: np.ndarray, *curves: np.ndarray) -> list[np.ndarray]:
    """`x` and the curves with no more points than can be seen, and broken at gaps in x.

    The first curve's extremes in each column are kept, so that a narrow line keeps its height.
    """
    steps = np.pad(np.diff(x), 1, mode="edge")
    beside = np.maximum(steps[:-2], steps[2:])
    gaps = np.flatnonzero((steps[1:-1] > _GAP * beside) & (beside > 0)) + 1
    size = max(len(x) // _COLUMNS, 1)
    starts = np.arange(0, len(x) - size + 1, size)
    columns = curves[0][: len(starts) * size].reshape(-1, size)
    ends = [0, len(x) - 1, *gaps, *(gaps - 1)]
    kept = np.unique([*(starts + columns.argmin(1)), *(starts + columns.argmax(1)), *ends])
    return [np.insert(one[kept], np.searchsorted(kept, gaps), np.nan) for one in (x, *curves)]


def _draw_data(main: Axes, below: Axes, result: Result, fit: Fit) -> None:
    spectrum = result.spectrum
    x, y = spectrum.x, spectrum.y
    marks = np.zeros(len(x)) if spectrum.censored is None else spectrum.censored
    measured, size = marks == 0, float(np.clip(70 / np.sqrt(len(x)), 0.8, 5))
    dots = {"color": CONTEXT, "markersize": size, "markeredgewidth": 0, "rasterized": len(x) > 5000}
    main.plot(x[measured], y[measured], "o", label="data", **dots)  # type: ignore[arg-type]
    for side, marker in ((1, "^"), (-1, "v")):
        if (clipped := marks == side).any():
            main.plot(x[clipped], y[clipped], marker, color="firebrick", ms=4, label="censored")
    if result.outliers:
        _draw_outliers(main, result)
    main.set_ylabel(short(spectrum.y_label), **LITERAL)
    below.axhspan(-2, 2, color=ANSWER, alpha=0.08, linewidth=0)
    below.plot(x[measured], fit.curves.residual[measured], "o", **dots)  # type: ignore[arg-type]
    below.axhline(0, color=ANSWER, linewidth=1)
    below.set_xlabel(short(spectrum.x_label), **LITERAL)
    below.set_ylabel("residual / sd")
    below.ticklabel_format(axis="x", useOffset=False)


def _draw_outliers(axes: Axes, result: Result) -> None:
    """A spike far beyond the data is drawn just outside their range, lest it flatten the fit."""
    x, y = (np.array([one[key] for one in result.outliers]) for key in "xy")
    low, high = result.spectrum.y.min(), result.spectrum.y.max()
    room = _OUTLIER_ROOM * (high - low)
    shown = np.clip(y, low - room, high + room)
    for chosen, label in ((shown == y, "outlier"), (shown != y, "outlier, off scale")):
        if chosen.any():
            marker = "x" if label == "outlier" else "X"
            axes.plot(x[chosen], shown[chosen], marker, color="firebrick", ms=7, label=label)


def _draw_fit(axes: Axes, result: Result, fit: Fit) -> None:
    x, curves, dips = result.spectrum.x, fit.curves, result.model["dips"]

    def seen(curve: np.ndarray) -> np.ndarray:
        """In the data's units. A clipped peak is left whole, to show what saturation hides."""
        if result.model["absorption"] != "beer-lambert":
            return curve
        return -np.expm1(-np.maximum(curve, -10))

    labels = [*result.component_names, *range(1, fit.peaks + 1)]
    base = seen(curves.background)
    for index, (label, part) in enumerate(zip(labels, curves.components, strict=True)):
        alone = seen(curves.background + (-part if dips else part))
        # The same colour as in the other figures, where the numbered peaks come first.
        tint = colour((index - len(result.component_names)) % len(labels))
        shown = np.abs(part) > 0.003 * np.abs(part).max()
        at, top, bottom = outline(x, np.where(shown, alone, base), base)
        axes.fill_between(at, top, bottom, color=tint, alpha=0.15, linewidth=0)
        axes.plot(at, np.where(top == bottom, np.nan, top), color=tint, linewidth=1)
        tip = np.abs(part).argmax()
        axes.annotate(
            short(label, 24),
            (x[tip], (alone[tip] + base[tip]) / 2),
            path_effects=[withStroke(linewidth=3, foreground="white")],
            ha="center",
            va="center",
            color=tint,
            weight="bold",
            **LITERAL,
        )
    at, best, low, high = outline(x, curves.fit, curves.low, curves.high)
    axes.plot(at, best, color=ANSWER, linewidth=1.5, label="fit (MAP)")
    axes.fill_between(at, low, high, color=ANSWER, alpha=0.3, lw=0, zorder=2, label="95% band")
    axes.plot(*outline(x, base), "--", color="black", linewidth=0.8, label="background")
    axes.margins(x=0.01, y=0.08)


def _draw_evidence(above: Axes, below: Axes, result: Result, shown: Fit) -> None:
    probability = result.probability
    counts = np.array(list(probability))
    tints = [ANSWER if peaks == shown.peaks else CONTEXT for peaks in counts]
    bars = above.bar(counts, list(probability.values()), color=tints)
    above.bar_label(bars, [chance(p) * (p >= 0.005) for p in probability.values()], fontsize=8)
    above.set(ylabel="P(K | data)", ylim=(0, 1.08))

    excess = np.array(list(result.free_energy.values())) - result.best.free_energy
    finite = np.isfinite(excess)
    errors = np.nan_to_num(list(result.free_energy_error.values()), posinf=0)[finite]
    below.errorbar(counts[finite], excess[finite], errors, fmt="o-", color=ANSWER, ms=4, lw=1)
    below.set_yscale("symlog", linthresh=1, linscale=0.5)
    below.yaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
    below.set(xlabel="number of peaks K", ylabel="F above best (nats)")
    below.set(xlim=(counts[0] - 0.7, counts[-1] + 0.7), ylim=(-0.7, 3 * max(*excess[finite], 3)))
    below.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
