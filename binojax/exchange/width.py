"""A layout, applied to the size of one problem."""

import dataclasses

import jax

from binojax.backend.layout import Layout
from binojax.exchange.ladder import RUNG_MULTIPLE

_CHAINS = 4
_CACHED_DERIVATIVES = 2**16  # of one replica; above this, a tile of several rungs spills the cache
_FULL_DEVICE = 2**23  # points in all the replicas of a launch, past which more are no longer free
_BYTES_PER_DERIVATIVE = 16  # in float32, allowing for the copies that the compiler makes


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Width:
    """`chains` with room for `capacity` rungs; `tile` rungs and `rows` runs at once."""

    chains: int
    capacity: int
    tile: int
    rows: int = 1

    @property
    def lockstep(self) -> bool:
        """All rungs take the same steps, in loops of fixed length."""
        return self.tile == self.capacity

    @classmethod
    def of(cls, layout: Layout, dimension: int, points: int) -> "Width":
        """A CPU visits only the rungs in use, a few at a time so that they stay in its cache. An
        accelerator pays for each launch, so it takes whole ladders, unless a few rungs fill it."""
        capacity = 64 if dimension <= 24 else 128 if dimension <= 64 else 192
        if layout.is_cpu:
            fits_cache = points * dimension <= _CACHED_DERIVATIVES
            return cls(_CHAINS, capacity, RUNG_MULTIPLE if fits_cache else 1)
        per_point = _BYTES_PER_DERIVATIVE * dimension * (2 if jax.enable_x64.value else 1)
        ladders = min(_FULL_DEVICE, layout.memory // per_point) // (capacity * points)
        if ladders < _CHAINS:
            return cls(_CHAINS, capacity, RUNG_MULTIPLE)
        chains = layout.chains if ladders >= layout.chains * layout.rows // 2 else _CHAINS
        return cls(chains, capacity, capacity, min(layout.rows, ladders // chains))
