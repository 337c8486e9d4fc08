"""What a report says, as plain text in titled tables. The terminal and the page both lay it out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.selection.compare import Comparison
from binojax.deconvolution.summary.result import INTERRUPTED, PEAK_QUANTITIES, Interval, Result
from binojax.deconvolution.thresholds import CLEAR_WIN
from binojax.exchange.settings import DEFAULT_MAX_SWEEPS
from binojax.report.text import (
    chance,
    component_label,
    counted,
    is_shown,
    limits,
    line_labels,
    plain,
    rounded,
    with_error,
)
from binojax.series.result import SeriesResult

_TWO_LINES = "mean ± sd, and below it the central 95%"
_MISFITS = {
    "lines": "THE SHAPE MISFITS (use --imperfect); taken as exact, ",
    "noise": "THE MODEL MISFITS (see its chi-square); as it stands, ",
    None: "",
}
_LISTED_OUTLIERS = 12


class Section(NamedTuple):
    """A cell may hold a second line. `marked` is the index of the row to stress."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    marked: int | None = None
    is_warning: bool = False


def is_doubtful(result: Result) -> bool:
    return bool(result.misfit) or not result.converged


def headline(result: Result) -> str:
    best, name = result.best_peaks, result.spectrum.name
    words = _MISFITS[result.misfit] + counted(best, "dip" if result.model["dips"] else "peak")
    if result.component_names:
        words += f" beside {counted(len(result.component_names), 'named component')}"
    if len(result.fits) > 1:
        words += f", with probability {chance(result.probability[best])}"
    else:
        words += ", the only number tried"
    return plain(f"{name}: " * bool(name) + words + " (NOT CONVERGED)" * (not result.converged))


def setup(result: Result) -> list[Section]:
    """What went in: the data, the model and the priors."""
    spectrum, model = result.spectrum, result.model
    extent = f"{spectrum.x_label} from {spectrum.x[0]:.7g} to {spectrum.x[-1]:.7g}"
    data = [f"{len(spectrum):,} points of {spectrum.y_label}, with {extent}", *spectrum.notes]
    return [
        Section("Data", notes=list(map(plain, data))),
        model_section(result),
        Section("Priors", ("parameter", "prior"), list(_priors(model))),
    ]


def model_section(result: Result | SeriesResult) -> Section:
    model, choices = result.model, result.choices
    families = result.families | {"absorption": model["absorption"]}
    stated = ", ".join(f"{part} {name}" for part, name in families.items())
    reasons = [f"{part}: {reason.replace(': ', '; ', 1)}" for part, reason in choices.items()]
    return Section("Model", notes=list(map(plain, [stated + ", dips" * model["dips"], *reasons])))


