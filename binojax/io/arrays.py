"""Arrays, mappings and data frames as tables."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.cubes import Side, cube_table, sides_by_length
from binojax.io.names import with_unit
from binojax.io.table import Table
from binojax.model.spectrum import as_floats


def array_table(source: Any, axis: Any = None) -> Table:
    """`axis` names the dimension along which the spectra of a cube run."""
    if hasattr(source, "to_series") and hasattr(source, "dims"):  # xarray
        if source.ndim > 1:
            return _xarray_table(source, axis)
        source = source.to_series()
    if hasattr(source, "to_frame") and not hasattr(source, "columns"):
        source = source.to_frame(source.name or "y")
    if hasattr(source, "iloc"):
        return _pandas_table(source)
    if isinstance(source, Mapping):
        return _mapping_table(source, axis)
    names = getattr(source, "columns", None) or getattr(getattr(source, "dtype", 0), "names", None)
    if names:
        return named_table((name, source[name]) for name in names)
    if isinstance(source, tuple) and source and all(np.ndim(item) == 1 for item in source):
        return named_table(("", column) for column in source)
    values = as_floats(source, "a source that is not a path, a mapping or a data frame")
    if values.ndim > 2:
        return cube_table(values, [Side()] * values.ndim, "y", None)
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


def _mapping_table(source: Mapping[Any, Any], axis: Any) -> Table:
    """Columns, or one cube with its axes."""
    arrays = {str(name): _numbers(one) for name, one in source.items()}
    cubes = [name for name, one in arrays.items() if sum(size > 1 for size in one.shape) > 1]
    if len(cubes) != 1:
        return named_table(source.items())
    cube = arrays[cubes[0]]
    vectors = {name: one for name, one in arrays.items() if one.ndim == 1}
    return cube_table(cube, sides_by_length(cube.shape, vectors), cubes[0], axis)


def _xarray_table(array: Any, axis: Any) -> Table:
    sides, titles = [], []
    for dimension in array.dims:
        along = [one for one in array.coords.values() if one.dims == (dimension,)]
        along.sort(key=lambda one: (one.dtype.kind not in "fiuMm", one.name != dimension))
        if along and along[0].dtype.kind in "fiuMm":
            sides.append(_side(along[0]))
        else:
            sides.append(Side(str(dimension)))
            titles += [str(name) for one in along[:1] for name in one.values]
    signal = with_unit(str(array.name or "y"), str(array.attrs.get("units", "")))
    table = cube_table(as_floats(array.values, "the array"), sides, signal, axis)
    is_titled = array.ndim == 2 and len(titles) == len(table.signals) > 1
    return replace(table, titles=["", *titles]) if is_titled else table


def _side(coordinate: Any) -> Side:
    values, unit = coordinate.values, str(coordinate.attrs.get("units", ""))
    if values.dtype.kind in "Mm":
        since = values - values.min() if values.dtype.kind == "M" else values
        values, unit = since / np.timedelta64(1, "s"), "s"
    return Side(str(coordinate.name), unit, values.astype(float))


def _pandas_table(frame: Any) -> Table:
    items = list(frame.items())
    index = frame.index
    # An unnamed index of whole numbers only counts rows, even after some were filtered out.
    if index.dtype.kind == "f" or (index.name and index.dtype.kind in "iu"):
        items.insert(0, (index.name or "x", index))
    table = named_table(items)
    if frame.columns.dtype.kind in "fiu" and list(frame.columns) != list(range(frame.shape[1])):
        # Numbers that head the columns are where the spectra were taken.
        numbers = [f"{frame.columns.name or 'number'}={one}" for one in frame.columns]
        return replace(table, titles=[""] * (len(items) - len(numbers)) + numbers)
    return table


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
