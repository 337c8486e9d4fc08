"""Arrays of two or more dimensions, of which one runs along the spectra and the rest place them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import require_cells
from binojax.io.names import bare_name, is_coordinate, role_of, with_unit
from binojax.io.table import Table, spectra_table

FEWEST_POINTS = 10
# NeXus's usual names for the axes of spectra, and for the axes along which they are stacked.
_SPECTRAL = re.compile(r"q|tof|time of flight|d ?spacing|energy transfer")
_STACKING = re.compile(
    r"(.* )?(angle|omega|phi|chi|detector|run|sample|number|index|temp(erature)?|scan|frame)"
)


class Side(NamedTuple):
    """One dimension. Without `values` its places are counted from 0."""

    name: str = ""
    unit: str = ""
    values: np.ndarray | None = None


def spectral_dimension(sides: Sequence[Side], shape: tuple[int, ...], asked: str | None) -> int:
    """That of the axis which is most like a spectrum's; of several alike, the fastest."""
    names = [side.name.rpartition("/")[2] for side in sides]
    stage = [name for name in names if is_coordinate(name) and not _is_stacking(name)]

    def likeness(name: str, unit: str) -> int:
        if not name:
            return 1
        if name in stage:
            # A lone x is the spectrum's, and one beside a y is the stage's.
            return 3 * (name.lower() == "x" and len(stage) == 1)
        if _is_stacking(name):
            return 2 * name.lower().endswith("angle")
        is_named = role_of(name) == "x" or bool(_SPECTRAL.fullmatch(bare_name(name)))
        return 3 + (is_named or unit.lower() in ("ev", "kev", "1/cm", "cm-1"))

    return max(
        range(len(sides)),
        key=lambda d: (
            *(sides[d].name == asked, shape[d] >= FEWEST_POINTS),
            *(likeness(names[d], sides[d].unit), d),
        ),
    )


def _is_stacking(name: str) -> bool:
    return bool(_STACKING.fullmatch(bare_name(name)))


def as_rows(cube: np.ndarray, along: int) -> np.ndarray:
    return np.moveaxis(cube, along, -1).reshape(-1, cube.shape[along])


def places_in(sides: Sequence[Side], shape: tuple[int, ...], along: int) -> dict[str, np.ndarray]:
    """Those of each of `as_rows`. A plain stack with no axis has none."""
    others = [d for d in range(len(shape)) if d != along]
    if len(others) == 1 and sides[others[0]].values is None:
        return {}
    unnamed = ("row", "column") if len(others) == 2 else [f"axis {d + 1}" for d in others]
    indices = np.indices([shape[d] for d in others]).reshape(len(others), -1)
    places = {}
    for d, index, usual in zip(others, indices, unnamed, strict=True):
        name, unit, values = sides[d]
        if values is not None and len(values) > shape[d]:  # the edges of bins
            values = values[:-1] + np.diff(values) / 2
        is_placed = values is not None and np.isfinite(values).all()
        label = with_unit(name.rpartition("/")[2] or usual, unit * bool(is_placed))
        places[label] = (values[index] if is_placed else index).astype(float)  # type: ignore[index]
    return places


def cube_table(
    cube: np.ndarray, sides: Sequence[Side], signal: str, asked: str | None, **fields: Any
) -> Table:
    require_cells(cube.size)
    along = spectral_dimension(sides, cube.shape, asked)
    name, unit, x = sides[along]
    if not cube.size or (x is None and cube.shape[along] < FEWEST_POINTS):
        raise InputError(f"an array of shape {cube.shape} has no axis as long as a spectrum")
    label = with_unit(name, unit) or "row"
    x = np.arange(cube.shape[along]) if x is None else x
    places = places_in(sides, cube.shape, along)
    return spectra_table(x, as_rows(cube, along), label, signal, places=places, **fields)


def sides_by_length(shape: tuple[int, ...], vectors: dict[str, np.ndarray]) -> list[Side]:
    """Where nothing says which vector belongs to which dimension, only a lone match does."""
    sides = []
    for length in shape:
        names = [name for name, one in vectors.items() if len(one) == length]
        is_plain = len(names) == shape.count(length) == 1
        sides.append(Side(names[0], "", vectors[names[0]]) if is_plain else Side())
    return sides
