"""The size of white noise, estimated from the data when sigma is not given.

Two estimates are made. Signal that leaks into either can only raise it, so the one with the lower
upper confidence limit is used.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from binojax.backend.linear_algebra import cholesky, cholesky_solve
from binojax.maxent.problem import magnitude

_ORDER = 4
# Neighbouring fourth differences are correlated: about this many are worth one independent value.
_DIFFERENCES_PER_VALUE = 2.6
_MIN_FREEDOM = 2.5
# A direction is weak below this fraction of the kernel's mean power.
_WEAK = 0.01


def _from_weak_directions(kernel: Array, data: Array) -> tuple[Array, Array]:
    """The variance, and its degrees of freedom, of the data where the kernel carries least signal.

    This is the residual P data of an almost unregularised fit: P = ridge / (K K.T + ridge).
    """
    points, unknowns = kernel.shape
    power = jnp.sum(kernel**2, axis=0, keepdims=True)
    columns = kernel / jnp.sqrt(jnp.where(power > 0, power, 1))
    ridge = unknowns * float(jnp.finfo(kernel.dtype).eps) ** 0.8
    wide = points <= unknowns
    gram = columns @ columns.T if wide else columns.T @ columns
    identity = jnp.eye(len(gram), dtype=gram.dtype)
    factor = cholesky(gram + ridge * identity)
    passed = cholesky_solve(factor, ridge * identity)
    residual = passed @ data if wide else data - columns @ cholesky_solve(factor, data @ columns)
    spare = points - len(gram)
    noise_passed = spare + jnp.sum(passed**2)
    freedom = noise_passed**2 / (spare + jnp.sum((passed @ passed) ** 2))
    signal_passed = ridge * (jnp.trace(passed) - jnp.sum(passed**2))
    weak = signal_passed / noise_passed < _WEAK * unknowns / points
    return residual @ residual / noise_passed, jnp.where(weak, freedom, 0)


def _scatter(values: Array) -> Array:
    """The variance of white noise from differences of neighbours, with sharp edges clipped out."""
    squares = jnp.diff(values, _ORDER) ** 2 / math.comb(2 * _ORDER, _ORDER)
    variance = squares.sum() / max(len(squares), 1)
    for _ in range(4):
        kept = squares <= 3.5**2 * variance
        variance = jnp.sum(jnp.where(kept, squares, 0)) / jnp.maximum(kept.sum(), 1)
    return variance


def _from_neighbours(kernel: Array, data: Array) -> tuple[Array, Array]:
    """The scatter is noise only if the data, or what the kernel makes of a ramp, are smooth."""
    ramp = kernel @ jnp.linspace(0, 1, kernel.shape[1], dtype=kernel.dtype)
    both = jnp.stack([data, ramp])
    scatter = jax.vmap(_scatter)(both)
    smooth = jnp.any(scatter < 0.1 * jnp.var(both, axis=1))
    return scatter[0], jnp.where(smooth, (len(data) - _ORDER) / _DIFFERENCES_PER_VALUE, 0)


def estimate_sigma(kernel: Array, data: Array) -> Array:
    """One sigma for all points, or NaN where the data cannot tell noise from signal."""
    size = magnitude(data)
    estimates = _from_weak_directions(kernel, data / size), _from_neighbours(kernel, data / size)
    limits = [
        jnp.where(freedom >= _MIN_FREEDOM, variance * (1 + 3 * jnp.sqrt(2 / freedom)), jnp.inf)
        for variance, freedom in estimates
    ]
    variance = jnp.where(limits[0] <= limits[1], estimates[0][0], estimates[1][0])
    # Noiseless data still hold rounding error.
    least = max(1e-7, 100 * float(jnp.finfo(data.dtype).eps))
    sigma = size * jnp.sqrt(jnp.maximum(variance, least**2))
    return jnp.where(jnp.isfinite(jnp.minimum(*limits)), sigma, jnp.nan)
