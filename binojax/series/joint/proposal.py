"""Whitened draws for one spectrum's own parameters, with tails where a Gaussian's are too light.

Draws come in mirrored pairs, which cancel a posterior's skew. Some pairs are Student's, so that no
tail gives a weight without bound. But those stretch every coordinate, and so almost never find the
far-flung places and widths of a peak too faint to hold them. Half of the pairs therefore stretch
each faint peak alone. The rest are normal.
"""

import math

import jax.numpy as jnp
from jax import lax
from jax.scipy.special import gammaln, ndtri
from jaxtyping import Array, Bool, Float

PAIRS = 8  # in a round
_LOOSE_PAIRS = PAIRS // 2
# Where only heights vary the posterior is nearly Gaussian, and Student's pair is itself the main
# noise. A long series would need many rounds to average it out, so it comes once in this many.
_LINEAR_PERIOD = 4


def _log_student(half_square: Array, count: Array) -> Array:
    """With two degrees of freedom."""
    return gammaln(1 + count / 2) - (1 + count / 2) * jnp.log1p(half_square)


def propose(
    uniforms: Float[Array, "pairs own+1+peaks"],
    active: Bool[Array, " own"],
    faint: Bool[Array, "peaks own"],
    number: Array,
    rounds: Array,
) -> tuple[Array, Array]:
    """The draws of round `number`, and their log density in the mixture of all `rounds`, without
    the normal's powers of 2 pi. A row of `faint` marks the coordinates of a faint peak, or none. It
    has no rows if peaks have no shapes of their own."""
    period = 1 if len(faint) else _LINEAR_PERIOD
    own, pair, is_firm = len(active), jnp.arange(PAIRS)[:, None], ~faint.any(0)
    stretches = lax.rsqrt(-jnp.log(uniforms[:, own:]))
    loose = is_firm[None] + jnp.sum(stretches[:, 1:, None] * faint[None], 1)
    is_student = (pair == PAIRS - 1) & (number % period == 0)
    stretch = jnp.where(is_student, stretches[:, :1], jnp.where(pair < _LOOSE_PAIRS, loose, 1))
    draws = jnp.where(active[None], ndtri(uniforms[:, :own]), 0) * stretch

    halves = draws * draws / 2
    each = _log_student(jnp.sum(halves[:, None] * faint[None], 2), faint.sum(1)[None])
    log_loose = math.log(_LOOSE_PAIRS) + each.sum(1) - jnp.sum(halves * is_firm[None], 1)
    students = -(-rounds // period) / rounds
    log_normal = jnp.log(PAIRS - _LOOSE_PAIRS - students) - halves.sum(1)
    log_student = jnp.log(students) + _log_student(halves.sum(1), active.sum())
    density = jnp.logaddexp(jnp.logaddexp(log_normal, log_loose), log_student) - math.log(PAIRS)
    return jnp.concatenate([draws, -draws]), jnp.tile(density, 2)