def _priors(model: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    terms = [
        ("dip" if model["dips"] else "peak", model["peak"]),
        *model.get("component", {}).items(),
        *((term["kind"], term) for term in model["background"]),
        ("noise", model["noise"]),
    ]
    for owner, term in terms:
        for name, setting in term.items():
            if name in ("shape", "kind", "lines", "degree", "knots"):
                continue
            if is_shown(f"{owner}.{name}"):
                yield plain(f"{owner} {name}"), _prior(setting)
        if "knots" in term:
            yield f"{owner} coefficients", f"on {term['knots']} knots; the model file lists them"


def _prior(setting: Any) -> str:
    if isinstance(setting, str):
        return plain(setting)
    if not isinstance(setting, Mapping):
        return f"fixed at {setting:.7g}"
    numbers = [f"{k}={one:.7g}" for k, one in setting.items() if k not in ("dist", "shared")]
    return plain(f"{setting['dist']}({', '.join(numbers)})" + ", shared" * ("shared" in setting))


def findings(result: Result) -> list[Section]:
    """What came out. A section with nothing to say is left out."""
    sections = [_evidence(result), *_lines(result), _places(result), _areas(result), _bands(result)]
    sections += [_parameters(result), _imperfection(result), _outliers(result), _goodness(result)]
    return [one for one in sections if one.rows or one.notes]


def _energy(value: float, error: float) -> str:
    # Hundredths of a nat are as far as a free energy matters.
    return f"{value:.2f} ± {max(error, 0.01):.2f}" if math.isfinite(value) else "impossible"


def _evidence(result: Result) -> Section:
    rows = [
        (
            str(peaks),
            chance(result.probability[peaks]),
            _energy(fit.free_energy, fit.free_energy_error),
            f"{fit.free_energy - result.best.free_energy:.2f}",
        )
        for peaks, fit in result.fits.items()
    ]
    notes = []
    if len(rows) > 1 and result.best_peaks == max(result.fits):
        notes.append("The largest K tried is the best, so a larger one may be better still.")
    if len(rows) > 1 and result.best_peaks == min(result.fits) > 0:
        notes.append("The smallest K tried is the best, so a smaller one may be better still.")
    header = ("K", "P(K | data)", "free energy F (nats)", "above the best")
    return Section(
        "Number of peaks", header, rows, notes, list(result.fits).index(result.best_peaks)
    )


def _cell(value: Interval | str | None) -> str:
    if isinstance(value, Interval):
        return f"{with_error(value.mean, value.sd)}\n{limits(value)}"
    return value or ""


def _table(
    title: str, rows: Sequence[tuple[str, Mapping[str, Any]]], keys: Sequence[str]
) -> Section:
    cells = [(label, *(_cell(one.get(key)) for key in keys)) for label, one in rows]
    return Section(title, ("", *keys), cells)


def _label(result: Result, label: int | str) -> str:
    return component_label(label, result.model["dips"]) + " (cut)" * (label in result.cut)


def _lines(result: Result) -> list[Section]:
    # A mean over several places would lie where the line never is.
    unsettled = {"center": "no one place\nsee Places"}
    rows = [
        (_label(result, label), one | unsettled if label in result.places else one)
        for label, one in result.lines.items()
    ]
    keys = dict.fromkeys(key for _, one in rows for key in one)
    extras = [key for key in keys if key not in PEAK_QUANTITIES]
    notes = []
    if rows and result.model["absorption"] == "beer-lambert":
        notes.append("Heights and areas are in optical depth.")
    if result.cut:
        notes.append("Cut: a line is centred beyond the window, so only its flank was measured.")
    title = f"{'Dips' if result.model['dips'] else 'Peaks'} ({_TWO_LINES})"
    return [
        _table(title, rows, PEAK_QUANTITIES)._replace(notes=notes),
        _table("Line shapes", [row for row in rows if row[1].keys() & extras], extras),
    ]


def _places(result: Result) -> Section:
    rows: list[tuple[str, Mapping[str, Any]]] = []
    for label, places in result.places.items():
        name, rest = _label(result, label), 1 - sum(one["probability"] for one in places)
        rows += [(name, one | {"probability": chance(one["probability"])}) for one in places]
        if rest > 1e-9:
            rows.append((name, {"probability": chance(rest), "center": "elsewhere"}))
    note = "The data do not settle where these lie. Each is at a place in only some of the samples."
    table = _table("Places", rows, ("probability", *PEAK_QUANTITIES))
    return table._replace(notes=[note] * bool(rows))


def _areas(result: Result) -> Section:
    if len(result.lines) < 2 or not (centroid := result.centroid):
        return Section("Areas")
    notes = [f"Overall centroid: {with_error(centroid.mean, centroid.sd)} ({limits(centroid)})."]
    for is_counted, words in (
        (False, "Left out of the shares and the centroid, as centred beyond the window"),
        (True, "Counted whole, with their lines beyond the window"),
    ):
        if cut := [one for one in result.cut if (one in result.areas) == is_counted]:
            names = ", ".join(component_label(one, result.model["dips"]) for one in cut)
            notes.append(f"{words}: {names}.")
    rows = [(_label(result, label), one) for label, one in result.areas.items()]
    table = _table("Areas", rows, ("share", "ratio"))
    cells = [[cell.removesuffix("\nfixed") for cell in row] for row in table.rows]
    return Section("Areas", ("", "share of the total", "ratio to the largest"), cells, notes)


def _bands(result: Result) -> Section:
    lines, components = sum(len(band["lines"]) for band in result.bands), len(result.lines)
    if lines == len(result.bands) == components:
        alone = ["Each component resolves from the others, so each is a band of its own."]
        return Section("Bands", notes=alone * (components > 1))
    rows = [(plain(" + ".join(line_labels(one["lines"], result))), one) for one in result.bands]
    note = (
        f"K counts components here, not lines: {components} components make up"
        f" {counted(len(rows), 'band')}. Components of one band do not resolve from each other,"
        " and may only be making up its shape; quote the bands."
    )
    is_stacked = any(len(band["components"]) > 1 for band in result.bands)
    keys = ("centroid", "area", "width")
    table = _table("Bands", rows, keys)
    return table._replace(header=("components", *keys), notes=[note] * is_stacked)


def _parameters(result: Result) -> Section:
    rows = [
        (plain(name), with_error(one.mean, one.sd), limits(one), rounded(one.map, one.sd))
        for name, one in result.parameters.items()
        if is_shown(name)
    ]
    return Section("Background and noise", ("parameter", "mean ± sd", "95%", "MAP"), rows)


def _imperfection(result: Result) -> Section:
    notes = []
    if allowed := result.imperfection:
        notes.append(
            f"A line may depart from its shape by about {100 * allowed['size']:.2g}% of its height."
            " The intervals include this."
        )
        exact, is_bound = allowed["exact_peaks"], allowed["exact_is_bound"]
        if exact is not None and exact != result.best_peaks:
            notes.append(
                f"Taken as exact, the best shape would give K {'≥' if is_bound else '='} {exact}."
            )
    return Section("Imperfect line shapes", notes=notes)


def _outliers(result: Result) -> Section:
    places = [f"{one['x']:.7g}" for one in result.outliers]
    listed = ", ".join(places[:_LISTED_OUTLIERS]) + ", …" * (len(places) > _LISTED_OUTLIERS)
    note = f"{counted(len(places), 'point')} left out of the fit, at x = {listed}."
    return Section("Outliers", notes=[note] * bool(places))


def _goodness(result: Result) -> Section:
    found = result.assessment
    notes = [
        f"Reduced chi-square {found.reduced_chi2:.3f}; neighbouring residuals correlate by"
        f" {found.residual_correlation:.2f}."
    ]
    if math.isfinite(found.line_misfit) and not result.imperfection:
        notes.append(f"On the lines they have {found.line_misfit:.2f} times the noise's variance.")
    if found.misses_lines:
        notes.append(
            "The model misses the lines, so its intervals are too narrow, and peaks may be counted"
            " that only mend a shape. Allow for that with --imperfect, or Model(imperfect=True);"
            " or try more peaks, or another shape, background or noise."
        )
        return Section("Goodness of fit", notes=notes)
    if found.scatters:
        notes.append(
            "The data scatter more than the model allows, so its intervals are too narrow;"
            " try more peaks, or another shape, background or noise."
        )
    if found.has_structure:
        notes.append(
            "The residuals have structure; try more peaks, another shape or background, or"
            " correlated noise."
        )
    return Section("Goodness of fit", notes=notes)


def sweeps_needed(result: Result) -> int:
    """Twice what the slowest K is forecast to need, and well above what it had."""
    runs = (fit.diagnostics for fit in result.fits.values() if fit.faults)
    forecasts = [2 * one["total_sweeps"] * one.get("shortfall", 1) for one in runs]
    least = max(4 * result.settings["max_sweeps"], DEFAULT_MAX_SWEEPS)
    return math.ceil(min(max([least, *filter(math.isfinite, forecasts)]), 1e9) / 1000) * 1000


def remedies(result: Result) -> list[str]:
    """What to do about a result that has not converged."""
    if INTERRUPTED in result.faults:
        return ["Fit it again, or go on from this result with its refine method."]
    unsettled, found = sum(len(fit.faults) for fit in result.fits.values()), []
    if result.faults and result.misfit == "lines":
        found.append("Peaks are piling up to mend the shape; allow for it with --imperfect.")
    elif unsettled:
        found.append(f"Allow more sweeps: --max-sweeps {sweeps_needed(result)}.")
    if len(result.faults) > unsettled:
        found.append("Fit a narrower window, or say how many peaks to try with --peaks.")
    return found


def cautions(result: Result) -> list[Section]:
    """The reasons to doubt the result, each with its remedy."""
    sections = []
    if result.pressed:
        remedy = "Widen those priors, unless the limits are physical."
        notes = [*map(plain, result.pressed), remedy]
        sections.append(Section("Pressed against a prior", notes=notes, is_warning=True))
    if result.faults:
        notes = [*map(plain, result.faults), *remedies(result)]
        sections.append(Section("Not converged", notes=notes, is_warning=True))
    return sections


def health(result: Result) -> Section:
    columns = {
        "total_sweeps": ("sweeps", ".0f"),
        "rungs": ("replicas", ".0f"),
        "round_trips": ("round trips", ".0f"),
        "effective_size": ("effective samples", ".0f"),
        "rhat": ("R-hat", ".3f"),
        "quadrature": ("F by quadrature", ".2f"),
    }
    rows = [
        (
            str(peaks),
            *(format(fit.diagnostics.get(key, np.nan), form) for key, (_, form) in columns.items()),
            _energy(*(fit.diagnostics[f"stepping_stone{end}"] for end in ("", "_error"))),
            fit.method,
        )
        for peaks, fit in result.fits.items()
    ]
    header = ("K", *(title for title, _ in columns.values()), "F by stepping stone", "F is from")
    note = "A K that cannot win is sampled only briefly, so its figures may look poor."
    return Section(
        "Sampler health", header, rows, [note], list(result.fits).index(result.best_peaks)
    )


def ranking(comparison: Comparison) -> Section:
    first, second = comparison.ranking[:2]
    rows = [
        (
            plain(one.name) + " (not converged)" * (not one.converged),
            str(one.best_peaks),
            _energy(one.free_energy, one.free_energy_error),
            f"{one.free_energy - first.free_energy:.2f}",
            chance(one.probability),
        )
        for one in comparison.ranking
    ]
    notes = ["F sums each model's evidence over its K."]
    if second.free_energy - first.free_energy < CLEAR_WIN:
        notes.append(f"No model wins clearly, by {CLEAR_WIN:g} nats or more.")
    if comparison.converted:
        names = plain("; ".join(comparison.converted))
        notes.append(f"F is converted from a density in y to a probability of counts for: {names}.")
    header = ("model", "best K", "F (nats)", "above the best", "probability")
    return Section("Models compared", header, rows, notes, 0)
