"""NeXus's NXdata: the signal that a group marks, with its axes, its errors and its scaling."""

import posixpath
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from binojax.errors import InputError
from binojax.io.arrays import array_table, named_table
from binojax.io.cubes import Side, as_rows, places_in, spectral_dimension
from binojax.io.grid import require_cells
from binojax.io.names import error_subject, is_coordinate, role_of, with_unit
from binojax.io.table import Table, spectra_table

_PLACING = ("transformation_type", "vector", "depends_on", "offset_units")


def is_data(node: Any) -> bool:
    return (
        isinstance(node, h5py.Dataset)
        and (node.dtype.kind in "fiu" or node.dtype.names is not None)
        and (node.size or 0) > 1
    )


def texts(node: Any, attribute: str) -> list[str]:
    values = np.ravel(node.attrs.get(attribute, []))
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


@dataclass(frozen=True)
class Fields:
    """The datasets of a group by their names there, since a linked one has another parent.

    `paths` are datasets elsewhere in the file, which the user named.
    """

    group: h5py.Group
    paths: tuple[str, ...] = ()

    @cached_property
    def data(self) -> dict[str, h5py.Dataset]:
        members = {name: node for name, node in self.group.items() if is_data(node)}
        return members | {path: self.group.file[path] for path in self.paths}

    @cached_property
    def vectors(self) -> dict[str, h5py.Dataset]:
        return {n: d for n, d in self.data.items() if max(d.shape) == d.size and not d.dtype.names}

    @cached_property
    def scalars(self) -> dict[str, h5py.Dataset]:
        datasets = {n: d for n, d in self.group.items() if isinstance(d, h5py.Dataset)}
        return {n: d for n, d in datasets.items() if d.size == 1 and d.dtype.kind in "fiu"}

    @cached_property
    def signal(self) -> str | None:
        named = texts(self.group, "signal")
        # Older files mark the dataset itself, and some mark nothing.
        named += [name for name, node in self.data.items() if texts(node, "signal") == ["1"]]
        named += ["data"] if texts(self.group, "NX_class") == ["NXdata"] else []
        return next((name for name in named if name in self.data), None)

    def label(self, name: str) -> str:
        return with_unit(name, "" if "/" in name else "".join(texts(self._node(name), "units")))

    def side(self, name: str) -> Side:
        return Side(name, "".join(texts(self.data[name], "units")), self.load(name))

    def load(self, name: str) -> np.ndarray:
        """(stored + offset) * scaling_factor, without the dimensions of length 1."""
        node = self._node(name)
        require_cells(node.size * len(node.dtype.names or "1"))
        if node.dtype.names:
            return np.squeeze(node[()])
        offset, factor = self._correction(name, "offset"), self._correction(name, "scaling_factor")
        values = np.squeeze(node[()]).astype(float) + (0 if offset is None else offset)
        return values if factor is None else values * factor

    def errors_of(self, name: str) -> str | None:
        node, subject = self.data[name], error_subject(name)
        found = [f"{name}_errors", *texts(node, "uncertainties")]
        found += texts(self.group, f"{name}_uncertainty")
        for stated in found if name == self.signal else ():
            if stated in self.data and self.data[stated].size != node.size:
                raise InputError(
                    f"{stated!r} has {self.data[stated].size} errors for the {node.size} values"
                    f" of {name!r}; correct the file"
                )
        found += [other for other, about in self._spreads.items() if about == subject]
        if self.signal in (None, name) and name not in self._spreads:
            found += [other for other, about in self._spreads.items() if not about]
        sizes = {other: self.data[other].size for other in found if other in self.data}
        fitting = [other for other in sizes if other != name and sizes[other] == node.size]
        # NXdata asks for an error for each value, but one for all can mean nothing else.
        found += ["errors"] if name == self.signal else []
        return next(iter(fitting + [other for other in found if other in self.scalars]), None)

    def load_errors(self, errors: str, name: str) -> np.ndarray:
        """Errors are in the stored units of their field, unless they have their own scaling."""
        values, shape = self.load(errors), [n for n in self.data[name].shape if n != 1]
        values = values.reshape(shape) if values.ndim else np.full(shape, values)
        factor = self._correction(name, "scaling_factor")
        is_scaled = factor is None or self._correction(errors, "scaling_factor") is not None
        return values if is_scaled else values * np.abs(factor)

    @cached_property
    def _spreads(self) -> dict[str, str]:
        return {name: error_subject(name) for name in self.data if role_of(name) == "error"}

    def _node(self, name: str) -> h5py.Dataset:
        return self.data[name] if name in self.data else self.scalars[name]

    def _correction(self, name: str, kind: str) -> Any:
        """The field's own offset or scaling_factor, or the older one that is the signal's."""
        node = self._node(name)
        field = (self.group.file if name in self.paths else self.group).get(f"{name}_{kind}")
        if field is None and name == self.signal:
            field = self.group.get(kind)
        # NXdata defines these as fields, but writers also attach them to the field or the group.
        holders = [(node, kind), (self.group, f"{name}_{kind}")]
        holders += [(self.group, kind)] if name == self.signal else []
        for holder, key in holders:
            if field is None and key in holder.attrs and not _is_origin(holder, key):
                field = np.asarray(holder.attrs[key])
        if not isinstance(field, h5py.Dataset | np.ndarray):
            return None
        if field.dtype.kind not in "fiu" or not (field.size == 1 or field.shape == node.shape):
            raise InputError(
                f"the {kind} of {name!r} is neither one number nor one for each value; correct it"
            )
        return np.squeeze(field[()]).astype(float)


