"""A matrix of numbers from delimited text."""

import os
from pathlib import Path

import numpy as np

from binojax.errors import InputError
from binojax.io.delimited import text_grid
from binojax.io.table import excerpt, naming
from binojax.io.text import read_lines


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
            cell = "".join(grid.cells(int(rows[row]))[column : column + 1])
            cause = f"{excerpt(cell)} is not a finite number" if cell else "the cell is empty"
            raise InputError(
                f"line {rows[row] + 1}, column {column + 1}: {cause};"
                f" every row of this matrix needs {width} numbers"
            )
        return matrix
