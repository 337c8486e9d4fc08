"""The cells of a text file or worksheet, before anything is known about what they mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from binojax.errors import InputError

MAX_CELLS = 30_000_000

_PLAIN = re.compile(r"-?\d+(\.\d*)?([eE][+-]?\d+)?")
_GROUPING = " '’\u00a0\u202f\u2009"
_EXPONENT = r"(?:[eEdD][+\-−]?\d+)?"
_NUMBER = {
    decimal: re.compile(
        rf"[+\-−]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+)(?:[{decimal}]\d{digits})?"
        rf"|[{decimal}]\d+){_EXPONENT}(?:\s?%)?",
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

    @cached_property
    def is_value(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def extents(self) -> np.ndarray:
        """The cells in each row up to its last number."""
        last = self.is_value.shape[1] - self.is_value[:, ::-1].argmax(axis=1)
        return np.where(self.is_value.any(axis=1), last, 0)


def parse_number(cell: str, decimal: str) -> float | None:
    """The cell's number; infinity for a mark such as NaN or #N/A; None for any other text."""
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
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
    _reject_stray_marks(rows, decimal, values, is_text)
    return values, is_text


def _reject_stray_marks(
    rows: Sequence[Sequence[str]], decimal: str, values: np.ndarray, is_text: np.ndarray
) -> None:
    """In a column of 1.25 and 1.5, a lone 1,375 is a slip and not a thousand."""
    other = "," if decimal == "." else "."
    is_fractional = (np.isfinite(values) & (values != np.round(values))).any(axis=0)
    for row, column in np.argwhere((abs(values) >= 1000) & is_fractional).tolist():
        if other in rows[row][column] and decimal not in rows[row][column]:
            values[row, column], is_text[row, column] = np.nan, True


def empty_cells(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    require_cells(rows * columns)
    return np.full((rows, columns), np.nan), np.zeros((rows, columns), bool)


def require_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{count:,} cells are more than the limit of {MAX_CELLS:,};"
            " save the columns of interest in a file of their own"
        )
