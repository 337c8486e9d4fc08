"""Spectra that run along the rows, as in the maps and series that Horiba's LabSpec exports."""

from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic, most_common
from binojax.io.grid import Grid
from binojax.io.names import role_of
from binojax.io.table import Table, spectra_table

_FEWEST_POINTS = 10
# Fewer will do where empty cells before x show the layout.
_FEWEST_BY_A_CORNER = 5
_MOST_COORDINATES = 4


def runs_across(values: np.ndarray) -> bool:
    """Whether each spectrum is a row: a lone row, or rows below a row of x."""
    rows, columns = values.shape
    if columns < _FEWEST_POINTS or columns <= rows:
        return False
    return rows == 1 or (
        is_monotonic(values[0, 1:]) and not (rows > 3 and is_monotonic(values[:, 0]))
    )


def turned(table: Table) -> Table:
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


def map_table(grid: Grid) -> tuple[Table, int] | None:
    """A row of x, and below it rows that start with their coordinates. Also that row's index."""
    if grid.values.shape[1] <= _FEWEST_BY_A_CORNER:
        return None
    wide = np.flatnonzero(grid.is_value.sum(axis=1) >= _FEWEST_BY_A_CORNER)
    if len(wide) < 2:
        return None
    # Settings above may hold a few numbers too.
    wide = wide[np.argmax(2 * grid.extents[wide] > most_common(grid.extents[wide])) :]
    head, below = int(wide[0]), wide[min(1, len(wide) - 1)]
    rows: Any = below + np.flatnonzero(grid.widths[below : wide[-1] + 1])
    start = int(grid.is_value[head].argmax())
    x, corner = grid.values[head, start : grid.extents[head]], grid.cells(head)[:start]
    if not start and (start := _zeros_in_corner(x, grid.values[below])):
        x, corner = x[start:], [""] * start
    width = most_common(grid.extents[rows])
    lead = width - len(x)
    # The empty cells before x are lost where spaces separate the cells.
    is_above_its_values = start == lead or (start == 0 and grid.widths[head] < width)
    if not (0 < lead <= _MOST_COORDINATES and is_above_its_values and is_monotonic(x)):
        return None
    if not np.isfinite(x).all() or (len(x) < _FEWEST_POINTS and (not corner or any(corner))):
        return None
    # Rows with only labels before them make one block with x, whose labels can give them roles.
    if not np.isfinite(grid.values[rows, :lead]).any() and below == head + 1:
        return None
    values = np.where(grid.is_text[rows, :width], np.inf, grid.values[rows, :width])
    if _runs_down(values, lead, corner, f"{grid.row_word} {head + 1}"):
        return None
    for row in rows[grid.extents[rows] != width][:1]:
        raise InputError(
            f"{grid.row_word} {row + 1} has {max(grid.extents[row] - lead, 0)} values for the"
            f" {len(x)} of x in {grid.row_word} {head + 1}; correct or delete it"
        )

    def cell(point: int, column: int) -> str:
        return grid.cells(rows[column - 1])[lead + point] if column else f"{x[point]:.10g}"

    titles = [
        "at " + ", ".join(map("{:.10g}".format, place))
        if np.isfinite(place).all()
        else ", ".join(grid.cells(row)[:lead])
        for row, place in zip(rows, values[:, :lead], strict=True)
    ]
    note = f"x is {grid.row_word} {head + 1}; each row below is a spectrum, taken as a column"
    table = spectra_table(
        x,
        values[:, lead:],
        "",
        "",
        titles,
        notes=[note],
        place=lambda point: f"cell {point + lead + 1} of its row",
        cell=cell,
    )
    return table, head


def _zeros_in_corner(head: np.ndarray, below: np.ndarray) -> int:
    """How many zeros stand before x, where a program cannot leave the cells empty."""
    zeros = int((head != 0).argmax())
    x = head[zeros:]
    if len(x) < _FEWEST_POINTS or not is_monotonic(x) or is_monotonic(below[zeros:]):
        return 0
    return zeros if abs(x[0]) > 3 * abs(x[1] - x[0]) else 0


def _runs_down(values: np.ndarray, lead: int, corner: list[str], place: str) -> bool:
    """Whether the first column is the axis, and the first row only numbers the spectra."""
    is_ordered = any(is_monotonic(column) for column in values.T[:lead])
    if is_ordered and lead == 1 and corner and role_of(corner[0]) == "x":
        return True
    if len(values) < 4 or not is_ordered or (lead > 1 and corner == [""] * lead):
        return False
    # Both edges are in order. A spectrum is the longer way, and varies more than a series does.
    body = np.nan_to_num(values[:, lead:], posinf=0, neginf=0)
    along = body.shape[1] * body.mean(axis=0).std()
    down = body.shape[0] * body.mean(axis=1).std()
    if along > 2 * down:
        return False
    if down > 2 * along or any(corner):
        return True
    raise InputError(
        f"x may run along {place} or down the first column; if along, delete the first column,"
        " and if down, write x in the empty cell above it"
    )
