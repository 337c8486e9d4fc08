"""CSV files that keep every digit and are safe to open in a spreadsheet."""

import csv
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from binojax.io.atomic import atomic_path
from binojax.io.clipping import clip_limits
from binojax.model.spectrum import Spectrum


def write_csv(
    path: str | os.PathLike[str], columns: Mapping[str, Sequence[Any] | np.ndarray]
) -> None:
    """Write columns of one length under their names. The file appears whole or not at all."""
    lines = zip(*map(_cells, columns.values()), strict=True)
    _write(path, itertools.chain([map(_cell, columns)], lines))


def write_rows(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Like `write_csv`, for more rows than fit in memory. All have the keys of the first."""

    def lines() -> Iterator[Iterable[Any]]:
        for index, row in enumerate(rows):
            if not index:
                yield map(_cell, row)
            yield map(_cell, row.values())

    _write(path, lines())


def _write(path: str | os.PathLike[str], lines: Iterable[Iterable[Any]]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(lines)


def _cells(column: Any) -> list[Any]:
    if hasattr(column, "dtype") and (values := np.asarray(column)).dtype.kind in "fiub":
        return values.tolist()
    return [_cell(value) for value in column]


def _cell(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    if value is None or isinstance(value, int | float):
        return value
    text = str(value).replace("\r", " ")
    # A spreadsheet would run such text as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_spectrum(path: str | os.PathLike[str], spectrum: Spectrum) -> None:
    """Write `spectrum` as CSV that `read` gives back, without its name and notes."""
    columns = {_heading("x", spectrum.x_label): spectrum.x}
    incident, absorbed = spectrum.incident, spectrum.absorbed
    if incident is None or absorbed is None:
        columns[_heading("y", spectrum.y_label)] = spectrum.y
    elif spectrum.quantity == "absorbed":
        columns |= {"incident": incident, "absorbed": absorbed}
    elif spectrum.quantity == "transmitted":
        columns |= {"incident": incident, "transmitted": incident - absorbed}
    else:
        columns |= {"i0": incident, "itrans": incident - absorbed}
    if spectrum.error is not None:
        columns["error"] = spectrum.error
    if spectrum.censored is not None:
        columns["censored"] = spectrum.censored
    elif incident is None and np.isfinite(clip_limits(spectrum.y, True)).any():
        columns["censored"] = np.zeros(len(spectrum))  # or reading would take these for clipped
    write_csv(path, {name: _whole_as_integers(values) for name, values in columns.items()})


def _heading(role: str, label: str) -> str:
    label = " ".join(label.split())
    return role if label in (role, "") else f"{role}: {label}"


def _whole_as_integers(values: np.ndarray) -> np.ndarray:
    is_whole = (values == np.round(values)).all() and abs(values).max() < 2**53
    return values.astype(np.int64) if is_whole else values
