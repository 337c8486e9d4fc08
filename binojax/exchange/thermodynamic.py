"""The free energy by thermodynamic integration over the ladder."""

import jax.numpy as jnp
from jax.scipy.special import logsumexp
from jaxtyping import Array

from binojax.exchange.diagnostics import variance_of_mean
from binojax.exchange.ladder import Ladder
from binojax.exchange.tally import BLOCKS, Tally


def integrate(ladder: Ladder, tally: Tally) -> tuple[Array, Array, Array]:
    """The stepping-stone free energy, its standard error, and the same by quadrature.

    Each stone is crossed from both banks to the midpoint, which has far lighter tails than a whole
    step from one side.
    """
    filled = (jnp.arange(BLOCKS) < tally.full_blocks)[:, None, None, None]
    log_weights = jnp.where(filled, tally.log_weights, -jnp.inf)
    log_totals = logsumexp(log_weights, axis=(0, 3))
    steps = jnp.where(ladder.has_next, jnp.roll(log_totals[1], -1) - log_totals[0], 0)

    shares = jnp.exp(log_weights - log_totals[None, :, :, None])
    influence = jnp.roll(shares[:, 1], -1, axis=1) - shares[:, 0]
    influence = jnp.where(ladder.has_next[None, :, None], influence, 0).sum(1)
    batches = tally.full_blocks * influence.shape[1]
    error = batches * jnp.sqrt(variance_of_mean(influence, tally.full_blocks))
    return (
        tally.base_energy + steps.sum(),
        error,
        tally.base_energy + _quadrature(ladder, tally, steps),
    )


def _quadrature(ladder: Ladder, tally: Tally, steps: Array) -> Array:
    """Integrate the mean energy of allowed states over log beta, with the slopes that the
    variances give. Stepping stones lead up to the first rung that is mostly
    allowed and close enough to the next for a polynomial."""
    count, total, squares = tally.moments
    mean = total / count
    slope = mean - (squares / count - mean**2)
    allowed = count / (tally.sweeps * tally.log_weights.shape[-1])
    index = jnp.arange(len(steps))
    first = jnp.argmax((allowed > 0.5) & (index > 0) & (ladder.gaps < 3 * ladder.beta))
    width = jnp.log(jnp.roll(ladder.beta, -1) / ladder.beta)
    area = width * (mean + jnp.roll(mean, -1)) / 2 + width**2 * (slope - jnp.roll(slope, -1)) / 12
    pieces = jnp.where(index < first, steps, area)
    return jnp.sum(jnp.where(ladder.has_next, pieces, 0)) - jnp.log(allowed[first])
