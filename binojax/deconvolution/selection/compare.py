"""Which of several models the same data support."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.summary.result import Result
from binojax.errors import InputError
from binojax.model.spectrum import Spectrum

_COUNTING = {"binomial", "beta-binomial", "poisson", "negative-binomial"}
_CONTINUOUS = {"gaussian", "correlated"}
# A narrower density, summed over whole numbers, is no longer near 1.
_LEAST_SD_IN_COUNTS = 0.5
_NEGLIGIBLE = 0.01


class Ranked(NamedTuple):
    """One model. `free_energy` is that of its evidence summed over K."""

    name: str
    best_peaks: int
    free_energy: float
    free_energy_error: float
    probability: float
    converged: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """`ranking` runs from the best model down. `converted` names the models whose free energy
    was turned from that of a density in y into that of the counts."""

    results: dict[str, Result]
    ranking: tuple[Ranked, ...]
    converted: tuple[str, ...]

    @property
    def best(self) -> Result:
        return self.results[self.ranking[0].name]

    @property
    def probability(self) -> dict[str, float]:
        return {one.name: one.probability for one in self.ranking}

    def summary(self) -> Any:
        """The readable table."""
        from binojax.report.summary import comparison_summary

        return comparison_summary(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def compare(results: Iterable[Result] | Mapping[str, Result]) -> Comparison:
    """Rank fits of the same data by free energy.

    Every pair of a model and a K that was fitted has the same prior weight. Results that are not
    given names are named after their shape, background and noise.
    """
    named = _named(results)
    shifts = _common_measure(named)
    energies, errors = [], []
    for name, result in named.items():
        share = result.probability
        energies.append(result.best.free_energy + np.log(share[result.best_peaks]) + shifts[name])
        # One K's free energy may lean on another's, so their errors add as if fully correlated.
        # A far loser's run may be too short to have an error, and adds nothing to the evidence.
        known = result.free_energy_error
        counted = [k for k, p in share.items() if p > _NEGLIGIBLE or (p and np.isfinite(known[k]))]
        errors.append(sum(share[k] * known[k] for k in counted))
    weights = np.exp(min(energies) - np.array(energies))
    ranking = [
        Ranked(name, result.best_peaks, *map(float, numbers), result.converged)  # type: ignore[call-arg, arg-type]
        for (name, result), *numbers in zip(
            named.items(), energies, errors, weights / weights.sum(), strict=True
        )
    ]
    ranking.sort(key=lambda one: one.free_energy)
    return Comparison(named, tuple(ranking), tuple(name for name in named if shifts[name]))


def _named(results: Iterable[Result] | Mapping[str, Result]) -> dict[str, Result]:
    given = results.values() if isinstance(results, Mapping) else results
    listed = list(given) if np.iterable(given) else []
    if len(listed) < 2 or not all(isinstance(one, Result) for one in listed):
        raise InputError("compare takes two or more results, in a list or as {name: result}")
    families = [", ".join(one.families.values()) for one in listed]
    names = list(map(str, results)) if isinstance(results, Mapping) else families
    return {
        name if names.count(name) == 1 else f"{name} ({number})": result
        for number, (name, result) in enumerate(zip(names, listed, strict=True), 1)
    }


def _same_data(one: Spectrum, other: Spectrum) -> bool:
    counted = one.incident is not None and other.incident is not None
    keys = ("x", "censored", *(("incident", "absorbed") if counted else ("y",)))
    return all(np.array_equal(getattr(one, key), getattr(other, key)) for key in keys)


def _common_measure(named: dict[str, Result]) -> dict[str, float]:
    """What to add to each F, so that all are -log of a probability of the same thing."""
    first, reference = next(iter(named.items()))
    for name, result in named.items():
        if result.outliers != reference.outliers:
            raise InputError(
                f"{first!r} and {name!r} left out different outliers, so their free energies"
                " cannot be compared; exclude those points from both, or set outliers to false"
            )
        if not _same_data(result.spectrum, reference.spectrum):
            raise InputError(
                f"{first!r} and {name!r} are not fits of the same data, so their free energies"
                " cannot be compared; read the same columns, window and limits for both"
            )
    kinds = {result.model["noise"]["kind"] for result in named.values()}
    same_y = all(np.array_equal(one.spectrum.y, reference.spectrum.y) for one in named.values())
    if kinds <= _COUNTING or (same_y and (len(kinds) == 1 or not kinds & _COUNTING)):
        return dict.fromkeys(named, 0.0)
    if reference.spectrum.censored is not None and kinds & _COUNTING:
        raise InputError(
            "count noise takes clipped points as measured and other noise takes them as censored,"
            " so these fits cannot be compared; exclude those points, or turn clipping off"
        )
    return {name: _to_counts(name, result) for name, result in named.items()}


def _to_counts(name: str, result: Result) -> float:
    """P(count) is the density in y times the step in y from one count to the next."""
    kind, spectrum = result.model["noise"]["kind"], result.spectrum
    if kind in _COUNTING:
        return 0.0
    counts_per_y = np.ones(len(spectrum))
    if spectrum.incident is not None and spectrum.absorbed is not None:
        if kind not in _CONTINUOUS:
            raise InputError(
                f"{name!r} has a noise model of your own, which may describe the counts or y;"
                " it can be compared only with fits that use the same noise"
            )
        counts_per_y = spectrum.incident - spectrum.absorbed * (spectrum.quantity == "log_ratio")
    elif not np.array_equal(spectrum.y, np.round(spectrum.y)):
        raise InputError(f"{name!r} was fitted without the incident counts that the others have")
    if np.median(result.best.curves.noise * counts_per_y) < _LEAST_SD_IN_COUNTS:
        raise InputError(
            f"the noise of {name!r} is under {_LEAST_SD_IN_COUNTS} count, so its density cannot"
            " stand for a probability of counts; compare count noise models only"
        )
    measured = slice(None) if spectrum.censored is None else spectrum.censored == 0
    return float(np.log(counts_per_y[measured]).sum())
