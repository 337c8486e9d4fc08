"""Arrays, mappings and data frames as tables."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.table import Table
from binojax.model.spectrum import as_floats


def array_table(source: Any) -> Table:
    if hasattr(source, "to_series") and hasattr(source, "dims"):  # xarray
        source = source.to_series()
    if hasattr(source, "to_frame") and not hasattr(source, "columns"):
        source = source.to_frame(source.name or "y")
    if hasattr(source, "iloc"):
        return _pandas_table(source)
    if isinstance(source, Mapping):
        return named_table(source.items())
    names = getattr(source, "columns", None) or getattr(getattr(source, "dtype", 0), "names", None)
    if names:
        return named_table((name, source[name]) for name in names)
    if isinstance(source, tuple) and source and all(np.ndim(item) == 1 for item in source):
        return named_table(("", column) for column in source)
    values = as_floats(source, "a source that is not a path, a mapping or a data frame")
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"an array of shape {values.shape} is not one or several columns")
    values = values.reshape(len(values), -1)
    # The points run along the longer axis.
    values = values.T if values.shape[1] > len(values) else values
    return Table(values, [""] * values.shape[1])


def named_table(items: Iterable[tuple[Any, Any]]) -> Table:
    """A table from names and columns. A single number stands for a constant column."""
    names, columns = [], []
    for name, column in items:
        names.append(name if isinstance(name, str) else "")
        columns.append(_numbers(column))
    shapes = {column.shape for column in columns} - {()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or shape == (0,):
        found = ", ".join(f"{n} {c.shape}".strip() for n, c in zip(names, columns, strict=True))
        raise InputError(f"the columns must be vectors of one length, not {found or 'nothing'}")
    return Table(np.column_stack(np.broadcast_arrays(*columns)), names)


def _pandas_table(frame: Any) -> Table:
    items = list(frame.items())
    index = frame.index
    # An unnamed index of whole numbers only counts rows, even after some were filtered out.
    if index.dtype.kind == "f" or (index.name and index.dtype.kind in "iu"):
        items.insert(0, (index.name or "x", index))
    return named_table(items)


def _numbers(column: Any) -> np.ndarray:
    """The column in float64, and infinite where it holds text or dates."""
    if np.ma.isMaskedArray(column) or np.asarray(column).dtype.kind not in "OSUTMm":
        return as_floats(column, "a column")
    cells = np.asarray(column)
    numbers = np.full(cells.shape, np.inf)
    if cells.dtype.kind not in "Mm":
        for index, cell in np.ndenumerate(cells):
            with suppress(TypeError, ValueError):
                numbers[index] = float(cell)
    return numbers
