"""Which parameters are each spectrum's own, and where they lie among a `Forward`'s coordinates."""

import dataclasses
from collections.abc import Iterable

import jax
import numpy as np

from binojax.errors import InputError
from binojax.model.forward import Block, Forward


def _label(block: Block, name: str) -> str:
    """As a result names it."""
    return name if block.name == "peak" else f"{block.name}.{name}"


def single_names(forward: Forward) -> list[str]:
    return [_label(block, name) for block in forward.single_blocks for name in block.names]


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Sharing:
    """Of the `singles` that exist once in a spectrum, and the `columns` of a peak's row, the own
    ones. If a peak `has_height`, that is its first column."""

    singles: int
    columns: int
    own_singles: tuple[int, ...]
    own_columns: tuple[int, ...]
    has_height: bool

    @classmethod
    def of(cls, forward: Forward, shared: Iterable[str]) -> "Sharing":
        singles, columns = single_names(forward), forward.peak.names
        names = {forward.peak.term.alias(name).name for name in shared}
        # A fixed value is common to all already.
        fixed = {_label(block, name) for block in forward.single_blocks for name in block.fixed}
        if unknown := sorted(names - {*singles, *columns, *fixed}):
            raise InputError(
                f"cannot share {unknown[0]!r}: this model's free parameters are"
                f" {', '.join([*columns, *singles])}"
            )
        own_singles, own_columns = (
            tuple(index for index, name in enumerate(one) if name not in names)
            for one in (singles, columns)
        )
        return cls(len(singles), len(columns), own_singles, own_columns, columns[0] == "height")

    @property
    def shared_singles(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.singles), self.own_singles).astype(int)

    @property
    def per_peak(self) -> int:
        """A peak's common coordinates: a typical value for each column, and then the spreads."""
        return self.columns + len(self.own_columns)

    def dimension(self, peaks: int) -> int:
        """Of the common coordinates: the shared singles, and then peak after peak."""
        return len(self.shared_singles) + peaks * self.per_peak

    def own(self, slots: int) -> np.ndarray:
        """The indices of the own coordinates."""
        starts = self.singles + slots * np.array(self.own_columns, int)
        return np.append(np.array(self.own_singles, int), np.add.outer(starts, np.arange(slots)))

    def places(self, peaks: int, slots: int) -> np.ndarray:
        """The indices of the singles, and then of peak after peak."""
        rows = np.add.outer(np.arange(peaks), slots * np.arange(self.columns))
        return np.append(np.arange(self.singles), self.singles + rows)
