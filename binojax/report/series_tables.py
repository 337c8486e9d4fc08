"""What is said of a series: one short table, however many spectra it has."""

import numpy as np

from binojax.deconvolution.summary.areas import Label
from binojax.deconvolution.summary.result import PEAK_QUANTITIES
from binojax.report.sections import Section, model_section
from binojax.report.summary import Summary
from binojax.report.text import chance, component_label, counted, plain, rounded, with_error
from binojax.series.result import NOT_FITTED, Intervals, SeriesResult

_MOST_LINES, _MOST_NAMED = 12, 3
_SURE = 0.9
_CAUTIONS = {
    "error": ("Not fitted", ""),
    "faults": ("Not converged", "Allow more sweeps with --max-sweeps, or limit K with --peaks."),
    "misfit": (
        "The model misfits",
        "Their intervals are too narrow, and peaks may only mend a shape. Try --imperfect, or"
        " another shape, background or noise.",
    ),
    "pressed": ("Pressed against a prior", "Widen those priors, unless the limits are physical."),
}


def spectra(count: int) -> str:
    return f"{count:,} {'spectrum' if count == 1 else 'spectra'}"


def is_doubtful(result: SeriesResult) -> bool:
    return any(result.marked(one).any() for one in ("error", "faults", "misfit"))


def headline(result: SeriesResult) -> str:
    noun = "dip" if result.model["dips"] else "peak"
    if result.shared:
        words = f"{counted(result.best_peaks, noun)} in {spectra(len(result))} fitted jointly"
        if len(result.probability) > 1:
            words += f", with probability {chance(result.probability[result.best_peaks])}"
    else:
        words = f"{counted(result.tracks, noun)} tracked through {spectra(len(result))}"
    for remark, text in (
        ("error", "NOT FITTED"),
        ("faults", "NOT CONVERGED"),
        ("misfit", "MISFIT"),
    ):
        if count := result.marked(remark).sum():
            words += f"; {count:,} {text}"
    return plain(f"{result.name}: " * bool(result.name) + words)


def commonest(result: SeriesResult, most: int) -> list[Label]:
    """The lines that are seen most often, in their own order."""
    seen = {label: np.isfinite(one["center"].mean).sum() for label, one in result.lines.items()}
    kept = sorted(seen, key=lambda label: -seen[label])[:most]
    return [label for label in seen if label in kept]


def typical_sd(values: Intervals) -> float:
    known = values.sd[np.isfinite(values.sd)]
    return float(np.median(known)) if known.size else np.nan


def _extent(values: Intervals) -> str:
    mean, error = values.mean[np.isfinite(values.mean)], typical_sd(values)
    if not mean.size:
        return ""
    if not np.ptp(mean):
        return with_error(mean[0], error)
    return f"{rounded(mean.min(), error)} to {rounded(mean.max(), error)}"


def _lines(result: SeriesResult) -> Section:
    rows = [
        (
            component_label(label, result.model["dips"]),
            f"{np.isfinite(result.lines[label]['center'].mean).sum():,}",
            *(_extent(result.lines[label][key]) for key in PEAK_QUANTITIES),
        )
        for label in commonest(result, _MOST_LINES)
    ]
    rest = len(result.lines) - len(rows)
    notes = [f"and {counted(rest, 'rarer one')}"] * bool(rest)
    if result.shared:
        notes.append(f"Shared by all spectra: {plain(', '.join(result.shared))}.")
        odds = (f"{chance(one)} for K = {peaks}" for peaks, one in result.probability.items())
        notes.append(f"P(K | data) is {', '.join(odds)}.")
    else:
        counts = np.unique(result.counts[result.counts != NOT_FITTED], return_counts=True)
        tally = ", ".join(
            f"{peaks} in {spectra(int(count))}" for peaks, count in zip(*counts, strict=True)
        )
        unsure = (result.certainty < _SURE).sum()
        notes.append(f"K is {tally}. Its probability is under {_SURE} in {unsure or 'none'}.")
    if size := result.model.get("imperfect"):
        notes.append(
            f"The intervals allow for an error in the shape of {100 * size:g}% of a height."
        )
    if spikes := result.outliers.sum():
        notes.append(f"Left out as spikes: {counted(spikes, 'point')}.")
    title = f"{'Dips' if result.model['dips'] else 'Peaks'} (the least and the greatest mean)"
    return Section(title, ("", "spectra", *PEAK_QUANTITIES), rows, notes)


def setup(result: SeriesResult) -> list[Section]:
    data = f"{spectra(len(result))} of {result.y_label} against {result.x_label}"
    return [
        Section("Data", notes=[plain(data), plain(result.coordinates.describe())]),
        model_section(result),
    ]


def cautions(result: SeriesResult, most: int = _MOST_NAMED) -> list[Section]:
    sections = []
    for remark, (title, remedy) in _CAUTIONS.items():
        marked = [one for one in zip(result.names, result.remarks[remark], strict=True) if one[1]]
        notes = [text if text.startswith(name) else f"{name}: {text}" for name, text in marked]
        if result.shared and remark == "faults":
            notes = [text for _, text in marked[:1]]
        if result.shared and remark == "misfit":
            remedy += " A shared parameter may also differ between the spectra."
        notes[most:] = [f"and {len(notes) - most:,} more"] * (len(notes) > most)
        if notes:
            shown = list(map(plain, filter(None, [*notes, remedy])))
            sections.append(
                Section(f"{title}: {spectra(len(marked))}", notes=shown, is_warning=True)
            )
    return sections


def findings(result: SeriesResult) -> list[Section]:
    return [_lines(result)]


def series_summary(result: SeriesResult) -> Summary:
    last = Section(headline(result), is_warning=is_doubtful(result))
    return Summary([*setup(result), *findings(result), *cautions(result), last])
