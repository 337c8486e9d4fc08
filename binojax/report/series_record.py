"""The result of a series as the JSON object that the command prints, and as a tidy table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from binojax.deconvolution.summary.result import PEAK_QUANTITIES, Interval
from binojax.report.record import strict
from binojax.series.result import NOT_FITTED, PEAK, Intervals, SeriesResult, column_name


def _at(intervals: dict[str, Intervals], index: int) -> dict[str, Interval]:
    return {name: Interval(*(float(f[index]) for f in one)) for name, one in intervals.items()}


def _about(result: SeriesResult) -> Iterator[dict[str, Any]]:
    certainty = result.certainty
    for index, count in enumerate(result.counts.tolist()):
        is_fitted = count != NOT_FITTED
        yield {
            "best_peaks": count if is_fitted else None,
            "probability": float(certainty[index]) if is_fitted else None,
            "converged": is_fitted and not result.remarks["faults"][index],
            "outliers": int(result.outliers[index]),
            **{key: texts[index] for key, texts in result.remarks.items()},
        }


def _place(result: SeriesResult, index: int) -> dict[str, float]:
    values = result.coordinates.values
    return {name: float(values[label][index]) for label, name in result.coordinate_names.items()}


def _lines(result: SeriesResult, index: int) -> dict[Any, dict[str, Interval]]:
    return {
        label: _at(line, index)
        for label, line in result.lines.items()
        if not np.isnan(line["center"].mean[index])
    }


def _models(result: SeriesResult, index: int) -> list[dict[str, float]]:
    return [
        {"peaks": peaks, "free_energy": energy, "free_energy_error": error}
        | {"probability": float(result.chances[index, peaks])}
        for peaks, (energy, error) in enumerate(result.energies[index].tolist())
        if not np.isnan(energy)
    ]


def series_record(result: SeriesResult) -> dict[str, Any]:
    spectra = [
        {"name": result.names[index], "coordinates": _place(result, index), **about}
        | ({} if result.shared else {"models": _models(result, index)})
        | {
            "peaks": [{PEAK: label, **one} for label, one in _lines(result, index).items()],
            "parameters": _at(result.parameters, index),
        }
        for index, about in enumerate(_about(result))
    ]
    fields = {
        "name": result.name,
        "best_peaks": np.asarray(result.best_peaks).tolist(),
        **({"models": _models(result, result.first_fitted)} if result.shared else {}),
        "converged": result.converged,
        "tracks": result.tracks,
        "shared": result.shared,
        **result.families,
        "coordinates": {name: label for label, name in result.coordinate_names.items()},
        "coordinates_from": result.coordinates.origin,
        "spectra": spectra,
        "choices": result.choices,
        "model": result.model,
        "settings": result.settings,
    }
    return strict(fields)


def series_rows(result: SeriesResult) -> Iterator[dict[str, Any]]:
    """A row for each peak of each spectrum, and one for a spectrum that has none."""
    keys = dict.fromkeys([*PEAK_QUANTITIES, *(key for one in result.lines.values() for key in one)])
    for index, about in enumerate(_about(result)):
        head = {"name": result.names[index], **_place(result, index)}
        parameters = _at(result.parameters, index)
        for label, line in _lines(result, index).items() or [(None, {})]:
            intervals = {key: line.get(key) for key in keys} | parameters
            numbers = {
                column_name(name, field): strict(one and getattr(one, field))
                for name, one in intervals.items()
                for field in Interval._fields
            }
            yield head | {PEAK: label} | numbers | about
