"""The figures of a series: its peaks against the coordinate or as images, and its stacked fits."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from binojax.deconvolution.summary.areas import Label
from binojax.deconvolution.summary.result import Interval
from binojax.report.canvas import ANSWER, CONTEXT, LITERAL, Canvas, colour, short
from binojax.report.figure import outline
from binojax.report.series_tables import commonest, headline, is_doubtful, spectra, typical_sd
from binojax.report.text import component_label, counted, with_error
from binojax.series.coordinates import Coordinates, name_and_unit
from binojax.series.result import NOT_FITTED, Intervals, SeriesResult

_MOST_ROWS, _MOST_STACKED = 6, 30
_MOST_BARS = 100  # more intervals than this are a band
_ABSENT = "0.88"
_DOUBTS = {
    "error": ("not fitted", "x"),
    "faults": ("not converged", "+"),
    "misfit": ("misfit", "1"),
}
# One wild value must not take a map's whole range of colours, nor one wide interval an axis.
_CLIPPED, _WIDE = 1, 5


def _canvas(result: SeriesResult, size: tuple[float, float], remark: str) -> Canvas:
    figure = Canvas(figsize=size, layout="constrained")
    title = textwrap.fill(short(headline(result), 200) + remark, 110)
    figure.suptitle(title, color="firebrick" if is_doubtful(result) else "black", **LITERAL)
    return figure


def _name(result: SeriesResult, label: Label) -> str:
    return short(component_label(label, result.model["dips"]), 24)


def _tint(result: SeriesResult, label: Label) -> str:
    return colour(list(result.lines).index(label))


def _with_unit(result: SeriesResult, key: str) -> str:
    unit = name_and_unit(result.x_label)[1]
    return short(f"{key} ({unit})", 30) if unit and key in ("center", "fwhm") else key


def _level(result: SeriesResult) -> Intervals:
    """NaN for a background that has none, such as an exponential alone."""
    levels = (one for name, one in result.parameters.items() if name.endswith(".level"))
    return next(levels, Interval(*np.full((len(Interval._fields), len(result)), np.nan)))


def _overview(result: SeriesResult) -> dict[str, np.ndarray]:
    """Two numbers for each spectrum. A joint fit has one K, which its headline gives."""
    if not result.shared:
        counts = np.where(result.counts == NOT_FITTED, np.nan, result.counts)
        return {"number of peaks K": counts, "probability of that K": result.certainty}
    areas = sum((one["area"].mean for one in result.lines.values()), np.zeros(len(result)))
    curves = map(result.curves_of, range(len(result)))
    misses = [np.mean((one["y"] - one["fit"]) ** 2) if len(one["y"]) else np.nan for one in curves]
    return {"total area": areas, "rms residual": np.sqrt(misses)}


def _is_shared(values: Intervals) -> bool:
    seen = values.mean[np.isfinite(values.mean)]
    return len(seen) > 1 and not np.ptp(seen)


def _shared_value(values: Intervals) -> str:
    return f"{with_error(np.nanmax(values.mean), np.nanmax(values.sd))} in all"


def plot_peaks(result: SeriesResult) -> Canvas:
    """K, and then a row of panels for each peak."""
    labels = commonest(result, _MOST_ROWS)
    rest = len(result.lines) - len(labels)
    remark = f"; {counted(rest, 'rarer one')} not shown" * bool(rest)
    draw = _draw_map if result.coordinates.is_map else _draw_line
    return draw(result, labels, remark)


def _draw_line(result: SeriesResult, labels: list[Label], remark: str) -> Canvas:
    figure = _canvas(result, (12, 2.9 + 1.9 * len(labels)), remark)
    keys, along = ("center", "fwhm", "height", "area"), result.coordinates.leading
    order = result.coordinates.cells[:, 0].argsort()
    at = result.coordinates.values[along][order]
    panels: Any = figure.subplots(1 + len(labels), len(keys), sharex=True, squeeze=False)

    together, counts, certainty, background = panels[0]
    for label in result.lines:
        centers = result.lines[label]["center"].mean[order]
        together.plot(at, centers, ".-", color=_tint(result, label), linewidth=1, markersize=4)
    together.set_ylabel(f"every {_with_unit(result, 'center')}", **LITERAL)
    for axes, (title, values) in zip((counts, certainty), _overview(result).items(), strict=True):
        axes.plot(at, values[order], "o", color=ANSWER, markersize=4)
        axes.set_ylabel(title)
    top = np.nanmax(values) if result.shared else 1
    certainty.set_ylim(0, 1.05 * top or 1)
    _mark_doubts(certainty, result, result.coordinates.values[along], np.full(len(at), 0.06 * top))
    if not result.shared:
        counts.set_ylim(-0.5, result.counts.max() + 0.5)
        counts.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    _draw_intervals(background, at, _level(result), order, CONTEXT)
    background.set_ylabel("background level")

    for row, label in zip(panels[1:], labels, strict=True):
        for axes, key in zip(row, keys, strict=True):
            tint = _tint(result, label)
            _draw_intervals(axes, at, result.lines[label][key], order, tint)
            title = f"{_name(result, label)}\n{_with_unit(result, key)}"
            axes.set_ylabel(title, color=tint, **LITERAL)
    for axes in panels[-1]:
        axes.set_xlabel(short(along, 36), **LITERAL)
    figure.supxlabel("Posterior means, with their central 95%.", fontsize=9, color=CONTEXT)
    return figure


def _draw_intervals(
    axes: Axes, at: np.ndarray, values: Intervals, order: np.ndarray, tint: str
) -> None:
    mean, _, low, high, _ = np.array(values)[:, order]
    if len(at) > _MOST_BARS or _is_shared(values):
        axes.fill_between(at, low, high, color=tint, alpha=0.3, linewidth=0)
    else:
        axes.vlines(at, low, high, color=tint, alpha=0.6, linewidth=1.2)
    if _is_shared(values):
        axes.plot(at, mean, color=tint)
        axes.text(0.5, 0.75, _shared_value(values), ha="center", transform=axes.transAxes)
    else:
        axes.plot(at, mean, "o", color=tint, markersize=1.5 if len(at) > _MOST_BARS else 3.5)
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 6))
    if (seen := np.isfinite(high - low)).any():
        reach = _WIDE * np.median((high - low)[seen])
        bottom, top = (
            np.fmax(low, mean - reach)[seen].min(),
            np.fmin(high, mean + reach)[seen].max(),
        )
        if top > bottom:
            axes.set_ylim(bottom - 0.06 * (top - bottom), top + 0.06 * (top - bottom))


def _mark_doubts(axes: Axes, result: SeriesResult, x: np.ndarray, y: np.ndarray) -> None:
    for remark, (text, marker) in _DOUBTS.items():
        if (marked := result.marked(remark) & np.isfinite(x)).any():
            axes.plot(x[marked], y[marked], marker, color="red", markersize=5, label=text)
    if axes.get_legend_handles_labels()[0]:
        snug: Any = {"fontsize": 8, "frameon": False, "handletextpad": 0, "columnspacing": 0.5}
        axes.figure.legend(
            *axes.get_legend_handles_labels(), loc="outside lower right", ncols=3, **snug
        )


def _plane(places: Coordinates) -> tuple[str, str, np.ndarray, str]:
    """The labels across and up, the spectra in that plane, and where it cuts any other axes."""
    *others, up, across = places.axes
    if name_and_unit(up)[0].lower() in ("x", "position 1"):
        up, across = across, up
    middle = places.cells[np.lexsort(places.cells.T[::-1])[len(places) // 2], : len(others)]
    cuts = [f"{one} = {places.axes[one][i]:.7g}" for one, i in zip(others, middle, strict=True)]
    inside = (places.cells[:, : len(others)] == middle).all(1)
    return across, up, inside, short(f"; at {', '.join(cuts)}") * bool(cuts)


def _draw_map(result: SeriesResult, labels: list[Label], remark: str) -> Canvas:
    places = result.coordinates
    across, up, inside, cut = _plane(places)
    figure = _canvas(result, (12, 0.6 + 3 * (1 + len(labels))), remark + cut)
    panels: Any = figure.subplots(1 + len(labels), 3, sharex=True, sharey=True, squeeze=False)
    x, y = places.axes[across], places.axes[up]
    rows, columns = (places.cells[inside, list(places.axes).index(one)] for one in (up, across))
    is_square = (
        name_and_unit(across)[1] == name_and_unit(up)[1] and 1 / 4 < np.ptp(x) / np.ptp(y) < 4
    )

    def image(axes: Axes, title: str, values: np.ndarray, ticks: Any = None, **style: Any) -> None:
        grid, extend = np.full((len(y), len(x)), np.nan), "neither"
        grid[rows, columns] = values[inside]
        if "vmin" not in style and (seen := grid[np.isfinite(grid)]).size:
            style["vmin"] = np.percentile(seen, _CLIPPED, method="lower")
            style["vmax"] = np.percentile(seen, 100 - _CLIPPED, method="higher")
            extend = "both" if np.ptp(seen) > style["vmax"] - style["vmin"] else extend
        is_flat = style.get("vmin") == style.get("vmax")
        mesh = axes.pcolormesh(x, y, grid, shading="nearest", rasterized=True, **style)
        numbers = ScalarFormatter(useOffset=False)
        bar = figure.colorbar(mesh, ax=axes, ticks=ticks, extend=extend, format=numbers)
        bar.ax.set_visible(not is_flat)
        axes.set(facecolor=_ABSENT, aspect="equal" if is_square else "auto")
        axes.set_title(title, fontsize=10, **LITERAL)

    most = result.counts.max()
    steps = ListedColormap(colormaps["plasma"](np.linspace(0, 0.9, most + 1)))
    ticks = range(0, most + 1, 1 + most // 10)
    styles: list[dict[str, Any]] = [
        {"ticks": ticks, "cmap": steps, "vmin": -0.5, "vmax": most + 0.5},
        {"cmap": "Blues", "vmin": 0, "vmax": 1},
    ]
    for axes, shown, style in zip(panels[0], _overview(result).items(), styles, strict=False):
        image(axes, *shown, **({} if result.shared else style))
    seen_at = np.where(inside, places.values[across], np.nan), places.values[up]
    _mark_doubts(panels[0, 1], result, *seen_at)
    image(panels[0, 2], "background level", _level(result).mean)
    for row, label in zip(panels[1:], labels, strict=True):
        for axes, key in zip(row, ("center", "fwhm", "area"), strict=True):
            values = result.lines[label][key]
            error = f"typical sd {typical_sd(values):.2g}"
            about = _shared_value(values) if _is_shared(values) else error
            image(axes, f"{_name(result, label)}: {_with_unit(result, key)}\n{about}", values.mean)
    for axes in panels[-1]:
        axes.set_xlabel(short(across, 36), **LITERAL)
    for axes in panels[:, 0]:
        axes.set_ylabel(short(up, 36), **LITERAL)
    figure.supxlabel("Posterior means. Grey: absent.", fontsize=9, color=CONTEXT)
    return figure


def _place(places: Coordinates, index: int) -> str:
    labels = places.axes if places.is_map else [places.leading]
    return ", ".join(f"{places.values[label][index]:.6g}" for label in labels)


def plot_fits(result: SeriesResult) -> Canvas:
    """Evenly chosen spectra with their fits, one above the other, and their residuals."""
    places = result.coordinates
    order = np.lexsort(places.cells.T[::-1])
    order = order[result.points[order] > 0]
    shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_STACKED).round().astype(int))]
    remark = f"; showing {spectra(len(shown))}" * (len(shown) < len(order))
    figure = _canvas(result, (11, np.clip(2.5 + 0.3 * len(shown), 5.5, 10)), remark)
    main, beside = figure.subplots(1, 2, width_ratios=(2.2, 1), sharex=True, sharey=True)
    curves = [result.curves_of(index) for index in shown]
    tallest = max(np.ptp(one["y"]) for one in curves)
    step = tallest * max(0.12, 1.5 / (len(shown) + 2))
    scatter = max(np.std(one["y"] - one["fit"]) for one in curves)
    gain = max(1.0, float(f"{step / 7 / scatter:.0e}")) if scatter else 1.0

    for rung, (index, one) in enumerate(zip(shown, curves, strict=True)):
        x, lift = one["x"], rung * step - np.median(one["background"])
        main.plot(*outline(x, one["y"] + lift), color=CONTEXT, linewidth=0.6, alpha=0.8)
        main.plot(*outline(x, one["fit"] + lift), color=ANSWER, linewidth=1)
        for label, line in result.lines.items():
            if x[0] <= (center := line["center"].mean[index]) <= x[-1]:
                top = np.interp(center, x, one["fit"]) + lift
                mark = _tint(result, label)
                main.plot(center, top, "o", color=mark, ms=4, zorder=3, label=_name(result, label))
        beside.axhline(rung * step, color=ANSWER, linewidth=0.5)
        residual = gain * (one["y"] - one["fit"]) + rung * step
        beside.plot(*outline(x, residual), color=CONTEXT, linewidth=0.6)

    main.set_yticks(step * np.arange(len(shown)), [_place(places, i) for i in shown], fontsize=8)
    main.set_ylabel(short(", ".join(places.axes) if places.is_map else places.leading), **LITERAL)
    main.set_title(f"{short(result.y_label, 40)} and fit, offset by {step:.3g}", size=10, **LITERAL)
    beside.set_title("residuals" + f" × {gain:g}" * (gain > 1), size=10)
    main.locator_params(axis="x", nbins=6)
    main.margins(x=0.01, y=0.02)
    for axes in (main, beside):
        axes.set_xlabel(short(result.x_label), **LITERAL)
        axes.ticklabel_format(axis="x", useOffset=False)
    handles = {line.get_label(): line for line in main.lines}
    names = [_name(result, label) for label in commonest(result, _MOST_ROWS)]
    if names := [name for name in names if name in handles]:
        marks = [handles[name] for name in names]
        legend = figure.legend(marks, names, loc="outside lower center", ncols=6, frameon=False)
        for text in legend.get_texts():
            text.set(**LITERAL)
    return figure
