"""Column names, units and titles, from the rows above a block of numbers."""

import re

from binojax.io.delimited import COMMENT, SEPARATORS, split_cells
from binojax.io.grid import Grid
from binojax.io.names import is_unit, role_of, with_unit

_MOST_HEADER_ROWS = 4
_XDI_COLUMN = re.compile(r"\s*#\s*column\.(\d+)\s*:\s*(\S+)\s*(\S*)", re.IGNORECASE)
# Comment marks, and leads such as SPEC's "#L" and NIST's "Data:", which name no column.
_LEAD = re.compile(r"\s*(#L\s|#+|%(?![TR]\b)|//|!)?\s*((data|columns?|fields|labels)\s*:)?", re.I)
_WORD_WITH_UNIT = re.compile(r"\S+(?:\s+(?:\([^()]*\)|\[[^\[\]]*\]))?")


def read_header(grid: Grid, above: range, width: int) -> tuple[list[str], list[str]]:
    """The name and the title (a sample's name, say) of each of `width` columns; "" for none."""
    rows: list[list[str]] = []
    for row in reversed(above):
        if not re.search(r"\w", grid.line(row)):
            continue
        cells = _header_cells(grid, row, width)
        if cells is None and (rows or not _is_remark(grid, row)):
            break
        if cells is not None and cells not in rows:
            rows.insert(0, cells)
        if len(rows) == _MOST_HEADER_ROWS:
            break
    names, titles = _names_and_titles(rows, width)
    for row in above:
        declared = _XDI_COLUMN.match(grid.line(row))
        if declared and 1 <= int(declared[1]) <= width:
            names[int(declared[1]) - 1] = with_unit(declared[2], declared[3].strip("|"))
    return names, titles


def _is_remark(grid: Grid, row: int) -> bool:
    """A comment or a lone title, which may stand between the names and the numbers."""
    return bool(COMMENT.match(grid.line(row))) or sum(map(bool, grid.cells(row))) == 1


def _header_cells(grid: Grid, row: int, width: int) -> list[str] | None:
    """The row as one cell for each column, however it is split; None if it cannot be."""
    line = grid.line(row)
    text = _LEAD.sub("", line, count=1).strip()
    own = grid.cells(row) if text == line.strip() else []
    others = [
        re.split(r"\s{2,}|\t", text),
        *(split_cells(text, separator) for separator in SEPARATORS.values()),
        _WORD_WITH_UNIT.findall(text),
    ]
    for cells in (own, split_cells(line, ","), split_cells(line, "\t"))[: 3 if "#" in line else 1]:
        # In "#,x,y" the mark is itself the name of a column of row numbers.
        if _fits(cells, width) and (cells is own or cells[0] == "#"):
            return cells[:width]
    for cells in others:
        # Splitting a title at its spaces proves nothing, unless a known name comes of it.
        if _fits(cells, width) and (not own or any(map(role_of, cells))):
            return cells[:width]
    for cells in (own, *others):
        if len(cells) > width > 1 and role_of(cells[0]) == "x" and grid.keeps_empty_cells:
            return cells[:width]
    # A sheet's rows have no trailing empty cells, and R writes no name over its row numbers.
    if 1 < len(own) < width and grid.keeps_empty_cells:
        padding = [""] * (width - len(own))
        return padding + own if len(padding) == 1 and _counts_rows(grid, row) else own + padding
    return None


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])


def _counts_rows(grid: Grid, header: int) -> bool:
    return grid.values[header + 1 : header + 4, 0].tolist() == [1, 2, 3]


def _names_and_titles(rows: list[list[str]], width: int) -> tuple[list[str], list[str]]:
    blank = [""] * width
    if not rows:
        return blank, blank.copy()
    units = next((row for row in rows[1:] if all(map(is_unit, row))), blank)
    rows = [row for row in rows if row is not units]

    def merit(row: list[str]) -> tuple[int, int]:
        return sum(bool(role_of(cell)) for cell in row), sum(map(bool, row))

    names = max(reversed(rows), key=merit)
    titles = next((row for row in reversed(rows) if row is not names), blank)
    return [with_unit(name, unit) for name, unit in zip(names, units, strict=True)], titles
