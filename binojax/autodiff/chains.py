"""A whole run at one K with a fixed budget, as one program that is never differentiated."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, ArrayLike

from binojax.backend.compilation import compiled
from binojax.backend.layout import device_of, layout_for
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import guided, scout, start, width_of
from binojax.deconvolution.selection.pilots import PILOT_ROUNDS
from binojax.exchange.estimate import Estimate, estimate
from binojax.exchange.step import Moves, advance_blocks
from binojax.exchange.tally import SAMPLES
from binojax.exchange.width import Width
from binojax.tracing import evaluated, is_traced

# A tally that has just been thinned holds this many.
MOST_DRAWS = SAMPLES // 2


class Chains(NamedTuple):
    """`draws` is padded to a fixed length. `modes` and `factor` start the search for the MAP."""

    estimate: Estimate
    draws: Array
    modes: Array
    factor: Array


def _run(
    posterior: Posterior, seed: Array, members: Array, burn_in: Array, kept: Array, width: Width
) -> Chains:
    found = scout(posterior, seed, members, jnp.int32(-1), jnp.int32(PILOT_ROUNDS))
    posterior = guided(posterior, found)
    state = start(posterior, seed, found, width)
    state = advance_blocks(posterior, state, burn_in, burn_in + kept, Moves())
    rows = jnp.arange(MOST_DRAWS) * jnp.maximum(state.tally.kept, MOST_DRAWS) // MOST_DRAWS
    draws = state.tally.cold.position[rows].swapaxes(0, 1)
    return Chains(estimate(posterior, state), draws, found.members, state.reference.factors[0])


@functools.cache
def _nested(lockstep: bool) -> Callable[..., Chains]:
    # Side by side, runs would all wait for the longest ladder and take both sides of each branch.
    return jax.jit(_run if lockstep else sequential_vmap(_run))


def run(posterior: Posterior, seed: Array, members: ArrayLike, burn_in: int, kept: int) -> Chains:
    """`burn_in` and `kept` count blocks."""
    width = width_of(posterior, layout_for(device_of(posterior, seed), many=True))
    arguments = jax.lax.stop_gradient(posterior), seed, members, burn_in, kept, width
    # Only a top-level program takes the tuned compiler options.
    arguments = jax.tree.map(
        lambda one: one if is_traced(one) else evaluated(_strongly_typed, one), arguments
    )
    if is_traced(arguments):
        return _nested(width.lockstep)(*arguments)
    return evaluated(compiled(_run), *arguments)


def _strongly_typed(value: Array) -> Array:
    """So that a number gives the same program whether or not it is being differentiated."""
    return jnp.asarray(value, jnp.result_type(value))
