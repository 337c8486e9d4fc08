"""Named columns of numbers: what every format is read into."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import find_blocks, is_monotonic, most_common
from binojax.io.delimited import read_lines, text_grid
from binojax.io.grid import Grid
from binojax.io.header import read_header
from binojax.io.names import role_of


@dataclass(frozen=True)
class Table:
    """`values[row, column]` is NaN for an empty cell and infinite for any other non-number."""

    values: np.ndarray
    names: Sequence[str]
    titles: Sequence[str] = ()
    name: str = ""
    # Columns whose meaning the format states. An "x" of None is the row index.
    roles: Mapping[str, int | None] = field(default_factory=dict)
    notes: Sequence[str] = ()
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    cell: Callable[[int, int], str] | None = None
    # Rows whose cells cannot be matched with the columns.
    misaligned: np.ndarray | None = None

    @cached_property
    def filled_in_row(self) -> np.ndarray:
        return (~np.isnan(self.values)).sum(axis=1)

    @cached_property
    def filled_in_column(self) -> np.ndarray:
        return (~np.isnan(self.values)).sum(axis=0)

    def describe(self, column: int) -> str:
        name = self.names[column]
        return f"column {column + 1}" + (f" {excerpt(name)}" if name else "")


def excerpt(text: str) -> str:
    """A file's own text, quoted so that it is short and safe to print."""
    return repr(text if len(text) <= 50 else text[:47] + "...")


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from error
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror or error}") from error


def grid_tables(grid: Grid) -> list[Table]:
    """Every table of numbers in `grid`, with a note of the rows that belong to none."""
    blocks = find_blocks(grid)
    ends = [0, *(block[-1] + 1 for block in blocks)]
    tables = []
    for index, block in enumerate(blocks):
        above = range(ends[index], block[0])
        below = range(ends[-1], len(grid.widths)) if block is blocks[-1] else range(0)
        table = _block_table(grid, block, above, below, named=len(blocks) > 1)
        tables.append(_turned(table) if _runs_across(table.values) else table)
    return tables


def _runs_across(values: np.ndarray) -> bool:
    """Whether each spectrum is a row: a lone row, or rows below a row of x."""
    rows, columns = values.shape
    if columns < 10 or columns <= rows:
        return False
    return rows == 1 or (
        is_monotonic(values[0, 1:]) and not (rows > 3 and is_monotonic(values[:, 0]))
    )


def _turned(table: Table) -> Table:
    cell = table.cell or (lambda row, column: "")
    start = int(not np.isfinite(table.values[:, 0]).any())
    return Table(
        table.values[:, start:].T,
        [cell(row, 0) if start else "" for row in range(len(table.values))],
        name=table.name,
        notes=["the spectra run along the rows, which are taken as columns", *table.notes],
        place=lambda row: f"cell {row + start + 1} of the rows from {table.place(0)}",
        cell=lambda row, column: cell(column, row + start),
    )


def _block_table(grid: Grid, rows: np.ndarray, above: range, below: range, named: bool) -> Table:
    extents = grid.extents[rows]
    usual = most_common(grid.widths[rows])
    width = max(min(usual, grid.values.shape[1]), extents[0])
    texts = np.flatnonzero(grid.is_text[rows, :width].any(axis=0))
    width = min(width, max([extents.max(), *(texts + 1)]))
    names, titles = read_header(grid, above, width)
    _refuse_missing_signal(grid, above, names)
    notes = _left_out(grid, above, "header") + _left_out(grid, below, "footer")

    headings = [grid.cells(row) for row in above[-4:]]
    repeats = [i for i in np.flatnonzero(extents == 0) if grid.cells(rows[i]) in headings]
    rows, extents = np.delete(rows, repeats), np.delete(extents, repeats)
    skipped = np.setdiff1d(np.arange(rows[0], rows[-1]), rows, assume_unique=True)
    if skipped.size:
        notes.append(
            f"left out {len(skipped)} empty, comment or repeated header rows among the data,"
            f" from {grid.row_word} {skipped[0] + 1}"
        )

    def cell(row: int, column: int) -> str:
        return "".join(grid.cells(rows[row])[column : column + 1])

    values = np.where(grid.is_text[rows, :width], np.inf, grid.values[rows, :width])
    _refuse_split_decimals(grid, rows, names, values)
    title = next((text for row in above[-3:] if (text := grid.line(row).strip("# \t,;"))), "")
    return Table(
        values,
        names,
        titles,
        name=title if named else "",
        notes=notes,
        place=lambda row: f"{grid.row_word} {rows[row] + 1}",
        cell=cell,
        misaligned=_misaligned(grid, grid.widths[rows], extents, names),
    )


