"""The problem in the solver's units: noise of variance one, and a default model of mean one."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from binojax.backend import linear_algebra


class Problem(NamedTuple):
    """data = gain * kernel @ rho + unit noise.

    `gain` is kept apart so that spectra with different noise levels still share one kernel.
    """

    kernel: Array
    gain: Array
    data: Array
    default: Array

    def predict(self, rho: Array) -> Array:
        return self.gain * (self.kernel @ rho)


def whiten(values: Array, sigma: Array) -> Array:
    """Divide the noise out of a vector, or out of each column of a matrix."""
    if sigma.ndim == 2:
        return linear_algebra.whiten(linear_algebra.symmetric_cholesky(sigma), values)
    return values / (sigma[:, None] if sigma.ndim == 1 and values.ndim == 2 else sigma)


def colour(white: Array, sigma: Array) -> Array:
    """Turn rows of unit noise into rows of noise as `sigma` describes it."""
    if sigma.ndim == 2:
        return white @ linear_algebra.symmetric_cholesky(sigma).T
    return white * jnp.broadcast_to(sigma, white.shape)


def magnitude(values: Array) -> Array:
    """A unit to measure `values` in. No result depends on it, so it carries no derivative."""
    return lax.stop_gradient(jnp.max(jnp.abs(values)))


def unit_kernel(matrix: Array, sigma: Array | None) -> tuple[Array, Array]:
    """The whitened matrix as a kernel and its size. A single number for sigma is left out."""
    weighted = matrix if sigma is None or sigma.ndim == 0 else whiten(matrix, sigma)
    size = magnitude(weighted)
    return weighted / size, size


def flat_level(kernel: Array, data: Array) -> Array:
    """The constant rho that fits best, or where none is positive, one of the data's size."""
    response = kernel.sum(axis=1)
    power = response @ response
    unsigned_power = jnp.sum(jnp.abs(kernel).sum(axis=1) ** 2)
    usable = (response @ data > 0) & (power > 1e-6 * unsigned_power)
    fitted = response @ data / jnp.where(usable, power, 1)
    return jnp.where(usable, fitted, jnp.sqrt((data @ data + 1) / unsigned_power))


def entropy(default: Array, log_ratio: Array) -> Array:
    """S for rho = default * exp(log_ratio), without cancellation near the default."""
    return default @ (jnp.expm1(log_ratio) - log_ratio * jnp.exp(log_ratio))
