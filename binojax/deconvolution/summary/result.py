"""What a fit returns. Plain NumPy data, so that a stored result opens without JAX or the model."""

import dataclasses
import math
import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.summary.areas import (
    Label,
    by_component,
    by_line,
    overall_centroid,
    relative_areas,
)
from binojax.deconvolution.summary.bands import band_samples
from binojax.deconvolution.summary.goodness import Goodness, assess
from binojax.deconvolution.summary.places import places_of
from binojax.errors import InputError
from binojax.model.spectrum import Spectrum
from binojax.model.window import WINDOW_NAMES, Window

INTERVAL = 0.95
INTERRUPTED = "the fit was interrupted"
PEAK_QUANTITIES = ("center", "height", "fwhm", "area")


class Interval(NamedTuple):
    """A posterior's mean, standard deviation and central 95%, and the value at the MAP."""

    mean: float
    sd: float
    low: float
    high: float
    map: float

    @classmethod
    def of(cls, samples: np.ndarray, best: Any) -> "Interval":
        samples = samples[np.isfinite(samples)]
        if not samples.size:
            return cls(math.nan, math.nan, math.nan, math.nan, float(best))
        low, high = np.quantile(samples, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])
        return cls(*map(float, (samples.mean(), samples.std(), low, high, best)))


class Curves(NamedTuple):
    """Over the spectrum's x, in the units of its y.

    `fit` is the expected data at the MAP, and `low` to `high` its 95% band. `background` and
    `components` (named ones first, then the K peaks; positive even for dips) are its parts before
    any absorption law. `noise` is each point's standard deviation. `residual` is data less fit,
    whitened: independent with variance 1 if the model is right.
    """

    fit: Any
    low: Any
    high: Any
    background: Any
    components: Any
    noise: Any
    residual: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """The posterior for one number of peaks.

    `samples` have the axes (chain, draw, peak) under plain names such as "center", with the peaks
    by rising mean centre, and (chain, draw) under names such as "constant.level" or "noise.sigma".
    `map` has the same names and order. `method` says which estimator gave `free_energy`, `faults`
    which conditions for convergence were not met, and `parameters` how many were free.
    """

    peaks: int
    free_energy: float
    free_energy_error: float
    method: str
    faults: tuple[str, ...]
    parameters: int
    diagnostics: dict[str, float]
    samples: dict[str, np.ndarray]
    map: dict[str, np.ndarray]
    curves: Curves

    def __repr__(self) -> str:
        return f"<Fit of {self.peaks} peaks: F = {self.free_energy:.2f}>"

    def with_constants(self, values: dict[str, float]) -> "Fit":
        """With those of `values` that it lacks, in its samples and its MAP."""
        new = {name: np.asarray(one) for name, one in values.items() if name not in self.map}
        drawn = {name: np.full(self.samples["center"].shape[:2], one) for name, one in new.items()}
        return (
            dataclasses.replace(self, samples=self.samples | drawn, map=self.map | new)
            if new
            else self
        )

    @cached_property
    def peak_table(self) -> list[dict[str, Interval]]:
        """One entry a peak, by rising centre."""
        extras = sorted(
            name for name in self.samples if "." not in name and name not in PEAK_QUANTITIES
        )
        return [
            {
                name: Interval.of(self.samples[name][..., peak], self.map[name][peak])
                for name in (*PEAK_QUANTITIES, *extras)
            }
            for peak in range(self.peaks)
        ]

    @cached_property
    def parameter_table(self) -> dict[str, Interval]:
        """The background's, the named components' and the noise's parameters."""
        names = sorted(name for name in self.samples if "." in name)
        return {name: Interval.of(self.samples[name], self.map[name]) for name in names}


