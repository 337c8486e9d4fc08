"""Tell a file's format from its contents, and load only the library that format needs."""

import stat
from collections.abc import Mapping
from pathlib import Path

from binojax.errors import InputError
from binojax.io.columns import Column, abridge, match_names
from binojax.io.formats import gamma, npy, opus, spc, unread, wdf
from binojax.io.formats.agilent import agilent_tables
from binojax.io.formats.amptek import amptek_tables
from binojax.io.formats.bwtek import bwtek_tables
from binojax.io.formats.emsa import emsa_tables
from binojax.io.formats.gsas import gsas_tables
from binojax.io.formats.gse import gse_tables
from binojax.io.formats.jcamp import jcamp_tables
from binojax.io.formats.ortec import ortec_tables
from binojax.io.formats.powder import powder_tables
from binojax.io.formats.rigaku import ras_tables, rigaku_tables
from binojax.io.formats.spec import spec_tables
from binojax.io.formats.specs import specs_tables
from binojax.io.formats.tka import tka_tables
from binojax.io.formats.udf import udf_tables
from binojax.io.formats.uxd import uxd_tables
from binojax.io.formats.vamas import vamas_tables
from binojax.io.formats.xdi import xdi_tables
from binojax.io.formats.xrdml import xrdml_tables
from binojax.io.formats.xye import xye_tables
from binojax.io.table import Table, excerpt
from binojax.io.tabulate import grid_tables
from binojax.io.text import Text, read_lines

# Those that a file names come first, and then those told only by its numbers or its suffix.
_TEXT_READERS = (
    *(vamas_tables, jcamp_tables, emsa_tables, xrdml_tables, xdi_tables, specs_tables),
    *(bwtek_tables, ortec_tables, amptek_tables, gse_tables, spec_tables),
    *(uxd_tables, udf_tables, rigaku_tables, ras_tables, gsas_tables),
    *(agilent_tables, tka_tables, powder_tables, xye_tables),
)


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
        start = file.read(4096)
    unread.refuse_by_start(start)
    if start.startswith(b"\x89HDF") or path.suffix.lower() in (".h5", ".hdf5", ".nxs"):
        from binojax.io.formats.hdf5 import hdf5_tables

        return hdf5_tables(path, dataset, {r: c for r, c in asked.items() if isinstance(c, str)})
    tables = _binary_tables(path, start, decimal, asked.get("x"))
    if tables is None:
        unread.refuse_by_suffix(path, start)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        tables = _text_tables(Text(read_lines(path), suffix, separator, decimal))
    if not tables:
        raise InputError("found no rows of numbers; a spectrum is a column of y, or of x and y")
    if dataset is None:
        return [table for table in tables if not table.is_auxiliary] or tables
    found = match_names(dataset, [[table.name] for table in tables])
    if not found:
        names = abridge([excerpt(table.name) for table in tables if table.name])
        remedy = f"give one of {names}" if names else "leave it out for this format"
        raise InputError(f"--dataset {dataset!r} is not in this file; {remedy}")
    return [tables[index] for index in found]


def _binary_tables(
    path: Path, start: bytes, decimal: str | None, axis: Column | None
) -> list[Table] | None:
    """None for a file in none of the formats that a library reads."""
    suffix = path.suffix.lower()
    if start.startswith(npy.START) or suffix == ".npz":
        return [npy.numpy_table(path, axis)]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from binojax.io.formats.workbook import workbook_tables

        unread.refuse_by_suffix(path, start)
        return workbook_tables(path, decimal)
    if start.startswith(wdf.START):
        return wdf.wdf_tables(path)
    if start.startswith(opus.START):
        return opus.opus_tables(path)
    if spc.is_galactic(start, suffix):
        return spc.spc_tables(path)
    if kind := gamma.kind_of(start, suffix):
        return gamma.gamma_tables(path, kind)
    return None


def _text_tables(text: Text) -> list[Table]:
    for reader in _TEXT_READERS:
        if tables := reader(text):
            return tables
    unread.refuse_text(text)
    return grid_tables(text.grid())