def _is_origin(node: Any, key: str) -> bool:
    """Whether the attribute is NeXus's other "offset": a place in space, or a date."""
    if key != "offset":
        return False
    is_date = any(re.match(r"\d{4}-\d\d", text) for text in texts(node, key))
    return is_date or np.size(node.attrs[key]) == 3 or any(mark in node.attrs for mark in _PLACING)


def signal_table(fields: Fields, signal: str, asked_axis: str | None) -> Table:
    """One spectrum with the vectors beside it, or all those of a stack or a map."""
    values, axes = fields.load(signal), _dimension_axes(fields, signal, asked_axis)
    if values.dtype.names or (values.ndim == 2 and not any(axes) and signal != fields.signal):
        return array_table(values)
    grids = _full_axes(fields, signal)
    sides = [fields.side(name) if name else Side() for name in axes]
    along = spectral_dimension(sides, values.shape, asked_axis)
    axis, points, notes = axes[along], values.shape[along], []
    label, x = (fields.label(axis), fields.load(axis)) if axis else ("row", np.arange(points))
    if len(x) > points:
        x = x[:-1] + np.diff(x) / 2
        notes.append(f"{axis!r} holds the edges of bins; x is their centres")
    if values.ndim == 1:
        beside = [
            n for n, v in fields.vectors.items() if n not in (axis, signal) and v.size == points
        ]
        table = _vector_table(fields, [(label, x)] if axis else [], [signal, *beside])
        return replace(table, notes=notes)

    def rows(array: np.ndarray) -> np.ndarray:
        return as_rows(array, along)

    titles = [f"{signal} {index + 1}" for index in range(values.size // points)]
    name = fields.label(signal)
    table = spectra_table(x, rows(values), label, name, titles, notes=notes, errors={})
    table = replace(table, places=places_in(sides, values.shape, along))
    own = next((grid for grid in grids if not is_coordinate(grid)), None)
    if own and not axis:
        table = _with_own_axes(table, fields.label(own), rows(fields.load(own)))
    if (errors := fields.errors_of(signal)) is None:
        return table
    first = len(table.names)
    return replace(
        table,
        values=np.column_stack([table.values, rows(fields.load_errors(errors, signal)).T]),
        names=[*table.names, *[errors] * len(titles)],
        titles=[*table.titles, *[""] * len(titles)],
        errors={column: first + index for index, column in enumerate(table.signals)},
    )


def _with_own_axes(table: Table, label: str, x: np.ndarray) -> Table:
    """As pairs of columns, for spectra that each have a row of `x`."""
    pairs = np.stack([x.T, table.values[:, 1:]], axis=-1).reshape(x.shape[1], -1)
    return replace(
        table,
        values=pairs,
        names=[label, table.names[1]] * len(x),
        titles=[title for own in table.titles[1:] for title in ("", own)],
        axes=range(0, 2 * len(x), 2),
        signals=range(1, 2 * len(x), 2),
    )


def _listed_axes(fields: Fields, signal: str) -> list[str]:
    group, node = fields.group, fields.data[signal]
    stated = texts(group, "axes") or texts(node, "axes") or texts(group, f"{signal}_axes")
    return [name.strip("[] ") for text in stated for name in text.replace(",", ":").split(":")]


def _full_axes(fields: Fields, signal: str) -> list[str]:
    """The listed axes that give a position for each value of a stack, fastest first."""
    listed = reversed(_listed_axes(fields, signal))
    grids = [name for name in listed if name in fields.data and name not in fields.vectors]
    return [name for name in grids if fields.data[name].shape == fields.data[signal].shape]


def _vector_table(fields: Fields, axis: list[tuple[str, np.ndarray]], names: list[str]) -> Table:
    """The axis, if there is one, and then the vectors, of which the first is the signal."""
    columns = {name: fields.load(name) for name in names}
    errors = {}
    for index, name in enumerate(names):
        if (own := fields.errors_of(name)) is not None and (own in names or own in fields.scalars):
            columns[own] = fields.load_errors(own, name)
            errors[len(axis) + index] = len(axis) + list(columns).index(own)
    table = named_table([*axis, *((fields.label(name), columns[name]) for name in columns)])
    return replace(table, axes=range(len(axis)), signals=[len(axis)], errors=errors)


def _dimension_axes(fields: Fields, signal: str, asked: str | None) -> list[str]:
    """The name of the axis of each dimension that is longer than 1; "" where there is none."""
    group, node = fields.group, fields.data[signal]
    vectors = {name: vector for name, vector in fields.vectors.items() if name != signal}
    listed = _listed_axes(fields, signal)
    # Older files number an axis's dimension from the fastest, though some do from the slowest.
    numbered = {n: int(t) for n, v in vectors.items() for t in texts(v, "axis") if t.isdecimal()}
    primary = [name for name in numbered if texts(vectors[name], "primary") == ["1"]]
    spectral = [name for name in vectors if role_of(posixpath.basename(name)) == "x"]
    axes = [""] * node.ndim
    for name in dict.fromkeys([asked, *listed, *primary, *numbered, *spectral]):
        if name is None or name not in vectors:
            continue
        places = [int(text) for text in texts(group, f"{name}_indices") if text.isdecimal()]
        places += [listed.index(name)] if name in listed and len(listed) == node.ndim else []
        places += [node.ndim - numbered[name], numbered[name] - 1] if name in numbered else []
        # Where the file does not say, the lengths do. The edges of bins are one more.
        excess = {d: vectors[name].size - length for d, length in enumerate(node.shape)}
        places += sorted(reversed(excess), key=lambda d: excess[d] != 0)
        place = next((d for d in places if excess.get(d) in (0, 1)), None)
        if place is None and name in listed and signal == fields.signal and asked is None:
            raise InputError(
                f"the axis {name!r} has {vectors[name].size} values, but {signal!r} has the shape"
                f" {node.shape}; correct the file, or name another axis with --x"
            )
        if place is not None and not axes[place]:
            axes[place] = name
    return [axis for axis, length in zip(axes, node.shape, strict=True) if length != 1]
