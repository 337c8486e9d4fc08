"""Derivatives of a solution, from the equations it satisfies and not from the search.

With W the whole whitened matrix and r the whole residual, a solution has
alpha log(rho / default) = W.T r. The basis only serves to solve the linearised equations, and is
never differentiated: that is exact to first order, and stays finite for a singular matrix.
"""

import jax.numpy as jnp
from jax import Array, lax

from binojax.backend.linear_algebra import cholesky_solve
from binojax.maxent.basis import Basis
from binojax.maxent.newton import Measures, hessian_factor, spectral_sums
from binojax.maxent.problem import Problem, entropy
from binojax.tracing import variation


def follow(
    basis: Basis, problem: Problem, log_alpha: Array, log_ratio: Array
) -> tuple[Array, Measures]:
    """Give `log_ratio`, the solution at `log_alpha`, and its measures their first derivatives."""
    still = lax.stop_gradient(problem)
    alpha = jnp.exp(log_alpha)
    still_alpha = lax.stop_gradient(alpha)
    rho = still.default * jnp.exp(log_ratio)
    rows = still.gain * basis.rows
    factor = hessian_factor(rows, rho, still_alpha)

    # The subtraction leaves rounding error along the best-measured directions, where W.T would
    # magnify it; one Newton correction takes it out.
    residual = still.data - still.predict(rho)
    u = cholesky_solve(factor, basis.vectors @ residual + rows @ (rho * log_ratio))
    residual += (still_alpha * u - basis.vectors @ residual) @ basis.vectors

    pull = variation(problem.gain * (residual @ problem.kernel)) / still_alpha
    pull -= log_ratio * variation(log_alpha)
    free = pull + variation(jnp.log(problem.default))
    misfit = variation(problem.data - problem.predict(rho))
    step = cholesky_solve(factor, basis.vectors @ misfit - rows @ (rho * free))
    moved = log_ratio + pull + step @ rows
    chi2 = residual @ residual + 2 * residual @ misfit
    chi2 -= 2 * still_alpha * (rho * log_ratio) @ (free + step @ rows)

    # The other measures depend on W only through W.T W, so W's change inside the basis is all.
    # With C = B sqrt(rho / alpha) and A = 1 + C C.T, complexity is log det A and good is
    # trace(1 - 1/A).
    moved_rho = problem.default * jnp.exp(moved)
    moved_rows = problem.gain * (basis.rows + basis.vectors @ variation(problem.kernel))
    log_root = (jnp.log(problem.default) + moved - log_alpha) / 2
    change = (variation(moved_rows) + rows * variation(log_root)[None]) * rho[None]
    once = cholesky_solve(factor, rows)
    good, complexity = spectral_sums(factor, lax.stop_gradient(log_alpha))
    good += 2 * still_alpha * jnp.vdot(cholesky_solve(factor, once), change)
    complexity += 2 * jnp.vdot(once, change)
    # The slope is the least value of this over v, so v needs no derivative.
    v = once @ (rho * log_ratio)
    slope = 2 * alpha * (moved_rho @ (moved - v @ moved_rows) ** 2 + alpha * v @ v)
    return moved, Measures(
        log_alpha, chi2, slope, entropy(problem.default, moved), good, complexity
    )
