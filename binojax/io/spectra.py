"""Read spectra from files, arrays and data frames."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack, get_args

import numpy as np

from binojax.errors import InputError
from binojax.io.arrays import array_table
from binojax.io.clipping import Clip
from binojax.io.columns import Column, Layout, abridge, find_layouts, match_names
from binojax.io.conversion import Transmittance, Treatment, to_spectrum
from binojax.io.files import file_tables
from binojax.io.names import role_of
from binojax.io.sweeps import doubt_about_axis
from binojax.io.table import Table, excerpt, naming
from binojax.model.spectrum import Range, Spectrum, ordered_bounds
from binojax.series.series import require_count

_ROLES = ("x", "y", "error", "incident", "absorbed", "transmitted")


class ReadOptions(TypedDict, total=False):
    """The keywords that `read` and `read_all` share."""

    x: Column | None
    y: Column | None
    error: Column | None
    incident: Column | None
    absorbed: Column | None
    transmitted: Column | None
    dataset: str | None
    window: Range | None
    exclude: Range | Sequence[Range] | None
    clip: Clip
    transmittance: Transmittance
    dips: bool
    log_ratio: bool | None
    skip_bad_rows: bool
    separator: str | None
    decimal: str | None


def read(
    source: Any, *, spectrum: Column | None = None, **options: Unpack[ReadOptions]
) -> Spectrum:
    """Read one spectrum from a path, an array, several arrays, a mapping or a data frame.

    The result's `notes` say which columns were taken as what, and which rows were left out.

    Keywords:
        x, y, error, incident, absorbed, transmitted: columns, by name or 1-based number.
            `x="none"` takes the row index, and `error="none"` ignores a column of errors.
        spectrum: which of several spectra, by name or 1-based number.
        dataset: an HDF5 dataset or group, a worksheet, or a block of an OPUS file.
        window, exclude: the range `(lo, hi)` of x to keep, and a list of ranges to leave out.
        clip: an instrument's limits `(lo, hi)`, or its upper limit. True (the default) finds
            them, and False takes every value as measured.
        transmittance: "fraction" or "percent" turns y into absorbance, and "keep" never does.
            "auto" (the default) goes by the column's name.
        dips: True if dips will be fitted, so that "auto" keeps a transmittance as it is.
        log_ratio: whether incident and transmitted give ln(i0/itrans) or the absorbed fraction.
        skip_bad_rows: leave out, with a note, the rows that would be refused.
        separator, decimal: for delimited text that is ambiguous.
    """
    treatment = _treatment(options)
    with naming(_path_of(source)):
        layouts = _layouts(source, options)
        index = _pick(layouts, spectrum, treatment.window)
        return _build(source, layouts, index, treatment, spectrum is not None)


def read_all(source: Any, **options: Unpack[ReadOptions]) -> list[Spectrum]:
    """Every spectrum of `source`, in the file's order. Takes the keywords of `read`."""
    treatment = _treatment(options)
    with naming(_path_of(source)):
        layouts = _layouts(source, options)
        return [_build(source, layouts, i, treatment, True) for i in range(len(layouts))]


class Entry(NamedTuple):
    """One of a source's spectra, what tells it from the others, and where a cube's axes put it."""

    spectrum: Spectrum | InputError
    name: str = ""
    place: Mapping[str, float] = {}


def read_each(source: Any, **options: Unpack[ReadOptions]) -> list[Entry]:
    """As `read_all`, but a spectrum that is refused gives its error, and the rest are read."""
    treatment, path, entries = _treatment(options), _path_of(source), []
    with naming(path):
        layouts = _layouts(source, options)
        require_count(len(layouts))
        table = layouts[0].table
        # A stack with no x would lose its first spectrum to the axis.
        is_bare = table.axes is None and not (table.is_part or any(table.names) or options.get("x"))
        if is_bare and len(layouts) > 1 and (doubt := doubt_about_axis(table)):
            raise InputError(doubt)
    for index, layout in enumerate(layouts):
        try:
            with naming(path):
                spectrum: Any = _build(source, layouts, index, treatment, True)
        except InputError as error:
            spectrum = InputError(str(error))  # without the frames, which hold the whole table
        name = _own_name(layout, layouts) if len(layouts) > 1 else ""
        entries.append(Entry(spectrum, name, layout.place))
    return entries


