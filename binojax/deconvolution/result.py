"""What a fit returns. Plain NumPy data, so that a stored result opens without JAX or the model."""

import dataclasses
import math
import os
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.areas import overall_centroid, relative_areas
from binojax.deconvolution.bands import band_samples
from binojax.errors import InputError
from binojax.model.spectrum import Spectrum

INTERVAL = 0.95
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
    by rising centre, and (chain, draw) under names such as "constant.level" or "noise.sigma".
    `map` has the same names. `method` says which estimator gave `free_energy`, `faults` which
    conditions for convergence were not met, and `parameters` how many were free.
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


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """`model` is the complete model as a model file states it, automatic priors included.

    `choices` says, for each thing that the user left open, what was chosen and why. `pressed`
    names the best fit's parameters that lie against their priors. `settings` are the other
    arguments of the fit, and `faults` the reasons why it did not converge.

    `outliers` are the `x` and `y` of spikes that were left out of `spectrum`. `imperfection` is
    empty if the shapes were taken as exact. Otherwise its `size` is the allowed error of a shape,
    as a share of the local line's height, and `exact_peaks` the K that the best exact shape would
    have given (None if unknown), or a lower bound on it if `exact_is_bound`.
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
                if key.startswith(f"{name}.")
            }
            for name in self.component_names
        }

    @property
    def lines(self) -> dict[int | str, dict[str, Interval]]:
        """The peaks by their numbers from 1, and then the named components."""
        return dict([*enumerate(self.peaks, 1), *self.components.items()])

    @property
    def parameters(self) -> dict[str, Interval]:
        """Those of the best fit's background and noise."""
        table, named = self.best.parameter_table, self.component_names
        return {key: one for key, one in table.items() if key.partition(".")[0] not in named}

    @cached_property
    def areas(self) -> dict[int | str, dict[str, Interval]]:
        """For each peak (by its number from 1) and named component: its `share` of the total area,
        and the `ratio` of its area to that of the largest. Both are taken sample by sample."""
        if not self.lines:
            return {}
        largest = int(np.argmax([abs(line["area"].mean) for line in self.lines.values()]))
        drawn, modal = (
            relative_areas(values, self.component_names, largest)
            for values in (self.best.samples, self.best.map)
        )
        return {
            label: {key: Interval.of(drawn[key][..., index], modal[key][index]) for key in drawn}
            for index, label in enumerate(self.lines)
        }

    @cached_property
    def centroid(self) -> Interval | None:
        """The area-weighted mean of every line's centre. None if there are no lines."""
        named, both = self.component_names, (self.best.samples, self.best.map)
        return Interval.of(*(overall_centroid(one, named) for one in both)) if self.lines else None

    @cached_property
    def bands(self) -> list[dict[str, Any]]:
        """The best fit's lines: groups of components that do not resolve from each other."""
        named = self.component_names
        return [
            {"components": members} | {name: Interval.of(*one) for name, one in values.items()}
            for members, values in band_samples(self.best.samples, self.best.map, named)
        ]

    @cached_property
    def goodness(self) -> dict[str, float]:
        """Of the best fit: reduced chi-square, and the correlation of neighbouring residuals."""
        residual, censored = self.best.curves.residual, self.spectrum.censored
        residual = residual if censored is None else residual[censored == 0]
        total = max(float(residual @ residual), 1e-300)
        return {
            "reduced_chi2": total / max(len(residual) - self.best.parameters, 1),
            "residual_correlation": float(residual[1:] @ residual[:-1]) / total,
        }

    def __repr__(self) -> str:
        from binojax.report.sections import headline

        return f"<Result: {headline(self)}>"

    def _repr_html_(self) -> str:
        from binojax.report.page import notebook_html

        return notebook_html(self)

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
