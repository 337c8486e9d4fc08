"""A MaxEnt result as a JSON record and as CSV."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.csv_writer import write_csv
from binojax.io.maxent_problem import Measurement
from binojax.maxent import Band, Solution, Status, integrals


def _number(value: Any) -> float | None:
    """Strict JSON has no NaN or infinity."""
    return float(value) if math.isfinite(value) else None


def region_weights(measurement: Measurement, regions: Sequence[tuple[float, float]]) -> np.ndarray:
    grid = measurement.grid
    inside = np.array([(min(ends) <= grid) & (grid <= max(ends)) for ends in regions])
    for (low, high), cells in zip(regions, inside, strict=True):
        if not cells.any():
            raise InputError(
                f"--region {low:g}:{high:g} holds none of rho's grid, "
                f"which runs from {grid.min():g} to {grid.max():g}"
            )
    return inside * measurement.widths


def record(
    measurement: Measurement, solution: Solution, regions: Sequence[tuple[float, float]]
) -> dict[str, Any]:
    result: dict[str, Any] = {
        "status": Status(int(solution.status)).name,
        **{name: _number(getattr(solution, name)) for name in ("alpha", "chi2", "entropy")},
        "points": len(measurement.data),
        "estimated_sigma": _number(solution.sigma) if measurement.sigma is None else None,
        "x": measurement.grid.tolist(),
        "rho": [_number(value) for value in np.asarray(solution.rho)],
    }
    if measurement.names:
        result["names"] = list(measurement.names)
    if regions:
        found = integrals(measurement.matrix, solution, region_weights(measurement, regions))
        result["regions"] = [
            dict(
                zip(
                    ("low", "high", "integral", "sd", "error"),
                    map(_number, (*ends, *row)),
                    strict=True,
                )
            )
            for ends, row in zip(regions, np.transpose(found), strict=True)
        ]
    return result


def write_rho(path: Path, measurement: Measurement, solution: Solution, band: Band | None) -> None:
    columns: dict[str, Any] = {"x": measurement.grid, "rho": solution.rho}
    if band is not None:
        columns |= {"low": band.low, "high": band.high}
    columns["default"] = solution.default
    if measurement.names:
        columns["name"] = measurement.names
    write_csv(path, columns)
