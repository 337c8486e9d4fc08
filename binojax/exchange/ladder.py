"""The ladder of inverse temperatures: neighbour swaps, and where to put the rungs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from binojax.exchange.target import choose

RUNG_MULTIPLE = 4
_MIN_RUNGS = 8
# Distance between rungs, in standard deviations of gap * energy: about 40% of swaps pass.
_SPACING = 1.25


class Ladder(NamedTuple):
    """`beta` rises from 0 to 1 over the first `rungs` entries; the rest is room to grow."""

    beta: Float[Array, " capacity"]
    rungs: Int[Array, ""]

    @property
    def gaps(self) -> Array:
        """The step to the next rung: 0 from the last one on."""
        return jnp.diff(self.beta, append=1)

    @property
    def has_next(self) -> Array:
        return jnp.arange(len(self.beta)) < self.rungs - 1


def _rungs_for(length: Array, capacity: int) -> Array:
    rungs = RUNG_MULTIPLE * jnp.round((length / _SPACING + 2) / RUNG_MULTIPLE)
    return jnp.clip(rungs, _MIN_RUNGS, capacity).astype(jnp.int32)


def geometric_ladder(energy_range: Array, dimension: Array, capacity: int) -> Ladder:
    """A first guess, from how far the prior's energies lie above the posterior's."""
    log_range = jnp.log(jnp.maximum(3 * energy_range, 10))
    rungs = _rungs_for(0.35 * jnp.sqrt(dimension) * log_range, capacity)
    index = jnp.arange(capacity)
    beta = jnp.exp(-log_range * jnp.maximum(rungs - 1 - index, 0) / (rungs - 2))
    return Ladder(jnp.where(index == 0, 0, beta), rungs)


def swap_log_ratio(ladder: Ladder, energy: Float[Array, "capacity chains"]) -> Array:
    """Log acceptance ratio for swapping each rung with the next."""
    return ladder.gaps[:, None] * (jnp.roll(energy, -1, axis=0) - energy)


def swap(
    ladder: Ladder, energy: Array, parity: Array, uniforms: Array, carried: tuple[Array, ...]
) -> tuple[Array, ...]:
    """Offer swaps to the even or the odd pairs, and move everything in `carried` accordingly.

    Alternating the parity lets a state cross the ladder in a straight line, not by diffusion.
    """
    offered = ladder.has_next & (jnp.arange(len(energy)) % 2 == parity)
    rises = offered[:, None] & (jnp.log(uniforms) < swap_log_ratio(ladder, energy))
    falls = jnp.roll(rises, 1, axis=0)
    return tuple(
        choose(rises, jnp.roll(one, -1, axis=0), choose(falls, jnp.roll(one, 1, axis=0), one))
        for one in carried
    )


def respace(
    ladder: Ladder, energies: Float[Array, "sweeps capacity chains"], trust: Array
) -> tuple[Ladder, Array]:
    """Choose the number of rungs, and space them so that all swaps are refused equally often.

    `trust` in (0, 1] weighs these sweeps against the spacing so far. Also returns, for each new
    rung, the nearest old one.
    """
    capacity = len(ladder.beta)
    log_ratio = jax.vmap(lambda energy: swap_log_ratio(ladder, energy))(energies)
    # No spacing helps a state of zero likelihood up the ladder, so those do not count.
    counted = jnp.isfinite(log_ratio)
    refusals = jnp.where(counted, -jnp.expm1(jnp.minimum(log_ratio, 0)), 0).sum((0, 2))
    refusal = refusals / jnp.maximum(counted.sum((0, 2)), 1)
    distance = 2 * jax.scipy.special.erfinv(jnp.clip(refusal, 1e-3, 0.995))
    length = jnp.sum(jnp.where(ladder.has_next, distance, 0))
    distance = trust * distance + (1 - trust) * length / (ladder.rungs - 1)

    rungs = _rungs_for(trust * length + (1 - trust) * (ladder.rungs - 2) * _SPACING, capacity)
    index = jnp.arange(capacity)
    wanted = length * index / (rungs - 1)
    passed = jnp.cumsum(distance) - distance
    below = jnp.minimum(jnp.sum(passed[None, :] <= wanted[:, None], axis=1), ladder.rungs - 1) - 1
    part = jnp.clip((wanted - passed[below]) / distance[below], 0, 1)
    low, high = ladder.beta[below], ladder.beta[below + 1]
    beta = jnp.where(below == 0, high * part**2, low * (high / low) ** part)
    return Ladder(jnp.where(index >= rungs - 1, 1, beta), rungs), below + (part > 0.5)
