"""Read a series: every spectrum of a source or of several, with its coordinates."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from binojax.errors import InputError
from binojax.io.columns import Column
from binojax.io.names import role_of
from binojax.io.spectra import Entry, ReadOptions, read, read_each
from binojax.model.spectrum import Spectrum
from binojax.series.coordinates import Coordinates
from binojax.series.numbers import numbers_in
from binojax.series.series import Series, require_count


class _Part(NamedTuple):
    """One source, with its path if it is a file."""

    name: str
    entries: list[Entry]


def read_series(
    source: Any,
    *,
    coordinates: Mapping[str, ArrayLike] | None = None,
    spectrum: Column | None = None,
    **options: Unpack[ReadOptions],
) -> Series:
    """Every spectrum of a file, an array, an `xarray.DataArray`, or a list of files or spectra.

    A spectrum that cannot be read stays in the series as its error. Takes the keywords of `read`,
    of which `spectrum` picks one from each file of a list.

    Args:
        coordinates: a number for each spectrum, as in {"time (s)": [0, 5, 10]}. By default they
            come from the source's axes, or from the numbers that vary in the names of its spectra
            or of the files.
    """
    if hasattr(source, "__next__"):  # such as Path.glob gives
        source = list(source)
    if isinstance(source, Spectrum):
        raise InputError("a series is several spectra; for one, use binojax.fit")
    is_list = isinstance(source, list | tuple) and all(map(_is_member, source))
    if is_list and not source:
        raise InputError("the list of spectra is empty")
    require_count(len(source) if is_list else 1)
    parts, count = [], 0
    for one in source if is_list else [source]:
        parts.append(_part(one, spectrum, options))
        require_count(count := count + len(parts[-1].entries))

    spectra = tuple(entry.spectrum for part in parts for entry in part.entries)
    if isinstance(spectra[0], InputError) and not any(isinstance(s, Spectrum) for s in spectra):
        raise spectra[0]
    names = [
        ": ".join(filter(None, [part.name * (len(parts) > 1 or not entry.name), entry.name]))
        for part in parts
        for entry in part.entries
    ]
    return Series(
        spectra,
        tuple(name or f"spectrum {number}" for number, name in enumerate(names, 1)),
        _coordinates(parts) if coordinates is None else Coordinates.given(coordinates, count),
        Path(parts[0].name).name if len(parts) == 1 else "",
    )


def _is_member(one: Any) -> bool:
    return isinstance(one, str | os.PathLike | Spectrum)


def _part(source: Any, pick: Column | None, options: ReadOptions) -> _Part:
    if isinstance(source, Spectrum):
        if pick is not None or options.keys() - {"dips"}:
            raise InputError("the keywords of read do not apply to spectra that are read already")
        return _Part("", [Entry(source, source.name)])
    name = os.fspath(source) if _is_member(source) else ""
    try:
        if pick is not None:
            return _Part(name, [Entry(read(source, spectrum=pick, **options))])
        return _Part(name, read_each(source, **options))
    except InputError as error:
        return _Part(name, [Entry(error)])


def _within(entries: Sequence[Entry]) -> tuple[dict[str, np.ndarray], str]:
    labels = entries[0].place.keys()
    if labels and all(one.place.keys() == labels for one in entries):
        return {key: np.array([one.place[key] for one in entries]) for key in labels}, "the axes"
    found = numbers_in([one.name for one in entries])
    # Reading makes up names such as "column 2" or "counts 1", which only count the spectra.
    found = {key: one for key, one in found.items() if not _only_counts(key, one)}
    return found, "the names of the spectra"


def _only_counts(label: str, values: np.ndarray) -> bool:
    is_made_up = label in ("column", "number", "data") or role_of(label) == "y"
    return is_made_up and values[0] in (1, 2) and bool((np.diff(values) == 1).all())


def _between(names: list[str]) -> dict[str, np.ndarray]:
    """A folder's name counts only where the files' own names tell nothing."""
    return numbers_in([Path(name).name for name in names]) or numbers_in(names)


def _coordinates(parts: list[_Part]) -> Coordinates:
    sizes = [len(part.entries) for part in parts]
    outer = _between([part.name for part in parts])
    values = {label: np.repeat(one, sizes) for label, one in outer.items()}
    origins = ["the names of the files"] * bool(values)
    inner, origin = _within([entry for part in parts for entry in part.entries])
    if inner:
        values |= {f"{key} 2" if key in values else key: one for key, one in inner.items()}
        origins.append(origin)
    if not values:
        return Coordinates.numbered(sum(sizes))
    return Coordinates(values, " and ".join(origins))
