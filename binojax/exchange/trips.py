"""Counting the journeys that states make along the ladder.

A state takes about rungs^2 sweeps to diffuse from end to end, which a long ladder cannot afford.
There, what counts is that every one of its overlapping legs has been crossed both ways: a
blockage shows just as well, and a state in a better mode does not diffuse but falls.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from binojax.exchange.ladder import Ladder

LEGS = 32  # one bit each; leg 0 is the whole ladder
_SHORTEST_LEG = 8
_LONGEST_WHOLE = 12

Marks = Int[Array, "capacity chains 2"]


def end_masks(ladder: Ladder) -> Int[Array, "capacity 2"]:
    """For each rung, the bits of the legs whose hot end it is, and those whose cold end it is."""
    leg, last = jnp.arange(LEGS), ladder.rungs - 1
    half = jnp.maximum(_SHORTEST_LEG // 2, -(-last // LEGS))
    hot = jnp.clip((leg - 1) * half, 0, jnp.maximum(last - 2 * half, 0))
    cold = jnp.where(leg == 0, last, jnp.minimum(hot + 2 * half, last))
    is_end = jnp.arange(len(ladder.beta))[:, None, None] == jnp.stack([hot, cold])[None]
    return jnp.sum(is_end << leg.astype(jnp.uint32)[None, None], axis=2, dtype=jnp.uint32)


def mark(marks: Marks, ends: Array) -> tuple[Marks, Int[Array, "chains 2"]]:
    """Note which end of each leg every state saw last, and which crossings have just ended."""
    here, opposite = ends[:, None], ends[:, None, ::-1]
    crossed = lax.reduce(marks & opposite, jnp.uint32(0), lax.bitwise_or, (0,))
    return (marks | here) & ~opposite, crossed


def count(crossed: Int[Array, "*events chains 2"]) -> Int[Array, "2 legs"]:
    """Crossings of each leg, towards the cold end and towards the hot one, in all chains."""
    bits = (crossed.reshape(-1, 2, 1) >> jnp.arange(LEGS, dtype=jnp.uint32)[None, None]) & 1
    return bits.sum(0, dtype=jnp.int32)


def round_trips(crossings: Array, ladder: Ladder) -> tuple[Array, Array]:
    """Round trips along the whole ladder, and those that count for convergence."""
    trips = crossings.min(0)
    return trips[0], jnp.where(ladder.rungs <= _LONGEST_WHOLE, trips[0], trips[1:].min())
