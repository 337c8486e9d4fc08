"""Tell a file's format from its contents, and load only the library that format needs."""

import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from binojax.errors import InputError
from binojax.io.arrays import array_table
from binojax.io.columns import Column, abridge, match_names
from binojax.io.delimited import read_lines, text_grid
from binojax.io.jcamp import jcamp_tables
from binojax.io.table import Table, excerpt, grid_tables
from binojax.io.vamas import vamas_tables


def file_tables(
    path: Path,
    asked: Mapping[str, Column],
    dataset: str | None,
    separator: str | None,
    decimal: str | None,
) -> list[Table]:
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("this is a folder or a pipe; give the path of a file")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\x89HDF") or path.suffix.lower() in (".h5", ".hdf5", ".nxs"):
        from binojax.io.hdf5 import hdf5_tables

        return hdf5_tables(path, dataset, [c for c in asked.values() if isinstance(c, str)])
    if start.startswith(b"\x93NUMPY") or path.suffix.lower() == ".npz":
        tables = [_numpy_table(path)]
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from binojax.io.workbook import workbook_tables

        tables = workbook_tables(path, decimal)
    else:
        tables = _text_tables(read_lines(path), separator, decimal)
    if not tables:
        raise InputError("found no rows of numbers; a spectrum is a column of y, or of x and y")
    if dataset is None:
        return tables
    found = match_names(dataset, [[table.name] for table in tables])
    if not found:
        names = abridge([excerpt(table.name) for table in tables if table.name])
        remedy = f"give one of {names}" if names else "leave it out for this format"
        raise InputError(f"--dataset {dataset!r} is not in this file; {remedy}")
    return [tables[index] for index in found]


def _text_tables(lines: list[str], separator: str | None, decimal: str | None) -> list[Table]:
    first = " ".join(next((line for line in lines if line.strip()), "").upper().split())
    if "SURFACE CHEMICAL ANALYSIS STANDARD" in first:
        return vamas_tables(lines)
    if first.startswith(("##", "$$")) and (tables := jcamp_tables(lines)):
        return tables
    return grid_tables(text_grid(lines, separator, decimal))


def _numpy_table(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            source = loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            "this is not a whole NumPy file of plain numbers; save it again"
        ) from error
    return array_table(source)
