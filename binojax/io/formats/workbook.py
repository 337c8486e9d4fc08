"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from binojax.errors import InputError
from binojax.io.archives import unpacked_size
from binojax.io.delimited import COMMENT, find_decimal
from binojax.io.grid import Grid, empty_cells, parse_rows, require_cells
from binojax.io.table import Table, excerpt
from binojax.io.tabulate import grid_tables

MAX_UNPACKED_BYTES = 2**30


def workbook_tables(path: Path, decimal: str | None) -> list[Table]:
    tables = []
    try:
        if unpacked_size(path) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"unpacked, the workbook is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB;"
                " save the columns of interest in a file of their own"
            )
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.end is None:
                    continue
                require_cells((sheet.end[0] + 1) * (sheet.end[1] + 1))
                grid = _sheet_grid(sheet.to_python(skip_empty_area=False), decimal)
                tables += [
                    replace(table, name=name, notes=[f"sheet {excerpt(name)}", *table.notes])
                    for table in grid_tables(grid)
                ]
    except (CalamineError, BadZipFile) as error:
        raise InputError(
            f"cannot open it as a workbook ({error}); save it as xlsx or CSV"
        ) from error
    return tables


def _sheet_grid(rows: list[list[Any]], decimal: str | None) -> Grid:
    def texts(row: int) -> list[str]:
        return [f"{c:.15g}" if type(c) is float else str(c).strip() for c in rows[row]]

    def cells(row: int) -> list[str]:
        found = texts(row)
        return found if any(found) and not COMMENT.match(found[0]) else []

    values, is_text = empty_cells(len(rows), len(rows[0]))
    widths = np.full(len(rows), len(rows[0]))
    # Numbers typed with the wrong decimal mark are stored as text, and are read like text.
    written: dict[int, list[str]] = {}
    for index, row in enumerate(rows):
        if all(type(cell) in (float, int) for cell in row):
            values[index] = row
        elif cells(index):
            written[index] = ["" if type(c) in (float, int) else str(c).strip() for c in row]
        else:
            widths[index] = 0
    if written:
        strings = list(written.values())
        mark = decimal or find_decimal(strings[:: len(strings) // 300 | 1], "")
        parsed, text = parse_rows(strings, mark)
        place = np.ix_(list(written), range(parsed.shape[1]))
        values[place], is_text[place] = parsed, text
        for index in written:
            for column, cell in enumerate(rows[index]):
                if type(cell) in (float, int):
                    values[index, column] = cell
    return Grid(values, is_text, widths, cells, lambda row: "\t".join(texts(row)), "row")