def _misaligned(
    grid: Grid, widths: np.ndarray, extents: np.ndarray, names: list[str]
) -> np.ndarray:
    """Rows with a cell too many or too few, whose numbers may sit in the wrong columns."""
    if grid.row_word != "line":
        return np.zeros(len(widths), bool)
    # Shorter spectra end early, side by side under their names.
    if grid.keeps_empty_cells and len(names) > 2 and all(names) and (np.diff(widths) <= 0).all():
        return extents > len(names)
    return (widths != most_common(widths)) & (extents != most_common(extents)) & (extents > 0)


def _refuse_split_decimals(
    grid: Grid, rows: np.ndarray, names: list[str], values: np.ndarray
) -> None:
    """Commas as both separator and decimal mark give more whole numbers than there are names."""
    named = sum(map(bool, names))
    if 1 < named < len(names) and names[0] and not names[-1] and "," in grid.line(rows[0]):
        extra = values[:, named - 1 :]
        if (extra == np.round(extra)).all() and np.isfinite(extra).all():
            raise InputError(
                f"line {rows[0] + 1} has {len(names)} cells under {named} names, as if commas"
                " marked both columns and decimals; save it with another separator,"
                " or name every column"
            )


def _refuse_missing_signal(grid: Grid, above: range, names: list[str]) -> None:
    heading = grid.cells(above[-1]) if above else []
    if len(names) == 1 and len(heading) > 1 and role_of(heading[0]) == "x" and heading[1]:
        raise InputError(
            f"{grid.row_word} {above[-1] + 1} names a column {excerpt(heading[1])}, but only the"
            " first column holds numbers; export the data again"
        )


def _left_out(grid: Grid, rows: range, what: str) -> list[str]:
    filled = [row + 1 for row in rows if grid.line(row).strip(" \t,;")]
    if len(filled) > 1:
        return [f"{grid.row_word}s {filled[0]}-{filled[-1]} are the {what}"]
    return [f"{grid.row_word} {row} is the {what}: {excerpt(grid.line(row - 1))}" for row in filled]


def read_matrix(
    path: str | os.PathLike[str], *, separator: str | None = None, decimal: str | None = None
) -> np.ndarray:
    """A full 2-D array of finite numbers from delimited text, below any titles."""
    with naming(os.fspath(path)):
        grid = text_grid(read_lines(Path(path)), separator, decimal)
        is_value = grid.is_value
        numbers = is_value.sum(axis=1)
        is_like_data = ~grid.is_text[:, 0] | (numbers > grid.is_text.sum(axis=1))
        numeric = np.flatnonzero((numbers > 0) & is_like_data)
        if not numeric.size:
            raise InputError("found no rows of numbers; a matrix is one row of numbers a line")
        rows = numeric[0] + np.flatnonzero(grid.widths[numeric[0] :])
        width = np.flatnonzero(is_value[rows].any(axis=0))[-1] + 1
        matrix = grid.values[rows, :width]
        for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
            cell = "".join(grid.cells(rows[row])[column : column + 1])
            cause = f"{excerpt(cell)} is not a finite number" if cell else "the cell is empty"
            raise InputError(
                f"line {rows[row] + 1}, column {column + 1}: {cause};"
                f" every row of this matrix needs {width} numbers"
            )
        return matrix