def _place(
    drawn: dict[str, np.ndarray], modal: dict[str, np.ndarray], rows: np.ndarray
) -> dict[str, Any]:
    centers = drawn["center"][rows]
    holds_map = centers.min() <= modal["center"] <= centers.max()
    return {"probability": len(rows) / len(drawn["center"])} | {
        key: Interval.of(one[rows], modal[key] if holds_map else math.nan)
        for key, one in drawn.items()
    }


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """`model` is the complete model as a model file states it, automatic priors included.

    `choices` says, for each thing that the user left open, what was chosen and why. `pressed`
    names the best fit's parameters that lie against their priors. `settings` are the other
    arguments of the fit, and `faults` the reasons why it did not converge.

    `outliers` are the `x` and `y` of spikes that were left out of `spectrum`. `imperfection` is
    empty if the shapes were taken as exact. Otherwise its `size` is the allowed error of a shape,
    as a share of the local line's height, and `exact_peaks` the K that the best exact shape would
    have given (None if unknown), or a lower bound on it if `exact_is_bound`. `weight` is
    then the noise's share of each point's variance. `live_model` is not stored.
    """

    spectrum: Spectrum
    model: dict[str, Any]
    fits: dict[int, Fit]
    choices: dict[str, str]
    pressed: tuple[str, ...]
    faults: tuple[str, ...]
    settings: dict[str, Any]
    outliers: tuple[dict[str, float], ...] = ()
    imperfection: dict[str, Any] = dataclasses.field(default_factory=dict)
    weight: np.ndarray | None = None
    live_model: Any = None

    def __post_init__(self) -> None:
        # Here, so that fresh and stored fits alike mean the same curve on any grid.
        window = Window.of(self.spectrum.x).named(term["kind"] for term in self.model["background"])
        fits = {peaks: fit.with_constants(window) for peaks, fit in self.fits.items()}
        object.__setattr__(self, "fits", fits)

    @property
    def converged(self) -> bool:
        return not self.faults

    @property
    def families(self) -> dict[str, str]:
        """The names of the shape, the background and the noise."""
        peak, terms = self.model["peak"], self.model["background"]
        return {
            "shape": peak["shape"] + (f" ×{peak['lines']}" if "lines" in peak else ""),
            "background": "+".join(f"{term['kind']}{term.get('degree', '')}" for term in terms),
            "noise": self.model["noise"]["kind"],
        }

    @property
    def free_energy(self) -> dict[int, float]:
        return {peaks: fit.free_energy for peaks, fit in self.fits.items()}

    @property
    def free_energy_error(self) -> dict[int, float]:
        return {peaks: fit.free_energy_error for peaks, fit in self.fits.items()}

    @property
    def probability(self) -> dict[int, float]:
        """P(K | data), with equal prior weight on every K that was fitted."""
        weights = np.exp(self.best.free_energy - np.array(list(self.free_energy.values())))
        return dict(zip(self.fits, (weights / weights.sum()).tolist(), strict=True))

    @property
    def best_peaks(self) -> int:
        return min(self.fits, key=lambda peaks: self.fits[peaks].free_energy)

    @property
    def best(self) -> Fit:
        return self.fits[self.best_peaks]

    @property
    def peaks(self) -> list[dict[str, Interval]]:
        """The best K's peaks, by rising centre."""
        return self.best.peak_table

    def with_peaks(self, peaks: int | None) -> Fit:
        """The fit with that many peaks, or the best."""
        if peaks is not None and peaks not in self.fits:
            raise InputError(f"K={peaks!r} was not fitted; choose from {list(self.fits)}")
        return self.best if peaks is None else self.fits[peaks]

    @property
    def component_names(self) -> list[str]:
        return list(self.model.get("component", {}))

    @property
    def components(self) -> dict[str, dict[str, Interval]]:
        """The best fit's named components, with the quantities that a peak has."""
        return {
            name: {key: self.best.parameter_table[f"{name}.{key}"] for key in PEAK_QUANTITIES}
            | {
                key.partition(".")[2]: one
                for key, one in self.best.parameter_table.items()
                if key.startswith(f"{name}.") and key not in WINDOW_NAMES
            }
            for name in self.component_names
        }

    @property
    def lines(self) -> dict[Label, dict[str, Interval]]:
        """The peaks by their numbers from 1, and then the named components."""
        return dict([*enumerate(self.peaks, 1), *self.components.items()])

    @property
    def parameters(self) -> dict[str, Interval]:
        """Those of the best fit's background and noise, and any window that they refer to."""
        table, named = self.best.parameter_table, self.component_names
        return {
            key: one
            for key, one in table.items()
            if key.partition(".")[0] not in named or key in WINDOW_NAMES
        }

    @cached_property
    def places(self) -> dict[Label, list[dict[str, Any]]]:
        """For each line whose centre does not stay in one place: its places, the most probable
        first. Each has its `probability`, and the line's quantities in the samples that lie there.
        With the probability that is left over, the line is scattered elsewhere."""
        named, found = self.component_names, {}
        modal = by_component(self.best.map, named)
        for label, own in by_component(self.best.samples, named).items():
            drawn = {key: own[key].ravel() for key in PEAK_QUANTITIES}
            places = places_of(drawn["center"], drawn["fwhm"])
            if places is not None:
                found[label] = [_place(drawn, modal[label], rows) for rows in places]
        return found

    @cached_property
    def _is_inside(self) -> dict[Label, list[bool]]:
        """For each line of each component, whether it is centred within the window."""
        inside: dict[Label, list[bool]] = {label: [] for label in self.lines}
        for line, own in by_line(self.best.samples, self.component_names).items():
            center = np.median(own["center"])
            is_beyond = center < self.spectrum.x[0] or center > self.spectrum.x[-1]
            inside[line.component].append(not is_beyond)
        return inside

    @property
    def cut(self) -> list[Label]:
        """The lines centred beyond the window, and the multiplets that have such a line."""
        return [label for label, inside in self._is_inside.items() if not all(inside)]

    @cached_property
    def areas(self) -> dict[Label, dict[str, Interval]]:
        """For each peak (by its number from 1) and named component: its `share` of the total area,
        and the `ratio` of its area to that of the largest. Both are taken sample by sample.

        One with no line centred in the window is left out, as its area is mostly unmeasured.
        """
        lines = self.lines
        counted = [label for label, inside in self._is_inside.items() if any(inside)]
        if not counted:
            return {}
        largest = max(counted, key=lambda label: abs(lines[label]["area"].mean))
        drawn, modal = (
            relative_areas(values, self.component_names, counted, largest)
            for values in (self.best.samples, self.best.map)
        )
        return {
            label: {key: Interval.of(one, modal[label][key]) for key, one in drawn[label].items()}
            for label in counted
        }

    @cached_property
    def centroid(self) -> Interval | None:
        """The area-weighted mean centre of the lines in `areas`. None if there are none."""
        if not self.areas:
            return None
        drawn, modal = (
            overall_centroid(values, self.component_names, list(self.areas))
            for values in (self.best.samples, self.best.map)
        )
        return Interval.of(drawn, modal)

    @cached_property
    def bands(self) -> list[dict[str, Any]]:
        """The best fit's groups of lines that do not resolve from each other. `lines` names each by
        its component and its number within that, which is 1 except in a multiplet."""
        named = self.component_names
        return [
            {"components": list(dict.fromkeys(line.component for line in lines)), "lines": lines}
            | {name: Interval.of(*one) for name, one in values.items()}
            for lines, values in band_samples(self.best.samples, self.best.map, named)
        ]

    @cached_property
    def assessment(self) -> Goodness:
        """The measures in `goodness`, and which of them are too high to be chance."""
        fit, censored = self.best, self.spectrum.censored
        measured = slice(None) if censored is None else censored == 0
        fitted = {
            name.removeprefix("noise.")
            for name, drawn in fit.samples.items()
            if name.startswith("noise.") and np.ptp(drawn) > 0
        }
        residual, lines = fit.curves.residual, np.abs(fit.curves.components).sum(0)
        is_exact = not self.imperfection
        return assess(residual[measured], lines[measured], fit.parameters, fitted, is_exact)

    @property
    def goodness(self) -> dict[str, float]:
        """Of the best fit. With a right model the correlation is near 0, and the others near 1."""
        keys = ("reduced_chi2", "residual_correlation", "line_misfit")
        return {key: getattr(self.assessment, key) for key in keys}

    @property
    def misfit(self) -> str | None:
        """What the model plainly fails to describe: the "lines", the "noise", or None."""
        return self.assessment.misfit

    def __repr__(self) -> str:
        from binojax.report.sections import headline

        return f"<Result: {headline(self)}>"

    def _repr_html_(self) -> str:
        from binojax.report.page import notebook_html

        return notebook_html(self)

    def refine(
        self,
        tolerance: float | None = None,
        *,
        max_sweeps: int | None = None,
        seed: int | None = None,
        progress: Callable[[str, float], None] | None = None,
    ) -> "Result":
        """A new result that goes on from this one, with the same model and fresh random numbers.

        By default the budget is four times as large, and a tolerance that was met is halved.
        """
        from binojax.deconvolution.refine import refine

        return refine(self, tolerance, max_sweeps, seed, progress)

    def summary(self) -> Any:
        """The readable tables. They print, and display in a notebook."""
        from binojax.report.summary import summary

        return summary(self)

    def plot(self, peaks: int | None = None) -> Any:
        """One matplotlib figure: data, fit, components, residuals and P(K)."""
        from binojax.report.figure import plot

        return plot(self, peaks)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a netCDF file that `binojax.load` and ArviZ open."""
        from binojax.io.results import save

        save(self, path, overwrite)

    def report(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the stored result, CSV tables, figures and an HTML page into `folder`."""
        from binojax.report.folder import write_report

        write_report(self, folder, overwrite)
