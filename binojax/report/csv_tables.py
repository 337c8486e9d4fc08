"""A result's tables as CSV, with every digit."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from binojax.deconvolution.selection.compare import Comparison, Ranked
from binojax.deconvolution.summary.result import PEAK_QUANTITIES, Interval, Result
from binojax.io.csv_writer import write_csv
from binojax.report.text import line_labels


def _spread(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> dict[str, list[Any]]:
    """Five columns a quantity: `center` (its mean), `center_sd`, `_low`, `_high` and `_map`."""
    return {
        key if field == "mean" else f"{key}_{field}": [
            getattr(row[key], field) if key in row else None for row in rows
        ]
        for key in keys
        for field in Interval._fields
    }


def write_peaks(path: Path, result: Result) -> None:
    rows = [
        one | {f"area_{key}": value for key, value in result.areas.get(label, {}).items()}
        for label, one in result.lines.items()
    ]
    keys = dict.fromkeys([*PEAK_QUANTITIES, *(key for row in rows for key in row)])
    remarks: dict[str, list[Any]] = {
        "cut": [label in result.cut for label in result.lines],
        "places": [_places(result.places.get(label)) for label in result.lines],
    }
    write_csv(path, {"component": list(result.lines)} | _spread(rows, list(keys)) | remarks)


def _places(places: Sequence[Mapping[str, Any]] | None) -> str | None:
    """Each centre with its probability. Empty for a line that stays in one place."""
    if places is None:
        return None
    listed = (f"at {one['center'].mean:.7g} with {one['probability']:.3f}" for one in places)
    return " & ".join(listed) or "scattered"


def write_bands(path: Path, result: Result) -> None:
    members = [" & ".join(map(str, band["components"])) for band in result.bands]
    lines = [" & ".join(line_labels(band["lines"], result)) for band in result.bands]
    spread = _spread(result.bands, ("centroid", "area", "width"))
    write_csv(path, {"components": members} | spread | {"lines": lines})


def write_curves(path: Path, result: Result) -> None:
    spectrum, curves = result.spectrum, result.best.curves._asdict()
    columns = {"x": spectrum.x, "y": spectrum.y}
    if spectrum.censored is not None:
        columns["censored"] = spectrum.censored
    labels = [f"component_{name}" for name in result.component_names]
    labels += [f"peak_{number}" for number in range(1, result.best_peaks + 1)]
    parts = dict(zip(labels, curves.pop("components"), strict=True))
    write_csv(path, columns | curves | parts)


def write_comparison(path: Path, comparison: Comparison) -> None:
    write_csv(path, dict(zip(Ranked._fields, zip(*comparison.ranking, strict=True), strict=True)))
