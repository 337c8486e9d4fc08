"""The cells of a text file or worksheet, before anything is known about what they mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from binojax.errors import InputError

MAX_CELLS = 30_000_000

_GROUPING = " '’\u00a0\u202f\u2009"
_EXPONENT = r"(?:[eEdD][+\-−]?\d+)?"
_NUMBER = {
    decimal: re.compile(
        rf"[+\-−]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+)(?:[{decimal}]\d{digits})?"
        rf"|[{decimal}]\d+){_EXPONENT}(?:\s?%)?",
        re.ASCII,
    )
    # "5." is a number, but "5," is a number and a separator.
    for decimal, other, digits in ((".", ",", "*"), (",", ".", "+"))
}
_TO_PYTHON = {
    decimal: str.maketrans(f"{decimal}−dD", ".-ee", f"{other}{_GROUPING}%")
    for decimal, other in ((".", ","), (",", "."))
}
# A value that should have been a number. Its row is data, to be refused by name, and not a title.
_NO_VALUE = re.compile(
    r"[+-]?(nan|inf|infinity|∞|1\.#\w+)|n/?a|null|none|#(n/a|div/0!|value!|num!|ref!|name\?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Grid:
    """`values[row, column]` is NaN unless that cell holds a number."""

    values: np.ndarray
    is_text: np.ndarray
    widths: np.ndarray  # cells in each row; 0 for an empty row or a comment
    cells: Callable[[int], list[str]]
    line: Callable[[int], str]
    row_word: str = "line"
    # Where spaces separate the cells, a missing one shifts the rest of its row.
    keeps_empty_cells: bool = True

    @property
    def is_value(self) -> np.ndarray:
        return ~np.isnan(self.values)


def parse_number(cell: str, decimal: str) -> float | None:
    """The cell's number; infinity for a mark such as NaN or #N/A; None for any other text."""
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[decimal]))
    return np.inf if _NO_VALUE.fullmatch(cell) else None


def parse_rows(rows: Sequence[Sequence[str]], decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The `values` and `is_text` of rows of stripped cells."""
    numbers = [[parse_number(cell, decimal) if cell else np.nan for cell in row] for row in rows]
    # Prose sets no width: a long comment must not widen a million rows.
    width = max((len(row) for row in numbers if row.count(None) < len(row)), default=1)
    values, is_text = empty_cells(len(rows), width)
    for index, row in enumerate(numbers):
        row = row[:width]
        values[index, : len(row)] = row
        if None in row:
            is_text[index, : len(row)] = [number is None for number in row]
    return values, is_text


def empty_cells(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    require_cells(rows * columns)
    return np.full((rows, columns), np.nan), np.zeros((rows, columns), bool)


def require_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{count:,} cells are more than the limit of {MAX_CELLS:,};"
            " save the columns of interest in a file of their own"
        )
