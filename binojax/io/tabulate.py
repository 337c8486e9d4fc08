"""The tables in a grid of cells: their rows, their names, and what stands around them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from binojax.errors import InputError
from binojax.io.across import map_table, runs_across, turned
from binojax.io.blocks import find_blocks, most_common
from binojax.io.declarations import check_lone_counts, with_declarations
from binojax.io.grid import Grid
from binojax.io.header import doubt_about_names, read_header
from binojax.io.names import role_of
from binojax.io.sweeps import doubt_about_axis, joined_points, split_sweeps
from binojax.io.table import Table, excerpt


def grid_tables(grid: Grid, stated_names: Mapping[int, str] | None = None) -> list[Table]:
    """Every table of numbers in `grid`, with a note of the rows that belong to none."""
    if found := map_table(grid):
        return [with_declarations(found[0], grid, range(found[1]))]
    blocks = find_blocks(grid)
    ends = [0, *(block[-1] + 1 for block in blocks)]
    total = sum(map(len, blocks))
    tables = []
    for index, block in enumerate(blocks):
        above = range(ends[index], block[0])
        below = range(ends[-1], len(grid.widths)) if block is blocks[-1] else range(0)
        table = block_table(grid, block, above, below, stated_names or {})
        if len(blocks) == 1:
            table = replace(table, name="")
        table = joined_points(table)
        if runs_across(table.values):
            table = turned(table)
        parts = split_sweeps(table) or [replace(table, doubt=doubt_about_axis(table))]
        counts, alone = (total, len(block)), index > 0 or len(blocks) == 1
        tables += [with_declarations(part, grid, above, counts, alone) for part in parts]
    # A series, or points that run on, may be counted in other ways than by rows.
    if [len(table.values) for table in tables] == list(map(len, blocks)):
        check_lone_counts(grid, blocks)
    return tables


def block_table(
    grid: Grid, rows: np.ndarray, above: range, below: range, stated_names: Mapping[int, str]
) -> Table:
    extents = grid.extents[rows]
    usual = most_common(grid.widths[rows])
    width = max(min(usual, grid.values.shape[1]), extents[0])
    texts = np.flatnonzero(grid.is_text[rows, :width].any(axis=0))
    width = min(width, max([extents.max(), *(texts + 1)]))
    names, titles = read_header(grid, above, width)
    names = [stated_names.get(column, name) for column, name in enumerate(names)]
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
        name=title,
        notes=notes,
        place=lambda row: f"{grid.row_word} {rows[row] + 1}",
        cell=cell,
        signal_doubt=doubt_about_names(grid, above, names, values),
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
