"""The size of white noise, estimated from the data when sigma is not given.

Two estimates are made. Signal that leaks into either can only raise it, so the one with the lower
upper confidence limit is used.
"""

import math

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from binojax.maxent.problem import magnitude

_ORDER = 4
# Neighbouring fourth differences are correlated: about this many are worth one independent value.
_DIFFERENCES_PER_VALUE = 2.6
_MIN_FREEDOM = 2.5


def _from_residual(kernel: Array, data: Array) -> tuple[Array, Array]:
    """The variance and degrees of freedom of what not even a rho of either sign can fit."""
    points, unknowns = kernel.shape
    power = jnp.sum(kernel**2, axis=0, keepdims=True)
    columns = kernel / jnp.sqrt(jnp.where(power > 0, power, 1))
    ridge = unknowns * float(jnp.finfo(kernel.dtype).eps) ** 0.8
    wide = points <= unknowns
    gram = columns @ columns.T if wide else columns.T @ columns
    identity = jnp.eye(len(gram), dtype=gram.dtype)
    factor = (jnp.linalg.cholesky(gram + ridge * identity), True)
    freedom = points - len(gram) + jnp.sum(cho_solve(factor, ridge * identity) ** 2)
    if wide:
        residual = cho_solve(factor, ridge * data)
    else:
        residual = data - columns @ cho_solve(factor, data @ columns)
    return residual @ residual / jnp.maximum(freedom, _MIN_FREEDOM), freedom


def _from_differences(data: Array) -> tuple[Array, Array]:
    """The variance and degrees of freedom of the scatter between neighbours, edges clipped out."""
    squares = jnp.diff(data, _ORDER) ** 2 / math.comb(2 * _ORDER, _ORDER)
    variance = squares.sum() / max(len(squares), 1)
    for _ in range(4):
        kept = squares <= 3.5**2 * variance
        variance = jnp.sum(jnp.where(kept, squares, 0)) / jnp.maximum(kept.sum(), 1)
    # If neighbours are as unlike as any two points, this measures the signal.
    smooth = variance < 0.25 * jnp.var(data)
    return variance, jnp.where(smooth, len(squares) / _DIFFERENCES_PER_VALUE, 0)


def estimate_sigma(kernel: Array, data: Array) -> Array:
    """One sigma for all points, or NaN where the data cannot tell noise from signal."""
    size = magnitude(data)
    estimates = _from_residual(kernel, data / size), _from_differences(data / size)
    limits = [
        jnp.where(freedom >= _MIN_FREEDOM, variance * (1 + 3 * jnp.sqrt(2 / freedom)), jnp.inf)
        for variance, freedom in estimates
    ]
    variance = jnp.where(limits[0] <= limits[1], estimates[0][0], estimates[1][0])
    # Noiseless data still hold rounding error.
    least = max(1e-7, 100 * float(jnp.finfo(data.dtype).eps))
    sigma = size * jnp.sqrt(jnp.maximum(variance, least**2))
    return jnp.where(jnp.isfinite(jnp.minimum(*limits)), sigma, jnp.nan)