def _path_of(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def _treatment(options: ReadOptions) -> Treatment:
    for key in options.keys() - ReadOptions.__annotations__.keys():
        known = ", ".join(ReadOptions.__annotations__)
        raise TypeError(f"unexpected keyword argument {key!r}; the keywords are {known}")
    transmittance = options.get("transmittance", "auto")
    if transmittance not in get_args(Transmittance):
        choices = ", ".join(get_args(Transmittance))
        raise InputError(f"transmittance is one of {choices}, not {transmittance!r}")
    excluded: Any = options.get("exclude")
    excluded = [] if excluded is None else list(excluded)
    return Treatment(
        options.get("window"),
        [excluded] if excluded and np.ndim(excluded[0]) == 0 else excluded,
        options.get("clip", True),
        "keep" if transmittance == "auto" and options.get("dips") else transmittance,
        options.get("log_ratio"),
        options.get("skip_bad_rows", False),
    )


def _layouts(source: Any, options: ReadOptions) -> list[Layout]:
    keywords: Mapping[str, Any] = options
    asked = {role: keywords[role] for role in _ROLES if keywords.get(role) is not None}
    if path := _path_of(source):
        tables = file_tables(
            Path(path), asked, *(keywords.get(key) for key in ("dataset", "separator", "decimal"))
        )
    else:
        tables = [array_table(source, asked.get("x"))]
    layouts: list[Layout] = []
    refusals = []
    for table in tables:
        # A sheet of settings beside the data need not have the columns asked for.
        try:
            layouts += find_layouts(table, asked)
        except InputError as refusal:
            refusals.append(refusal)
    if not layouts:
        raise refusals[0]
    return layouts


def _names(layout: Layout, layouts: list[Layout]) -> list[str]:
    """What picks a spectrum; the first name is the one shown."""
    table = layout.table
    if layouts[0].table is layouts[-1].table or not table.name:
        return [layout.name, table.name]
    return [f"{table.name}: {layout.name}", table.name, layout.name]


def _own_name(layout: Layout, layouts: list[Layout]) -> str:
    return "".join(filter(str.isprintable, _names(layout, layouts)[0]))


def _listing(layouts: list[Layout]) -> str:
    return abridge([f"{i + 1} {excerpt(_names(one, layouts)[0])}" for i, one in enumerate(layouts)])


def _pick(layouts: list[Layout], wanted: Column | None, window: Range | None) -> int:
    if wanted is not None:
        found = match_names(wanted, [_names(layout, layouts) for layout in layouts])
        if len(found) != 1:
            cause = "fits several spectra" if found else "is not a spectrum of this file"
            raise InputError(f"--spectrum {wanted!r} {cause}; give one of {_listing(layouts)}")
        return found[0]
    everything = list(range(len(layouts)))
    found = [i for i in everything if _reaches(layouts[i], window)] or everything
    tables: list[Table] = [layouts[i].table for i in found]
    if tables[0] is not tables[-1] and not all(table.is_part for table in tables):
        raise InputError(
            f"there are {len(layouts)} spectra, in separate tables;"
            f" pick one with --spectrum: {_listing(layouts)}"
        )
    return max(found, key=lambda index: _prominence(layouts[index]))


def _prominence(layout: Layout) -> tuple[bool, bool]:
    """A name tells the signal in "dark, absorbance", and the order in "X, Y, wave, counts"."""
    is_named = role_of(layout.table.names[layout.signal]) in ("y", "transmittance")
    return is_named, layout.signal > layout.columns.get("x", -1)


def _reaches(layout: Layout, window: Range | None) -> bool:
    if window is None or "x" not in layout.columns:
        return True
    lo, hi = ordered_bounds(window)
    x = layout.table.values[:, layout.columns["x"]]
    return bool(((lo <= x) & (x <= hi)).any())


def _build(
    source: Any, layouts: list[Layout], index: int, treatment: Treatment, picked: bool
) -> Spectrum:
    layout, name = layouts[index], Path(_path_of(source)).name
    if len(layouts) == 1:
        return to_spectrum(layout, treatment, name, [])
    own = _own_name(layout, layouts)
    others = "" if picked else f"; --spectrum picks among {_listing(layouts)}"
    notes = [f"this is spectrum {index + 1} of {len(layouts)}, {excerpt(own)}{others}"]
    with naming(f"spectrum {index + 1} {excerpt(own)}"):
        return to_spectrum(layout, treatment, f"{name}: {own}" if name else own, notes)
