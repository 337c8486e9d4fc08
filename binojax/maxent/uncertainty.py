"""How well a reconstruction is known: from the posterior's curvature, or by resampling."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from binojax.backend.linear_algebra import qr
from binojax.errors import InputError
from binojax.maxent import checks
from binojax.maxent.problem import colour, whiten
from binojax.maxent.solution import Solution
from binojax.maxent.solver import solve
from binojax.tracing import precise

MAX_DRAWS = 10_000
# Smoothing is estimated from a rho that is already smooth, and so comes out too small. These
# factors bring simulated coverage near its nominal level; see benchmarks/maxent_accuracy.py.
_INTEGRAL_BIAS_FACTOR, _BAND_BIAS_FACTOR = 1.5, 3.0


class Integrals(NamedTuple):
    """`sd` is the posterior's. `error` adds the pull towards the default: quote that one."""

    value: Array
    sd: Array
    error: Array


class Band(NamedTuple):
    """Limits for each bin, and the resampled solutions that they came from, one a row."""

    low: Array
    high: Array
    draws: Array


def _matrix_of(solution: Solution, matrix: ArrayLike) -> Any:
    values = checks.as_real("matrix", matrix)
    if solution.rho.ndim != 1:
        raise InputError("this takes the solution of one spectrum; use vmap for a batch")
    shape = (len(solution.fit), len(solution.rho))
    if values.shape != shape:
        raise InputError(f"matrix has shape {values.shape}, but the solution is for {shape}")
    return values.astype(solution.rho.dtype)


@jax.jit
@precise
def _spread(matrix: Array, solution: Solution, weights: Array) -> Array:
    """A matrix whose rows' inner products are the covariances of `weights @ rho`."""
    root = jnp.sqrt(solution.rho / solution.alpha)[None]
    # The posterior precision of rho / root is 1 + W.T W. QR keeps the digits that a Woodbury
    # subtraction would lose where the data are much stronger than the prior.
    _, rows = qr(whiten(matrix, solution.sigma) * root)
    basis, _ = qr(jnp.concatenate([rows.T, jnp.eye(len(rows), dtype=rows.dtype)]))
    padded = jnp.pad(weights * root, ((0, 0), (0, len(rows))))
    spread = padded - (padded @ basis) @ basis.T
    # At an infinite alpha the formula says zero, which the data do not support.
    return jnp.where(jnp.isfinite(solution.alpha), spread, jnp.nan)


def covariance(matrix: ArrayLike, solution: Solution) -> Array:
    """The inverse of alpha diag(1/rho) + W.T W, with W the matrix divided by the noise."""
    unknowns = solution.rho.shape[-1]
    checks.check_size(unknowns, unknowns)
    identity = jnp.eye(unknowns, dtype=solution.rho.dtype)
    spread = _spread(_matrix_of(solution, matrix), solution, identity)
    return jnp.matmul(spread, spread.T, precision="highest")


def integrals(matrix: ArrayLike, solution: Solution, weights: ArrayLike) -> Integrals:
    """`weights @ rho` and its uncertainty, for one row of weights or several.

    For the integral over a region, the weights are the cells' widths inside it and zero outside.
    """
    values = _matrix_of(solution, matrix)
    rows = checks.as_real("weights", weights)
    if rows.ndim not in (1, 2) or rows.shape[-1] != len(solution.rho):
        raise InputError(f"weights has shape {rows.shape}; a row needs {len(solution.rho)} values")
    checks.check_values("weights", rows, solution.rho.dtype)
    return _integrals(values, solution, rows.astype(solution.rho.dtype))


@jax.jit
@precise
def _integrals(matrix: Array, solution: Solution, weights: Array) -> Integrals:
    # The covariance times the entropy's force is how far that force has moved rho.
    ratio = jnp.maximum(solution.rho / solution.default, jnp.finfo(weights.dtype).tiny)
    force = solution.alpha * jnp.log(ratio)
    spread = _spread(matrix, solution, jnp.vstack([weights, force]))
    sd = jnp.linalg.norm(spread[:-1], axis=1).reshape(weights.shape[:-1])
    bias = (spread[:-1] @ spread[-1]).reshape(sd.shape)
    return Integrals(weights @ solution.rho, sd, jnp.hypot(sd, _INTEGRAL_BIAS_FACTOR * bias))


def resample(
    matrix: ArrayLike, solution: Solution, key: Array, draws: int = 100, level: float = 0.95
) -> Band:
    """Add fresh noise to the fit, solve again at the same alpha, and see how far rho moves.

    The band holds the scatter of the draws, and the shift of their mean: the smoothing that a
    second reconstruction adds is a measure of what the first one lost.
    """
    values = _matrix_of(solution, matrix)
    if not 2 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is {draws}; it must be from 2 to {MAX_DRAWS:,}")
    if not 0 < level < 1:
        raise InputError(f"level is {level}; it must be between 0 and 1")
    if checks.is_known(solution) and not np.isfinite(float(solution.alpha)):
        raise InputError("only a solution with a finite alpha can be resampled")
    data = _noisy_fits(solution, key, draws)
    again = solve(values, data, solution.sigma, solution.default, solution.alpha).rho
    return _band(solution.rho, again, level)


@partial(jax.jit, static_argnums=2)
@precise
def _noisy_fits(solution: Solution, key: Array, draws: int) -> Array:
    noise = jax.random.normal(key, (draws, len(solution.fit)), solution.fit.dtype)
    # Residuals larger than sigma allows show that sigma is understated.
    noise *= jnp.sqrt(jnp.maximum(solution.chi2 / len(solution.fit), 1))
    return solution.fit[None] + colour(noise, solution.sigma)


@jax.jit
def _band(rho: Array, draws: Array, level: float) -> Band:
    mean = jnp.nanmean(draws, axis=0)
    scatter = jnp.nanquantile(jnp.abs(draws - mean[None]), level, axis=0).astype(rho.dtype)
    reach = scatter + _BAND_BIAS_FACTOR * jnp.abs(mean - rho)
    return Band(jnp.maximum(rho - reach, 0), rho + reach, draws)
