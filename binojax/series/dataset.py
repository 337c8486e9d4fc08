"""The fit of a series as an xarray dataset."""

from typing import Any

import numpy as np
import xarray as xr

from binojax.deconvolution.summary.result import Interval
from binojax.series.coordinates import SPECTRUM, name_and_unit
from binojax.series.result import NOT_FITTED, PEAK, SeriesResult, column_name


def to_dataset(result: SeriesResult) -> xr.Dataset:
    places, names = result.coordinates, result.coordinate_names
    sides = tuple(names[label] for label in places.axes) or (SPECTRUM,)

    def spread(values: Any, absent: Any = np.nan, last: str = PEAK) -> tuple:
        values = np.asarray(values)
        return (*sides, *[last] * (values.ndim - 1)), places.arranged(values, absent)

    coordinates: dict[str, Any] = {
        PEAK: np.arange(1, result.tracks + 1),
        "K": np.arange(result.energies.shape[1]),
        "name": spread(result.names, ""),
    }
    for label, values in places.values.items():
        is_side, unit = places.is_map and label in places.axes, name_and_unit(label)[1]
        placed = (names[label], places.axes[label]) if is_side else spread(values)
        coordinates[names[label]] = *placed, {"units": unit} if unit else {}

    def of_count(values: np.ndarray, absent: Any = np.nan) -> tuple:
        """A joint fit has one for the whole series, which must not be summed over its spectra."""
        if result.shared:
            return ("K",) * (values.ndim - 1), values[result.first_fitted]
        return spread(values, absent, "K")

    variables = {
        column_name(name, field): spread(one[..., index])
        for name, one in result.values.items()
        for index, field in enumerate(Interval._fields)
    } | {
        "best_peaks": of_count(result.counts, NOT_FITTED),
        "probability": of_count(result.certainty),
        "free_energy": of_count(result.energies[..., 0]),
        "free_energy_error": of_count(result.energies[..., 1]),
        "converged": spread(~(result.marked("faults") | result.marked("error")), False),
        "outliers": spread(result.outliers, 0),
        **{key: spread(texts, "") for key, texts in result.remarks.items()},
    }
    about = {"coordinates_from": places.origin, "shared": ",".join(result.shared)}
    about |= {"x_label": result.x_label, "y_label": result.y_label}
    return xr.Dataset(variables, coordinates, about).copy(deep=True)
