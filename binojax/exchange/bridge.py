"""Bridge sampling: a sharp ratio of two normalising constants, where the densities overlap."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from binojax.exchange.diagnostics import variance_of_mean

# Past this error the overlap is a handful of points, and the error itself means nothing.
_LARGEST_CREDIBLE_ERROR = 0.4
_LEAST_OVERLAP = 4
_WIDEST_BRACKET = 1e3


def bridge(
    at_first: Float[Array, "time chains tries"],
    at_second: Float[Array, "time chains other_tries"],
    count: Array | int,
) -> tuple[Array, Array]:
    """Bennett's estimate of log(Z2 / Z1) and its standard error, infinite if not credible.

    The arguments are log(p2 / p1), unnormalised, at draws of p1 and at draws of p2. Only their
    first `count` rows are used. NaN marks a point that the other density cannot reach.
    """
    filled = (jnp.arange(len(at_first)) < count)[:, None, None]
    gains = [jnp.where(filled & ~jnp.isnan(one), one, -jnp.inf) for one in (at_first, -at_second)]
    imbalance = jnp.log(at_first.shape[2] / at_second.shape[2])

    def weights(level: Array) -> Array:
        return jnp.stack(
            [jax.nn.sigmoid(gains[0] - level).sum(2), jax.nn.sigmoid(gains[1] + level).sum(2)]
        )

    def halve(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low + high) / 2
        first, second = weights(middle).sum((1, 2))
        return jnp.where(first > second, middle, low), jnp.where(first > second, high, middle)

    # The root lies between the two sides' best points, give or take the log of their number.
    ends = jnp.stack([jnp.max(gains[0]), -jnp.max(gains[1])])
    ends = ends.at[1].max(ends[0] - _WIDEST_BRACKET)
    low, high = lax.fori_loop(0, 26, halve, (ends.min() - 15, ends.max() + 15))
    level = (low + high) / 2
    terms = weights(level)
    overlap = terms.sum((1, 2))
    relative = terms * (count * terms.shape[2] / overlap)[:, None, None]
    error = jnp.sqrt(jax.vmap(variance_of_mean, (0, None))(relative, count).sum())
    credible = (error < _LARGEST_CREDIBLE_ERROR) & (overlap.min() > _LEAST_OVERLAP)
    # A run has rarely met its largest weights, the more so the poorer the overlap. This factor
    # matches the spread between seeds in benchmarks/accuracy.py.
    return level - imbalance, jnp.where(credible, error * (1.15 + error), jnp.inf)
