"""HDF5: a named dataset or group, or the data that the file marks for plotting."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from binojax.errors import InputError
from binojax.io.arrays import named_table
from binojax.io.columns import abridge
from binojax.io.formats.nexus import Fields, is_data, signal_table, texts
from binojax.io.names import role_of
from binojax.io.table import Table


def hdf5_tables(path: Path, dataset: str | None, columns: Mapping[str, str]) -> list[Table]:
    """`columns` are the names that the user gave each role, which may be paths in the file."""
    with h5py.File(path, "r") as file:
        names = [name for name in columns.values() if name.lower() != "none"]
        paths = tuple(name for name in names if "/" in name and is_data(file.get(name)))
        if dataset is None and paths and len(paths) == len(names):
            return [named_table((name, Fields(file, paths).load(name)) for name in paths)]
        places = _default_places(file) if dataset is None else [dataset]
        tables = [_table(file, place, paths, columns.get("x")) for place in places]
        if not tables or None in tables:
            cause = "found no spectrum" if dataset is None else f"{dataset!r} is not a spectrum"
            found = abridge([f"{node.name} {node.shape}" for node in filter(is_data, _nodes(file))])
            raise InputError(f"{cause}; the datasets for --dataset are: {found or 'none'}")
        return [table for table in tables if table]


def _nodes(file: h5py.File) -> list[Any]:
    nodes = [file]
    file.visititems(lambda _, node: nodes.append(node))
    return nodes


def _default_places(file: h5py.File) -> list[str]:
    marked = [g for g in _nodes(file) if isinstance(g, h5py.Group) and Fields(g).signal]
    node = file
    for _ in range(3):  # file, entry, subentry
        for name in texts(node, "default")[:1]:
            node = node.get(name, node) if isinstance(node, h5py.Group) else node
    if node in marked:
        return [node.name]
    # An unmarked array of more dimensions may be anything, such as a camera's frames.
    datasets = [d for d in filter(is_data, _nodes(file)) if sum(n > 1 for n in d.shape) < 3]
    nodes = [d.parent if d.ndim == 1 and not d.dtype.names else d for d in datasets]
    return list(dict.fromkeys(node.name for node in marked or nodes))


def _table(
    file: h5py.File, place: str, paths: tuple[str, ...], asked_axis: str | None
) -> Table | None:
    place = posixpath.normpath(posixpath.join("/", place))
    node = file.get(place)
    if is_data(node):
        parent, signal = posixpath.split(place)
        table = signal_table(Fields(file[parent], paths), signal, asked_axis)
    elif not isinstance(node, h5py.Group):
        return None
    elif (fields := Fields(node, paths)).signal:
        table = signal_table(fields, fields.signal, asked_axis)
    elif sizes := {name: vector.size for name, vector in fields.vectors.items()}:
        axes = [asked_axis, *texts(node, "axes")]
        axes += [name for name in sizes if role_of(posixpath.basename(name)) == "x"]
        length = next((sizes[name] for name in axes if name in sizes), max(sizes.values()))
        table = named_table((fields.label(n), fields.load(n)) for n in sizes if sizes[n] == length)
    else:
        return None
    return replace(table, name=place, notes=[f"HDF5 path {place!r}", *table.notes])
