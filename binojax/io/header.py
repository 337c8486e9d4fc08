"""Column names, units and titles, from the rows above a block of numbers."""

import re

import numpy as np

from binojax.io.blocks import is_monotonic
from binojax.io.delimited import COMMENT, SEPARATORS, split_cells
from binojax.io.grid import Grid, parse_number
from binojax.io.names import is_quantity, is_unit, role_of, with_unit

_MOST_HEADER_ROWS = 4
# Comment marks, and leads such as SPEC's "#L" and NIST's "Data:", which name no column.
_LEAD = re.compile(
    r"\s*((?P<spec>#L\s)|#+|%(?![TR]\b)|//|!|'(?!\S.*'))?"
    r"\s*((data|(?P<word>columns?|fields|(column ?)?(labels|names)))\s*:)?",
    re.IGNORECASE,
)
_SETTING = re.compile(r"[^:=]*[:=]")
_PROSE = re.compile(
    r".*=.*|vs\.?|versus|against|of|the|in|at|on|for|from|to|with|and|by|is|are|was|as"
    r"|spectrum|spectra|data|axis|range|step|mode|calibrat\w+|correct\w+|measure\w+|resolution"
    r"|resolved|rays?",
    re.IGNORECASE,
)
_WORD_WITH_UNIT = re.compile(r"\S+(?:\s+(?:\([^()]*\)|\[[^\[\]]*\]))?")


def read_header(grid: Grid, above: range, width: int) -> tuple[list[str], list[str]]:
    """The name and the title (a sample's name, say) of each of `width` columns; "" for none."""
    rows: list[list[str]] = []
    for row in reversed(above):
        if not re.search(r"\w", grid.line(row)):
            continue
        cells = _header_cells(grid, row, width)
        # Samples may be named by numbers in a row of titles, but the first column is not.
        if cells is not None and (
            not _names_columns(grid, row, cells) or (not rows and grid.is_value[row, 0])
        ):
            cells = None
        if cells is None and (rows or not _is_remark(grid, row)):
            break
        if cells is not None and cells not in rows:
            rows.insert(0, cells)
        if len(rows) == _MOST_HEADER_ROWS:
            break
    return _names_and_titles(rows, width)


def doubt_about_names(grid: Grid, above: range, names: list[str], values: np.ndarray) -> str:
    """Why a comment of plain words may not move y from the second column.

    In "# energy foil transmission", the unknown word is a column or describes the word after it.
    """
    roles = [role_of(name) for name in names]
    signal = next((c for c, role in enumerate(roles) if role in ("y", "transmittance")), 0)
    if signal < 2 or len(names[signal]) < 4 or not all(name.isalpha() for name in names):
        return ""
    is_numeric = np.isfinite(values[:, :signal]).any(axis=0)
    # The numbers bear the names out if a later column is in order, as its name says.
    if (
        not is_numeric.all()
        or all(map(is_quantity, names[:signal]))
        or any(roles[c] == "x" and is_monotonic(values[:, c]) for c in range(1, signal))
    ):
        return ""
    for row in reversed(above):
        lead = _LEAD.match(line := grid.line(row))
        is_marked = not lead or lead["spec"] or lead["word"] or not COMMENT.match(line)
        if lead and not is_marked and line[lead.end() :].strip() == " ".join(names):
            return (
                f"the comment in {grid.row_word} {row + 1} may name the columns or be a remark;"
                f" give --y {signal + 1} if it names them, or --y 2 if not"
            )
    return ""


def _names_columns(grid: Grid, row: int, cells: list[str]) -> bool:
    """Whether a row is a header, and not a setting or a remark with as many words as columns."""
    line = grid.line(row)
    lead = _LEAD.match(line)
    if lead and (lead["spec"] or lead["word"]):
        return True
    if 0 < sum(bool(_SETTING.fullmatch(cell)) for cell in cells) < len(cells):
        return False
    is_comment = bool(COMMENT.match(line))
    if not is_comment and grid.keeps_empty_cells:
        return True
    names = [cell.lstrip("#") for cell in cells]
    is_delimited = bool(re.search(r"[,;|]\S|\S\t|\S\s{2,}\S", line[lead.end() if lead else 0 :]))
    if not is_delimited and any(map(_PROSE.fullmatch, names)):
        return False
    if not is_comment:
        return True
    roles, known = [role_of(name) for name in names], [is_quantity(name) for name in names]
    has_axis_first = known[0] and roles[0] in ("x", "counter", "")
    if any(parse_number(name, ".") is not None for name in names):
        return has_axis_first and is_delimited and len(names) > 2
    # "# foil transmission scan" must not turn the values into absorbance.
    if not is_delimited and not known[0] and "transmittance" in roles[1:2] and "error" not in roles:
        return False
    return (
        has_axis_first
        or all(known)
        or (len(names) > 2 and 2 * sum(known) > len(names) and ("x" in roles or not known[0]))
        # Names that settle no role can do no harm.
        or (is_delimited and (not any(roles) or ("x" in roles and len(names) > 2)))
    )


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
    # Renishaw puts a comment mark before every name.
    names = [re.sub(r"^#(?=[^\W\d])", "", name) for name in names]
    return [with_unit(name, unit) for name, unit in zip(names, units, strict=True)], titles
