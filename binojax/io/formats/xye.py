"""The .xye of diffraction programs: x, y and the error of y, with or without names."""

from dataclasses import replace

from binojax.io.table import Table
from binojax.io.tabulate import grid_tables
from binojax.io.text import Text


def xye_tables(text: Text) -> list[Table]:
    return list(map(_with_errors, grid_tables(text.grid()))) if text.suffix == ".xye" else []


def _with_errors(table: Table) -> Table:
    if table.values.shape[1] < 3 or table.coordinates:
        return table
    # Programs that have no errors fill the column with zeros.
    errors = {1: 2} if table.values[:, 2].any() else {}
    doubt = table.doubt if table.values.shape[1] > 3 else ""
    return replace(table, axes=[0], signals=[1], errors=errors, doubt=doubt)
