"""GSAS powder data: a `BANK` line, and fixed-width records or rows of x, y and error."""

import numpy as np

from binojax.errors import InputError
from binojax.io.table import Table, rounded_axis
from binojax.io.text import Text, leading_number, read_numbers, require_count

_BANK = r"BANK\s+\d+\s+\d+\s+\d+\s+[A-Z]"
_FIELD = 8


def gsas_tables(text: Text) -> list[Table]:
    if not text.has(_BANK):
        return []
    tables = []
    stop = text.find(_BANK)
    while (head := stop) < len(text.lines):
        stop = text.find(_BANK, head + 1)
        # Comments, and the title of the next bank, stand between the records.
        end = min(text.find(r"[#A-Z]", text.find(r"[-+.\d]", head + 1)), stop)
        lines = ["" if "#" in line else line for line in text.lines[head + 1 : end]]
        tables.append(_bank(text.lines[head].upper().split(), lines, head + 1))
    return tables


def _bank(words: list[str], lines: list[str], start: int) -> Table:
    points, is_angle = int(words[2]), words[4].startswith("CONS")
    kind = words[-1] if words[-1].isalpha() and len(words) > 5 else "STD"
    if kind in ("FXYE", "FXY"):
        width = len(kind) - 1
        values = read_numbers(lines, start)
        require_count(len(values) // width, points, "BANK")
        columns = list(values[: points * width].reshape(-1, width).T)
    elif kind in ("STD", "ESD") and is_angle:
        first, step = (leading_number("".join(words[i : i + 1]), "BANK's angles") for i in (5, 6))
        columns = _records(lines, start, points, kind)
        columns.insert(0, first + step * np.arange(points))
    else:
        raise InputError(f"GSAS banks of {words[4]} {kind} records are not read; save it as FXYE")
    # Angles are written in hundredths of a degree.
    columns[0] = rounded_axis(columns[0] / 100) if is_angle else columns[0]
    names = ["2theta (deg)" if is_angle else "time of flight (µs)", "intensity", "error"]
    return Table(
        np.column_stack(columns),
        names[: len(columns)],
        name=f"bank {words[1]}",
        axes=[0],
        signals=[1],
        place=lambda row: f"point {row + 1}",
    )


def _records(lines: list[str], start: int, points: int, kind: str) -> list[np.ndarray]:
    """ESD fields are a value and its error in turn. STD fields start with a count of counters."""
    skipped, width = (2, 1) if kind == "STD" else (0, 2)
    spaced = [
        " ".join(line[at + skipped : at + _FIELD] for at in range(0, min(len(line), 80), _FIELD))
        for line in lines
    ]
    values = read_numbers(spaced, start)
    # The last record is filled up with zeros.
    padding = values[points * width :]
    values = values[: points * width] if len(padding) < 10 and not padding.any() else values
    require_count(len(values) // width, points, "BANK")
    return list(values[: points * width].reshape(-1, width).T)
