"""A study's figures. The photons run along x if they vary, and the other axes make the curves."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binojax.report.canvas import ANSWER, CONTEXT, LITERAL, Canvas, colour, short
from binojax.report.study_tables import shown
from binojax.study.outcome import Row, StudyResult
from binojax.study.statistics import RANK_BINS, wilson

_MOST_CURVES, _MOST_PARAMETERS, _MOST_TICKS, _ACROSS = 8, 8, 12, 4
_PEAK_MARKERS = "os^Dv<>p"


class _Layout:
    """Which column runs along x, and which rows make each curve."""

    def __init__(self, result: StudyResult):
        rows = result.selection
        values = {
            name: list(dict.fromkeys(row[name] for row in rows)) for name in result.study.labels(0)
        }
        varied = [name for name in values if len(values[name]) > 1] or ["model"]
        self.name = "incident" if "incident" in varied else varied[0]
        self._others = [name for name in varied if name != self.name]
        self._values = values[self.name]
        self._numeric = not any(isinstance(one, str) for one in self._values)
        self.labels = list(self.curves(rows))[:_MOST_CURVES]
        count = len(self.curves(rows))
        self.remark = f" (the first {_MOST_CURVES} of {count:,} settings)" * (count > _MOST_CURVES)

    def curves(self, rows: Sequence[Row]) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for row in sorted(rows, key=self.place):
            found[", ".join(f"{name} = {shown(row[name])}" for name in self._others)].append(row)
        return found

    def place(self, row: Row) -> float:
        return row[self.name] if self._numeric else self._values.index(row[self.name])

    def mark(self, axes: Axes) -> None:
        if self.name == "incident":
            axes.set_xscale("log")
        elif len(self._values) <= _MOST_TICKS:
            places = [self.place({self.name: one}) for one in self._values]
            texts = [short(shown(one), 20) for one in self._values]
            slant: dict[str, Any] = {} if self._numeric else {"rotation": 25, "ha": "right"}
            axes.set_xticks(places, texts, **slant, **LITERAL)
        label = "photons a point" if self.name == "incident" else short(self.name, 30)
        axes.set_xlabel(label, **LITERAL)


def _figure(rows: int, columns: int, title: str, height: float = 2.6) -> tuple[Canvas, Any]:
    figure = Canvas(figsize=(max(3 * columns, 8), height * rows + 1), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(rows, columns, squeeze=False)
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _legend(figure: Canvas, handles: dict[str, Any], columns: int = 2) -> None:
    if handles := {label: one for label, one in handles.items() if label}:
        # Set afterwards, because a legend drops a label that begins with an underscore.
        legend = figure.legend(
            handles.values(), ["-"] * len(handles), loc="outside lower center", ncols=columns
        )
        legend.set_frame_on(False)
        for text, label in zip(legend.get_texts(), handles, strict=True):
            text.set(text=short(label), **LITERAL)


def _column(rows: Sequence[Row], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def plot_selection(result: StudyResult) -> Canvas:
    layout = _Layout(result)
    curves, count = layout.curves(result.selection), max(len(layout.labels), 1)
    title = "How often each number of peaks wins" + layout.remark
    figure, panels = _figure(math.ceil(count / _ACROSS), min(count, _ACROSS), title, 3.2)
    handles: dict[str, Any] = {}
    for axes, label in zip(panels.flat, layout.labels, strict=False):
        rows = curves[label]
        x = list(map(layout.place, rows))
        band = _column(rows, "correct_low"), _column(rows, "correct_high")
        handles["the true K, with its 95% interval"] = (
            axes.fill_between(x, *band, color=ANSWER, alpha=0.15, linewidth=0),
            *axes.plot(x, _column(rows, "correct"), "o-", color=ANSWER, linewidth=3, markersize=8),
        )
        for index, peaks in enumerate(sorted(result.totals.peaks)):
            share = _column(rows, f"wins_{peaks}") / _column(rows, "spectra")
            (handles[f"K={peaks}"],) = axes.plot(x, share, ".--", color=colour(index), linewidth=1)
        axes.set_ylim(-0.04, 1.04)
        axes.set_title(short(label).replace(", ", "\n"), fontsize=9, **LITERAL)
        layout.mark(axes)
    for axes in panels[:, 0]:
        axes.set_ylabel("share of spectra")
    for axes in panels.flat[count:]:
        axes.set_visible(False)
    _legend(figure, handles, 6)
    return figure


def _parameters(result: StudyResult) -> list[str]:
    names = {name for _, name in result.totals.ranks}
    return sorted(names, key=lambda name: ("." in name, name != "center", name))[:_MOST_PARAMETERS]


def plot_accuracy(result: StudyResult) -> Canvas:
    layout, names = _Layout(result), _parameters(result)
    title = "Estimates at the true K; each peak has its own marker" + layout.remark
    figure, panels = _figure(3, max(len(names), 1), title, 2.2)
    curves = layout.curves(result.accuracy)
    handles: dict[str, Any] = {}
    for (bias, error, coverage), name in zip(panels.T, names, strict=False):
        for index, label in enumerate(layout.labels):
            by_peak = defaultdict(list)
            for row in curves[label]:
                if row["parameter"] == name:
                    by_peak[row["peak"] or 1].append(row)
            for peak, rows in by_peak.items():
                x, marker = list(map(layout.place, rows)), _PEAK_MARKERS[(peak - 1) % 8]
                style = {"color": colour(index), "marker": marker, "markersize": 4, "linewidth": 1}
                bias.errorbar(x, _column(rows, "bias"), _column(rows, "bias_error"), **style)
                error.plot(x, _column(rows, "rmse"), **style)
                (line,) = coverage.plot(x, _column(rows, "coverage_90"), **style)
                handles.setdefault(label, line)
        bias.axhline(0, color=CONTEXT, linewidth=0.8)
        bias.set_title(short(name, 30), **LITERAL)
        error.set_yscale("log")
        coverage.axhline(0.9, color=CONTEXT, linewidth=0.8)
        coverage.set_ylim(-0.04, 1.04)
        for axes in (bias, error, coverage):
            layout.mark(axes)
            axes.tick_params(labelbottom=axes is coverage)
            axes.xaxis.label.set_visible(axes is coverage)
    for axes, text in zip(panels[:, 0], ("bias", "rms error", "90% coverage"), strict=True):
        axes.set_ylabel(text)
    _legend(figure, handles)
    return figure


def plot_calibration(result: StudyResult) -> Canvas:
    names, totals = _parameters(result), result.totals
    title = "If the truth is drawn from the prior, expect the diagonal and flat ranks (± 2 sd)"
    figure, ((claims, *panels),) = _figure(1, len(names) + 1, title)
    handles = {}
    for index, model in enumerate(result.study.fitted[:_MOST_CURVES]):
        bins = [one for one in totals.claims[model] if one[0]]
        count, claimed, right = np.reshape(bins, (-1, 3)).T
        limits = np.reshape([wilson(one[2], one[0]) for one in bins], (-1, 2)).T
        handles[model] = claims.errorbar(
            claimed / count, right / count, abs(limits - right / count), fmt=".", c=colour(index)
        )
        for axes, name in zip(panels, names, strict=True):
            if ranks := totals.ranks.get((model, name)):
                density = RANK_BINS * np.array(ranks) / sum(ranks)
                edges = np.linspace(0, 1, RANK_BINS + 1)
                axes.stairs(density, edges, baseline=None, color=colour(index), linewidth=1.5)
                chance = 2 * math.sqrt((RANK_BINS - 1) / sum(ranks))
                axes.axhspan(1 - chance, 1 + chance, color=CONTEXT, alpha=0.1, linewidth=0)
    claims.plot([0, 1], [0, 1], color=CONTEXT, linewidth=0.8)
    claims.set(xlabel="P(K)", ylabel="how often that K is true")
    for axes, name in zip(panels, names, strict=True):
        axes.axhline(1, color=CONTEXT, linewidth=0.8)
        axes.set(xlabel="rank of the truth", ylabel="density", ylim=(0, max(2, axes.get_ylim()[1])))
        axes.set_title(short(name, 30), **LITERAL)
    _legend(figure, handles if len(handles) > 1 else {}, 4)
    return figure
