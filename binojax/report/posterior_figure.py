"""The best fit's marginal posteriors, and the sampler's health."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from binojax.deconvolution.summary.result import PEAK_QUANTITIES, Interval, Result
from binojax.report.canvas import ANSWER, CONTEXT, LITERAL, Canvas, colour, short
from binojax.report.text import component_label, is_fixed, is_shown

_ACROSS = 4
_TRACES = 8
Marginal = tuple[str, np.ndarray, Interval, str]


def _marginals(result: Result) -> list[Marginal]:
    """Title, samples, interval and colour. Each component starts with one whole row."""
    samples, dips = result.best.samples, result.model["dips"]
    main: list[Marginal] = []
    further: list[Marginal] = []
    for index, (label, table) in enumerate(result.lines.items()):
        for key, interval in table.items():
            drawn = (
                samples[f"{label}.{key}"] if isinstance(label, str) else samples[key][..., index]
            )
            title = f"{short(component_label(label, dips), 22)} {key}"
            if key in PEAK_QUANTITIES or not is_fixed(interval.mean, interval.sd):
                chosen = main if key in PEAK_QUANTITIES else further
                chosen.append((title, drawn, interval, colour(index)))
    shared = [
        (name, samples[name], one, ANSWER)
        for name, one in result.parameters.items()
        if is_shown(name)
    ]
    return [*main, *further, *shared]


def _panels(count: int, title: str) -> tuple[Canvas, list[Axes]]:
    """Laid out by hand, because automatic layout takes seconds for a hundred panels."""
    rows = max(math.ceil(count / _ACROSS), 1)
    height = 1.65 * rows + 0.6
    figure = Canvas(figsize=(11, height))
    edges = {"left": 0.06, "right": 0.97, "top": 1 - 0.7 / height, "bottom": 0.45 / height}
    grid = figure.add_gridspec(rows, _ACROSS, hspace=0.65, wspace=0.32, **edges)  # type: ignore[arg-type]
    figure.suptitle(title, y=1 - 0.1 / height, fontsize=11)
    panels = [figure.add_subplot(grid[index]) for index in range(count)]
    for axes in panels:
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=3)
        axes.ticklabel_format(useOffset=False)
        axes.xaxis.get_offset_text().set_fontsize(8)
    return figure, panels


def _title(axes: Axes, text: str) -> None:
    axes.set_title(short(text, 34), fontsize=9, y=1, **LITERAL)


def plot_posterior(result: Result) -> Canvas:
    marginals = _marginals(result)
    title = f"Posterior at K={result.best_peaks}: the central 95% is shaded, the MAP dashed"
    figure, panels = _panels(len(marginals), title)
    for axes, (name, drawn, interval, tint) in zip(panels, marginals, strict=True):
        _title(axes, name)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        if is_fixed(interval.mean, interval.sd) or not math.isfinite(interval.sd):
            words = f"fixed at {interval.mean:.7g}" if math.isfinite(interval.sd) else "not finite"
            axes.text(0.5, 0.5, words, ha="center", color=CONTEXT, transform=axes.transAxes)
            axes.set_xticks([])
            continue
        drawn = drawn[np.isfinite(drawn)]
        # A few strays must not squeeze the rest into one bin.
        counts, edges = np.histogram(drawn, 30, np.quantile(drawn, [0.001, 0.999]).tolist())
        axes.stairs(counts, edges, color=tint)
        inside = np.clip(edges, interval.low, interval.high)
        axes.stairs(counts, inside, color=tint, fill=True, alpha=0.35)
        axes.axvline(interval.map, color="black", linestyle="--", linewidth=0.8)
    return figure


def plot_health(result: Result) -> Canvas:
    """Each chain's path for the centres, then the other parameters, and the estimators of F."""
    free = [one for one in _marginals(result) if not is_fixed(one[2].mean, one[2].sd)]
    traces = sorted(free, key=lambda one: not one[0].endswith(" center"))
    traces = traces[: max(_TRACES - 1, len(result.lines))]
    title = "Sampler health: the estimates of F should agree, and the chains should overlap"
    figure, (first, *panels) = _panels(len(traces) + 1, title)
    _draw_estimates(first, result)
    for axes, (name, drawn, _, _) in zip(panels, traces, strict=True):
        _title(axes, f"{name} by draw")
        for chain, path in enumerate(drawn[:8]):
            axes.plot(path, color=colour(chain), linewidth=0.5, alpha=0.7)
    return figure


def _draw_estimates(axes: Axes, result: Result) -> None:
    fits = [fit for fit in result.fits.values() if math.isfinite(fit.free_energy)]
    counts = [fit.peaks for fit in fits]
    apart = [fit.diagnostics["stepping_stone"] - fit.free_energy for fit in fits]
    errors = [
        2 * math.hypot(fit.diagnostics["stepping_stone_error"], fit.free_energy_error)
        for fit in fits
    ]
    axes.axhline(0, color=CONTEXT, linewidth=0.8)
    middle, reach = np.nan_to_num([apart, errors], nan=np.nan, posinf=np.nan, neginf=np.nan)
    axes.errorbar(counts, middle, reach, fmt="o", color=ANSWER, markersize=3, linewidth=1)
    axes.set_xlim(counts[0] - 0.7, counts[-1] + 0.7)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    _title(axes, "stepping stone − F ± 2 se, by K")
