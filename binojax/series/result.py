"""What the fit of a series returns. Plain NumPy data, so that a stored one opens without JAX."""

import dataclasses
import os
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from binojax.deconvolution.summary.areas import Label
from binojax.deconvolution.summary.result import PEAK_QUANTITIES, Interval, Result
from binojax.series.coordinates import SPECTRUM, Coordinates, name_and_unit
from binojax.series.member import CURVES

NOT_FITTED = -1
PEAK = "peak"
# An `Interval` whose fields are arrays over the spectra.
type Intervals = Any
# The files of its report.
PAGE = "report.html"
OUTPUTS = ("series.nc", "series.csv", "series.json", "model.toml", "peaks.png", "fits.png", PAGE)


def column_name(name: str, field: str) -> str:
    return name if field == "mean" else f"{name}_{field}"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SeriesResult:
    """Every array here has a first axis over the spectra, in their order. The properties that
    lay them out on the map say so.

    `values` has the names of a fit's samples, and the fields of an `Interval` on its last axis. A
    peak's quantities have an axis over the tracks before that, and are NaN where a peak is absent.
    `energies` has F and its error for each K from 0, and NaN for a K that was not run. `curves` are
    `CURVES` for all spectra end to end, with so many `points` each. `remarks` has a text, mostly
    empty, for each spectrum's "error", "faults", "misfit" and "pressed". `outliers` counts spikes.
    A joint fit has names in `shared`, and its one row of `energies` for every spectrum.
    """

    name: str
    names: tuple[str, ...]
    coordinates: Coordinates
    x_label: str
    y_label: str
    values: dict[str, np.ndarray]
    energies: np.ndarray
    curves: np.ndarray
    points: np.ndarray
    outliers: np.ndarray
    remarks: dict[str, list[str]]
    model: dict[str, Any]
    choices: dict[str, str]
    settings: dict[str, Any]
    notes: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()

    families: ClassVar[Any] = Result.families  # it reads only the model

    def __len__(self) -> int:
        return len(self.names)

    def marked(self, remark: str) -> np.ndarray:
        """Which spectra have this remark."""
        return np.array(list(map(bool, self.remarks[remark])))

    @property
    def first_fitted(self) -> int:
        return int(self.marked("error").argmin())

    @property
    def converged(self) -> bool:
        """Whether all the spectra that could be fitted did."""
        return not self.marked("faults").any()

    @cached_property
    def counts(self) -> np.ndarray:
        """The best K of each spectrum, or `NOT_FITTED`."""
        best = np.where(np.isnan(self.energies[..., 0]), np.inf, self.energies[..., 0]).argmin(1)
        return np.where(self.marked("error"), NOT_FITTED, best)

    @cached_property
    def chances(self) -> np.ndarray:
        """P(K | data) for each K from 0, with equal prior weight on every K that was run."""
        energies = self.energies[..., 0]
        weights = np.exp(np.fmin.reduce(energies, 1, keepdims=True) - energies)
        return weights / np.nansum(weights, 1, keepdims=True)

    @property
    def certainty(self) -> np.ndarray:
        """The probability of each spectrum's best K."""
        return np.fmax.reduce(self.chances, 1)

    def _by_count(self, table: np.ndarray) -> dict[int, Any]:
        return {
            peaks: self._laid_out(one, np.nan)
            for peaks, one in enumerate(table.T)
            if not np.isnan(one).all()
        }

    def _laid_out(self, values: np.ndarray, absent: float) -> Any:
        if self.shared:
            return values[self.first_fitted].item()
        return self.coordinates.arranged(values, absent)

    @property
    def best_peaks(self) -> Any:
        """One number for a joint fit. Else an array, on the map if there is one, that has -1
        where nothing was fitted."""
        return self._laid_out(self.counts, NOT_FITTED)

    @property
    def probability(self) -> dict[int, Any]:
        """For each K, laid out as `best_peaks` is."""
        return self._by_count(self.chances)

    @property
    def free_energy(self) -> dict[int, Any]:
        return self._by_count(self.energies[..., 0])

    @property
    def free_energy_error(self) -> dict[int, Any]:
        return self._by_count(self.energies[..., 1])

    @property
    def tracks(self) -> int:
        return self.values["center"].shape[1]

    @cached_property
    def lines(self) -> dict[Label, dict[str, Intervals]]:
        """The tracks by their numbers from 1, and then the named components."""
        plain = [name for name in self.values if "." not in name]
        lines: dict[Label, dict[str, Intervals]] = {
            index + 1: {name: Interval(*self.values[name][:, index].T) for name in plain}
            for index in range(self.tracks)
        }
        for label in self.model.get("component", {}):
            names = [f"{label}.{key}" for key in PEAK_QUANTITIES]
            names += [name for name in self.values if name.startswith(f"{label}.")]
            lines[label] = {one.partition(".")[2]: Interval(*self.values[one].T) for one in names}
        return lines

    @cached_property
    def parameters(self) -> dict[str, Intervals]:
        """Those of the background and the noise."""
        named = self.model.get("component", {})
        return {
            name: Interval(*one.T)
            for name, one in self.values.items()
            if "." in name and name.partition(".")[0] not in named
        }

    def curves_of(self, index: int) -> dict[str, np.ndarray]:
        """One spectrum's x and y, without any spikes, and its fit and background at the MAP."""
        start = self.points[:index].sum()
        return dict(zip(CURVES, self.curves[:, start : start + self.points[index]], strict=True))

    @cached_property
    def coordinate_names(self) -> dict[str, str]:
        """For each label, a name without its unit that no other column or variable has."""
        taken = {column_name(name, field) for name in self.values for field in Interval._fields}
        taken |= {PEAK, "K", "name", "best_peaks", "probability", "converged", "outliers"}
        taken |= {"free_energy", "free_energy_error", *self.remarks}
        if not self.coordinates.axes:
            taken.add(SPECTRUM)
        names = {}
        for label in self.coordinates.values:
            name = name_and_unit(label)[0].replace("/", "_")
            while name in taken:
                name += "_"
            taken.add(name)
            names[label] = name
        return names

    def to_xarray(self) -> Any:
        """A dataset over the coordinates, with `center`, `center_sd`, `center_low`, `center_high`
        and `center_map`, and likewise every other parameter. A peak's have a last axis `peak`."""
        from binojax.series.dataset import to_dataset

        return to_dataset(self)

    def __repr__(self) -> str:
        from binojax.report.series_tables import headline

        return f"<SeriesResult: {headline(self)}>"

    def _repr_html_(self) -> str:
        from binojax.report.series_folder import notebook_html

        return notebook_html(self)

    def summary(self) -> Any:
        """One short table, which prints, and displays in a notebook."""
        from binojax.report.series_tables import series_summary

        return series_summary(self)

    def plot(self) -> Any:
        """A matplotlib figure of K and of each peak: against the coordinate, or as images."""
        from binojax.report.series_figures import plot_peaks

        return plot_peaks(self)

    def plot_fits(self) -> Any:
        """A matplotlib figure of the spectra with their fits, stacked."""
        from binojax.report.series_figures import plot_fits

        return plot_fits(self)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a netCDF file that `binojax.load` opens."""
        from binojax.io.results import save

        save(self, path, overwrite)

    def report(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the stored result, a CSV table, figures and an HTML page into `folder`."""
        from binojax.report.series_folder import write_series_report

        write_series_report(self, folder, overwrite)
