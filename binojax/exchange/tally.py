"""What a run remembers of its sweeps, in a fixed amount of memory."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float, Int

from binojax.exchange.ladder import Ladder
from binojax.exchange.reference import TRIES
from binojax.exchange.trips import LEGS

SWEEPS_PER_BLOCK = 16
BLOCKS = 64
SAMPLES = BLOCKS * SWEEPS_PER_BLOCK


class ColdRecord(NamedTuple):
    """One row a sweep: each chain's state at beta = 1, and log(posterior / reference) there and
    at the reference's offers."""

    position: Float[Array, "time chains dimension"]
    log_weight: Float[Array, "time chains"]
    offered_log_weight: Float[Array, "time chains tries"]


class Tally(NamedTuple):
    """Cold samples and sums for the free energy. When full, it thins by 2 and goes on.

    `log_weights[block, 0]` is log sum exp(-gap * energy / 2) towards the next rung, and
    `log_weights[block, 1]` log sum exp(+gap * energy / 2) towards the one before. `moments` holds
    the count, sum and sum of squares of beta * energy over the allowed states of each rung.
    Energies are relative to `base_energy`, which keeps float32 sums accurate.
    """

    sweeps: Int[Array, ""]
    stride: Int[Array, ""]
    base_energy: Float[Array, ""]
    cold: ColdRecord
    log_weights: Float[Array, "blocks 2 capacity chains"]
    moments: Float[Array, "3 capacity"]
    crossings: Int[Array, "2 legs"]

    @property
    def kept(self) -> Array:
        return self.sweeps // self.stride

    @property
    def full_blocks(self) -> Array:
        return self.kept // SWEEPS_PER_BLOCK


def empty_tally(capacity: int, chains: int, dimension: int, base_energy: Array) -> Tally:
    return Tally(
        sweeps=jnp.int32(0),
        stride=jnp.int32(1),
        base_energy=base_energy,
        cold=ColdRecord(
            *(jnp.zeros((SAMPLES, chains, *one)) for one in [(dimension,), (), (TRIES,)])
        ),
        log_weights=jnp.full((BLOCKS, 2, capacity, chains), -jnp.inf, float),
        moments=jnp.zeros((3, capacity)),
        crossings=jnp.zeros((2, LEGS), jnp.int32),
    )


def _thinned(tally: Tally) -> Tally:
    merged = jnp.logaddexp(tally.log_weights[::2], tally.log_weights[1::2])
    return tally._replace(
        stride=2 * tally.stride,
        cold=jax.tree.map(lambda rows: jnp.concatenate([rows[1::2]] * 2), tally.cold),
        log_weights=jnp.concatenate([merged, jnp.full_like(merged, -jnp.inf)]),
    )


def record(
    tally: Tally, ladder: Ladder, wall: Array, cold: ColdRecord, energies: Array, crossings: Array
) -> Tally:
    """Add one block of sweeps: the cold positions, and the energies of every rung."""
    tally = jax.lax.cond(tally.kept == SAMPLES, _thinned, lambda same: same, tally)
    sweep = tally.sweeps + 1 + jnp.arange(SWEEPS_PER_BLOCK)
    slot = jnp.where(sweep % tally.stride == 0, sweep // tally.stride - 1, SAMPLES)

    relative = energies - tally.base_energy
    half_gaps = jnp.stack([-ladder.gaps, jnp.roll(ladder.gaps, 1)])[None, :, :, None] / 2
    exponents = jnp.where(half_gaps == 0, 0, half_gaps * relative[:, None])
    block = tally.full_blocks
    log_weights = jnp.logaddexp(tally.log_weights[block], logsumexp(exponents, axis=0))

    allowed = energies < wall
    scaled = jnp.where(allowed, ladder.beta[None, :, None] * relative, 0)
    return tally._replace(
        sweeps=tally.sweeps + SWEEPS_PER_BLOCK,
        cold=jax.tree.map(lambda rows, new: rows.at[slot].set(new, mode="drop"), tally.cold, cold),
        log_weights=tally.log_weights.at[block].set(log_weights),
        moments=tally.moments + jnp.stack([allowed, scaled, scaled**2]).sum((1, 3)),
        crossings=tally.crossings + crossings,
    )
