"""What a report says, as plain text in titled tables. The terminal and the page both lay it out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.compare import Comparison
from binojax.deconvolution.result import PEAK_QUANTITIES, Interval, Result
from binojax.report.text import (
    chance,
    component_label,
    counted,
    is_spline_coefficient,
    limits,
    plain,
    rounded,
    with_error,
)

_TWO_LINES = "mean ± sd, and below it the central 95%"
_CLEAR_WIN = 3.0
# Goodness of fit is remarked on beyond this many of its standard errors.
_REMARKABLE = 4
_LISTED_OUTLIERS = 12


class Section(NamedTuple):
    """A cell may hold a second line. `marked` is the index of the row to stress."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    marked: int | None = None
    is_warning: bool = False


def headline(result: Result) -> str:
    best, name = result.best_peaks, result.spectrum.name
    words = counted(best, "dip" if result.model["dips"] else "peak")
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
    families = result.families | {"absorption": model["absorption"]}
    stated = ", ".join(f"{part} {name}" for part, name in families.items())
    choices = [
        f"{part}: {reason.replace(': ', '; ', 1)}" for part, reason in result.choices.items()
    ]
    return [
        Section("Data", notes=list(map(plain, data))),
        Section("Model", notes=list(map(plain, [stated + ", dips" * model["dips"], *choices]))),
        Section("Priors", ("parameter", "prior"), list(_priors(model))),
    ]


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
            if not is_spline_coefficient(f"{owner}.{name}"):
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
    sections = [_evidence(result), *_lines(result), _bands(result), _parameters(result)]
    sections += [_imperfection(result), _outliers(result), _goodness(result)]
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
    header = ("K", "P(K | data)", "free energy F (nats)", "above the best")
    return Section(
        "Number of peaks", header, rows, notes, list(result.fits).index(result.best_peaks)
    )


def _cell(interval: Interval | None) -> str:
    return f"{with_error(interval.mean, interval.sd)}\n{limits(interval)}" if interval else ""


def _table(
    title: str, rows: Sequence[tuple[str, Mapping[str, Any]]], keys: Sequence[str]
) -> Section:
    cells = [(label, *(_cell(one.get(key)) for key in keys)) for label, one in rows]
    return Section(title, ("", *keys), cells)


def _lines(result: Result) -> list[Section]:
    dips = result.model["dips"]
    rows, areas = (
        [(component_label(label, dips), one) for label, one in table.items()]
        for table in (result.lines, result.areas)
    )
    keys = dict.fromkeys(key for _, one in rows for key in one)
    extras = [key for key in keys if key not in PEAK_QUANTITIES]
    sections = [
        _table(f"{'Dips' if dips else 'Peaks'} ({_TWO_LINES})", rows, PEAK_QUANTITIES),
        _table("Line shapes", [row for row in rows if row[1].keys() & extras], extras),
    ]
    if rows and result.model["absorption"] == "beer-lambert":
        sections[0] = sections[0]._replace(notes=["Heights and areas are in optical depth."])
    if len(rows) > 1 and (centroid := result.centroid):
        note = f"Overall centroid: {with_error(centroid.mean, centroid.sd)} ({limits(centroid)})."
        header = ("", "share of the total", "ratio to the largest")
        table = _table("Areas", areas, ("share", "ratio"))
        cells = [[cell.removesuffix("\nfixed") for cell in row] for row in table.rows]
        sections.append(table._replace(header=header, rows=cells, notes=[note]))
    return sections


def _bands(result: Result) -> Section:
    components = len(result.areas)
    if len(result.bands) == components:
        alone = ["Each component resolves from the others, so each is a band of its own."]
        return Section("Bands", notes=alone * (components > 1))
    rows = [(plain(" + ".join(map(str, band["components"]))), band) for band in result.bands]
    note = (
        f"K counts components here, not lines: {components} components make up"
        f" {counted(len(rows), 'band')}. Components of one band do not resolve from each other,"
        " and may only be making up its shape; quote the bands."
    )
    keys = ("centroid", "area", "width")
    return _table("Bands", rows, keys)._replace(header=("components", *keys), notes=[note])


def _parameters(result: Result) -> Section:
    rows = [
        (plain(name), with_error(one.mean, one.sd), limits(one), rounded(one.map, one.sd))
        for name, one in result.parameters.items()
        if not is_spline_coefficient(name)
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
    chi2, correlation = (result.goodness[key] for key in ("reduced_chi2", "residual_correlation"))
    reach = _REMARKABLE / math.sqrt(len(result.spectrum))
    notes = [
        f"Reduced chi-square {chi2:.3f}; neighbouring residuals correlate by {correlation:.2f}."
    ]
    if chi2 > 1 + reach * math.sqrt(2):
        notes.append(
            "The data scatter more than the model allows, so its intervals are too narrow;"
            " try more peaks, or another shape, background or noise."
        )
    # What an imperfect shape leaves over is smooth, and is allowed for.
    if correlation > reach and not result.imperfection:
        notes.append(
            "The residuals have structure; try more peaks, another shape or background, or"
            " correlated noise."
        )
    return Section("Goodness of fit", notes=notes)


def cautions(result: Result) -> list[Section]:
    """The reasons to doubt the result, each with its remedy."""
    sections = []
    if result.pressed:
        remedy = "Widen those priors, unless the limits are physical."
        notes = [*map(plain, result.pressed), remedy]
        sections.append(Section("Pressed against a prior", notes=notes, is_warning=True))
    if result.faults:
        notes = list(map(plain, result.faults))
        unsettled = sum(len(fit.faults) for fit in result.fits.values())
        if unsettled:
            more = 4 * result.settings["max_sweeps"]
            notes.append(
                f"Allow more sweeps (--max-sweeps {more}), loosen --tolerance, or narrow the"
                " window or the priors."
            )
        if len(result.faults) > unsettled:
            notes.append("Fit a narrower window, or try another shape, background or noise.")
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
    if second.free_energy - first.free_energy < _CLEAR_WIN:
        notes.append(f"No model wins clearly, by {_CLEAR_WIN:g} nats or more.")
    if comparison.converted:
        names = plain("; ".join(comparison.converted))
        notes.append(f"F is converted from a density in y to a probability of counts for: {names}.")
    header = ("model", "best K", "F (nats)", "above the best", "probability")
    return Section("Models compared", header, rows, notes, 0)
