"""F(K) - F(K - 1), by bridging two runs with the jumps that add and remove a peak.

A spare peak can sit almost anywhere, which no mixture of Gaussians covers. But a posterior with
a spare peak is the one without it plus a jump, and that bridge is short.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from binojax.deconvolution.moves import jumps
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import stream, widened
from binojax.exchange.bridge import bridge
from binojax.exchange.langevin import open_uniforms
from binojax.exchange.step import State
from binojax.exchange.width import Width

ROWS = 256
MAX_TRIES = 128

Samples = Float[Array, "rows chains dimension"]


def thinned(state: State) -> Samples:
    return state.tally.cold.position[jnp.arange(ROWS) * state.tally.kept // ROWS]


def link(
    larger: Posterior, seed: Array, fewer: Samples, more: Samples, tries: Array, width: Width
) -> tuple[Array, Array]:
    """The difference and its standard error, from samples with K - 1 and with K peaks."""
    smaller, forward = dataclasses.replace(larger, peaks=larger.peaks - 1), larger.forward
    fewer, more = (widened(forward, one[:, : width.chains], larger.slots) for one in (fewer, more))
    last = larger.used & ~smaller.used

    def gains(low: Array, high: Array, uniforms: Array) -> Array:
        """Log posteriors, jump factors included, one step up from `low` and down from `high`."""
        (low_singles, low_rows), (high_singles, high_rows) = forward.split(low), forward.split(high)
        for_removal, for_adding = jnp.split(uniforms[1:], [jumps.UNIFORMS_TO_REMOVE])
        up = jumps.add(forward, larger.atlas, low_singles, low_rows, smaller.used, last, for_adding)
        down = jumps.remove(
            forward, larger.atlas, high_singles, high_rows, larger.used, for_removal
        )
        closed = jumps.put(down.slot, jumps.select(last, down.rows), down.rows)
        # The samples' own posteriors come from the same code, in a pass that does not jump.
        stays = uniforms[0] == 0
        ends = jnp.where(
            stays,
            jnp.stack([high, low]),
            jnp.stack([forward.join(low_singles, up.rows), forward.join(high_singles, closed)]),
        )
        values = jax.vmap(
            lambda peaks, end: dataclasses.replace(larger, peaks=peaks).log_posterior(end)
        )(jnp.stack([larger.peaks, smaller.peaks]), ends)
        return values + jnp.where(stays, 0, jnp.stack([up.log_factor, down.log_factor]))

    key, shape = stream(seed, 2, larger.peaks), fewer.shape[:2]
    pairs = [one.reshape(-1, one.shape[-1]) for one in (fewer, more)]
    needed = 1 + jumps.UNIFORMS_TO_REMOVE + jumps.uniforms_to_add(forward)

    def one_try(index: Array, found: Array) -> Array:
        uniforms = open_uniforms(jax.random.fold_in(key, index), (len(pairs[0]), needed))
        arguments = *pairs, uniforms.at[:, 0].set(index)
        values = lax.map(
            lambda one: gains(*one), arguments, batch_size=len(uniforms) if width.lockstep else 16
        )
        return found.at[index].set(values.reshape(*shape, 2))

    found = lax.fori_loop(
        0, tries + 1, one_try, jnp.full((MAX_TRIES + 1, *shape, 2), jnp.nan, float)
    )
    ratios = jnp.moveaxis(found[1:] - found[:1, ..., ::-1], 0, 2)
    log_ratio, error = bridge(ratios[..., 0], -ratios[..., 1], ROWS)
    return -log_ratio, error
