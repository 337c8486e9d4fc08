"""XDI, the X-ray absorption format: a table whose columns are named by `Column.N` fields."""

import re

from binojax.io.names import with_unit
from binojax.io.table import Table
from binojax.io.tabulate import grid_tables
from binojax.io.text import Text

_COLUMN = r"\s*#\s*column\.(\d{1,4})\s*:\s*([^\s,;]+)\s*([^\s,;|]*)"


def xdi_tables(text: Text) -> list[Table]:
    if not text.has(_COLUMN):
        return []
    header = text.lines[: text.find(r"[-+.\d]")]
    fields = filter(None, (re.match(_COLUMN, line, re.IGNORECASE) for line in header))
    names = {int(field[1]) - 1: with_unit(field[2], field[3]) for field in fields}
    return grid_tables(text.grid(), names)
