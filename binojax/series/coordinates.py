"""Where or when each spectrum was taken, and the line or grid that those places make."""

import dataclasses
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from binojax.errors import InputError
from binojax.model.spectrum import as_floats

SPECTRUM = "spectrum"
# A round sample fills 79% of its grid, and a diagonal line far less.
_LEAST_FILL = 0.5
# Positions that differ by less than this share of their range are one, rounded differently.
_SAME = 1e-6
_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]")


def name_and_unit(label: str) -> tuple[str, str]:
    return (found[1], found[2]) if (found := _UNIT.fullmatch(label)) else (label, "")


@dataclasses.dataclass(frozen=True, eq=False)
class Coordinates:
    """`values` has a number for each spectrum under labels such as "temperature (K)", and `origin`
    says where they came from."""

    values: dict[str, np.ndarray]
    origin: str

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls({SPECTRUM: np.arange(1.0, count + 1)}, "the order of the spectra")

    @classmethod
    def given(cls, values: Mapping[str, ArrayLike], count: int) -> Self:
        if not isinstance(values, Mapping) or not values:
            raise InputError('coordinates are names with numbers, as in {"time (s)": [0, 5, 10]}')
        numbers = {str(k): as_floats(one, f"the coordinate {k!r}") for k, one in values.items()}
        for label, one in numbers.items():
            if one.shape != (count,) or not np.isfinite(one).all():
                raise InputError(
                    f"the coordinate {label!r} needs one finite number for each of {count} spectra"
                )
        return cls(numbers, "the caller")

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    @cached_property
    def _ranks(self) -> dict[str, np.ndarray]:
        """Of each spectrum among the distinct values, for the coordinates that vary."""
        ranks = {}
        for label, values in self.values.items():
            distinct = np.unique(values)
            starts = distinct[1:][np.diff(distinct) > _SAME * np.ptp(distinct)]
            if len(starts) or len(values) == 1:
                ranks[label] = starts.searchsorted(values, "right")
        return ranks

    @cached_property
    def axes(self) -> dict[str, np.ndarray]:
        """The values along each side of the grid. Empty if the spectra do not lie on one."""
        cells = np.array(list(self._ranks.values())).T
        if not cells.size or len(np.unique(cells, axis=0)) < len(self):
            return {}
        if len(self) <= _LEAST_FILL * math.prod((cells.max(0) + 1).tolist()):
            return {}
        return {
            label: self.values[label][np.unique(ranks, return_index=True)[1]]
            for label, ranks in self._ranks.items()
        }

    @property
    def is_map(self) -> bool:
        return len(self.axes) > 1

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values())) if self.is_map else (len(self),)

    @property
    def leading(self) -> str:
        """The coordinate to follow and to plot against, where there is no map: a measured one."""
        labels = list(self._ranks or self.values)
        return next((one for one in labels if name_and_unit(one)[1]), labels[0])

    @cached_property
    def cells(self) -> np.ndarray:
        """Each spectrum's row of indices into the map, or its rank along the line."""
        if self.is_map:
            return np.array(list(self._ranks.values())).T
        return self.values[self.leading].argsort(stable=True).argsort()[:, None]

    def arranged(self, values: np.ndarray, absent: object = np.nan) -> np.ndarray:
        """`values`, one for each spectrum, on the map. A line keeps the order of its spectra."""
        if not self.is_map:
            return values
        grid = np.full((*self.shape, *values.shape[1:]), absent, values.dtype)
        grid[tuple(self.cells.T)] = values
        return grid

    def describe(self) -> str:
        ranges = [
            f"{label} from {values.min():.7g} to {values.max():.7g}"
            for label, values in self.values.items()
        ]
        return f"{', '.join(ranges)}; taken from {self.origin}"
