"""HDF5 and NeXus: a named dataset or group, or the data that the file marks for plotting."""

import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from binojax.errors import InputError
from binojax.io.arrays import array_table, named_table
from binojax.io.columns import abridge
from binojax.io.grid import require_cells
from binojax.io.names import role_of, with_unit
from binojax.io.table import Table


def hdf5_tables(path: Path, dataset: str | None, columns: list[str]) -> list[Table]:
    """`columns` are the names the user gave, which may be paths to anywhere in the file."""
    with h5py.File(path, "r") as file:
        paths = {name: file[name] for name in columns if "/" in name and _is_data(file.get(name))}
        if dataset is None and paths and len(paths) == len(columns):
            table = named_table((name, _load(node)) for name, node in paths.items())
            return [table]
        nodes = _default_nodes(file) if dataset is None else [file.get(dataset)]
        tables = [_table(node, paths) for node in nodes if node is not None]
        if not tables or None in tables:
            cause = "found no spectrum" if dataset is None else f"{dataset!r} is not a spectrum"
            found = abridge([f"{node.name} {node.shape}" for node in _datasets(file)])
            raise InputError(f"{cause}; the datasets for --dataset are: {found or 'none'}")
        return [table for table in tables if table]


def _is_data(node: Any) -> bool:
    return (
        isinstance(node, h5py.Dataset)
        and (node.dtype.kind in "fiu" or node.dtype.names is not None)
        and len(_shape(node)) in (1, 2)
        and node.size > 1
    )


def _shape(node: h5py.Dataset) -> list[int]:
    return [length for length in node.shape or () if length != 1]


def _load(node: h5py.Dataset) -> np.ndarray:
    require_cells(node.size * len(node.dtype.names or "1"))
    return np.squeeze(node[()])


def _nodes(file: h5py.File) -> list[Any]:
    nodes = [file]
    file.visititems(lambda _, node: nodes.append(node))
    return nodes


def _datasets(file: h5py.File) -> list[h5py.Dataset]:
    return [node for node in _nodes(file) if _is_data(node)]


def _texts(node: Any, attribute: str) -> list[str]:
    values = np.ravel(node.attrs.get(attribute, []))
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


def _default_nodes(file: h5py.File) -> list[Any]:
    marked = [node for node in _nodes(file) if _signal(node) is not None]
    node = file
    for _ in range(3):  # file, entry, subentry
        for name in _texts(node, "default")[:1]:
            node = node.get(name, node) if isinstance(node, h5py.Group) else node
    if node in marked:
        return [node]
    nodes = [d.parent if d.ndim == 1 and not d.dtype.names else d for d in _datasets(file)]
    return marked or list(dict.fromkeys(nodes))


def _signal(group: Any) -> h5py.Dataset | None:
    if not isinstance(group, h5py.Group):
        return None
    named = [group.get(name) for name in _texts(group, "signal")]
    # Older NeXus files mark the dataset itself.
    named += [node for node in group.values() if _is_data(node) and _texts(node, "signal") == ["1"]]
    return next(filter(_is_data, named), None)


def _table(node: Any, paths: dict[str, h5py.Dataset]) -> Table | None:
    if not isinstance(node, h5py.Group) and not _is_data(node):
        return None
    group, signal = (node, _signal(node)) if isinstance(node, h5py.Group) else (node.parent, node)
    members = {name: member for name, member in group.items() if _is_data(member)}
    vectors = {
        name: member
        for name, member in (members | paths).items()
        if len(_shape(member)) == 1 and not member.dtype.names
    }
    stated = _texts(group, "axes") or (_texts(signal, "axes") if signal is not None else [])
    axes = [name for text in stated for name in text.replace(",", ":").split(":")][::-1]
    axes += [name for name in vectors if role_of(posixpath.basename(name)) == "x"] + list(paths)
    axes = [name for name in axes if name in vectors and vectors[name] != signal]

    if signal is None:
        if not vectors:
            return None
        length = vectors[axes[0]].size if axes else max(v.size for v in vectors.values())
        table = named_table(_column(n, v) for n, v in vectors.items() if v.size == length)
    else:
        table = _signal_table(signal, vectors, axes)
    return replace(table, name=node.name, notes=[f"HDF5 path {node.name!r}", *table.notes])


def _column(name: str, node: h5py.Dataset) -> tuple[str, np.ndarray]:
    return with_unit(name, "" if "/" in name else "".join(_texts(node, "units"))), _load(node)


def _signal_table(signal: h5py.Dataset, vectors: dict[str, h5py.Dataset], axes: list[str]) -> Table:
    values = _load(signal)
    sizes = {*values.shape, *(length + 1 for length in values.shape)}
    axis = next((name for name in axes if vectors[name].size in sizes), None)
    if values.dtype.names or (values.ndim == 2 and axis is None):
        return array_table(values)
    name, items, notes = posixpath.basename(signal.name), [], []
    if axis is not None:
        label, x = _column(axis, vectors[axis])
        if len(x) not in values.shape:
            x = x[:-1] + np.diff(x.astype(float)) / 2
            notes.append(f"{axis!r} holds the edges of bins; x is their centres")
        items.append((label, x))
    if values.ndim == 2:
        stack = values if values.shape[1] == len(x) else values.T
        items += [(f"{name} {index + 1}", row) for index, row in enumerate(stack)]
        return replace(named_table(items), roles={"x": 0}, notes=notes)
    roles = {"x": None if axis is None else 0, "y": len(items)}
    items.append((with_unit(name, "".join(_texts(signal, "units"))), values))
    for other, node in vectors.items():
        if other != axis and node != signal and node.size == len(values):
            if other == f"{name}_errors":
                roles["error"] = len(items)
            items.append(_column(other, node))
    return replace(named_table(items), roles=roles, notes=notes)
