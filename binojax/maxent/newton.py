"""The maximum of alpha S - chi2/2 at one alpha, by Newton's method on the dual.

With B the kernel's rows in its basis and b the data there, rho = default * exp(B.T u) where u
minimises sum(rho) + alpha |u|^2 / 2 - b.u. The residual b - B rho is then alpha u.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from binojax.backend.linear_algebra import cholesky, cholesky_solve, whiten
from binojax.maxent.basis import Basis
from binojax.maxent.problem import Problem, entropy

_MAX_ITERATIONS = 60
_MAX_HALVINGS = 40
_SUFFICIENT_DECREASE = 0.2
LOOSE_TOLERANCE = 0.1


class Dual(NamedTuple):
    """A problem in its basis. `outside` is the part of chi2 that no rho can change."""

    rows: Array
    data: Array
    outside: Array
    default: Array
    column_power: Array
    column_sum: Array
    data_sum: Array
    points: int


class Measures(NamedTuple):
    """What the rules for alpha look at.

    `slope` is d chi2 / d log alpha. With lambda the eigenvalues of B diag(rho) B.T, `good` is
    sum lambda / (lambda + alpha) and `complexity` is sum log(1 + lambda / alpha).
    """

    log_alpha: Array
    chi2: Array
    slope: Array
    entropy: Array
    good: Array
    complexity: Array

    @property
    def log_evidence(self) -> Array:
        return jnp.exp(self.log_alpha) * self.entropy - (self.chi2 + self.complexity) / 2


class Point(NamedTuple):
    """A solution, with its `velocity` du / d log alpha.

    `change` is the size of the last Newton step in log rho, and so the error of the measures that
    come from the Hessian; it is NaN after a failure. `error` is that of log rho and log chi2.
    """

    u: Array
    log_ratio: Array
    velocity: Array
    measures: Measures
    change: Array
    error: Array
    iterations: Array


def reduce(basis: Basis, problem: Problem) -> Dual:
    inside = basis.vectors @ problem.data
    # A second pass removes the rounding error of the first, which is large at high signal.
    rest = problem.data - inside @ basis.vectors
    correction = basis.vectors @ rest
    rest -= correction @ basis.vectors
    rows = problem.gain * basis.rows
    return Dual(
        rows=rows,
        data=inside + correction,
        outside=rest @ rest,
        default=problem.default,
        column_power=jnp.sum(rows**2, axis=0),
        column_sum=problem.gain * jnp.sum(jnp.abs(problem.kernel), axis=0),
        data_sum=jnp.sum(jnp.abs(problem.data)),
        points=len(rest),
    )


def origin(dual: Dual) -> Point:
    """The default model, labelled with an alpha large enough to stay close to it."""
    residual = dual.data - dual.rows @ dual.default
    alpha = jnp.maximum(dual.column_power @ dual.default, jnp.max(jnp.abs(residual @ dual.rows)))
    zero, u = jnp.zeros_like(alpha), jnp.zeros_like(residual)
    measures = Measures(jnp.log(alpha), residual @ residual + dual.outside, zero, zero, zero, zero)
    return Point(u, jnp.zeros_like(dual.default), u, measures, zero, zero, jnp.int32(0))


def chi2_floor(dual: Dual, point: Point) -> Array:
    """A chi2 that no positive rho goes below, from the tangent plane of chi2 at `point`.

    The gradient there is -2 alpha log(rho / default), and a rho that fits better cannot give much
    more signal than the data hold. That is a proof for a kernel of one sign, and else an estimate.
    """
    at = point.measures
    rho = dual.default * jnp.exp(point.log_ratio)
    signal = dual.column_sum @ rho + dual.data_sum + jnp.sqrt(dual.points * at.chi2)
    pull = jnp.max(jnp.where(dual.column_sum > 0, point.log_ratio / dual.column_sum, 0), initial=0)
    drop = 2 * jnp.exp(at.log_alpha) * (pull * signal - point.log_ratio @ rho)
    return jnp.maximum(at.chi2 - drop, dual.outside)


def hessian_factor(rows: Array, rho: Array, alpha: Array) -> Array:
    """The lower Cholesky factor of the dual's Hessian at rho."""

    def curved_part(step: Array) -> Array:
        return rho @ jnp.exp(step @ rows)

    hessian = jax.hessian(curved_part)(jnp.zeros(len(rows), rows.dtype))
    # Where alpha is lost in rounding, a few ulps on the diagonal keep the matrix positive.
    ridge = alpha + 8 * jnp.finfo(rows.dtype).eps * jnp.diagonal(hessian)
    return cholesky(hessian + jnp.diag(ridge))


def spectral_sums(factor: Array, log_alpha: Array) -> tuple[Array, Array]:
    """`good` and `complexity`, without the eigenvalues."""
    scaled = factor * jnp.exp(-log_alpha / 2)
    inverse = whiten(scaled, jnp.eye(len(factor), dtype=factor.dtype))
    return len(factor) - jnp.sum(inverse**2), 2 * jnp.sum(jnp.log(jnp.diagonal(scaled)))


def _beyond_linear(default: Array, log_ratio: Array, shift: Array) -> Array:
    """rho (exp(shift) - 1 - shift), accurate for small shifts and for a rho that underflows."""
    rho = default * jnp.exp(log_ratio)
    far = default * jnp.exp(log_ratio + shift) - rho * (1 + shift)
    return jnp.where(shift > 1, far, rho * (jnp.expm1(shift) - shift))


class _Iterate(NamedTuple):
    """A position, and the step proposed from it, which moves log rho by `shift`."""

    u: Array
    log_ratio: Array
    step: Array
    shift: Array
    descent: Array
    factor: Array
    change: Array
    taken: Array


def _step_length(dual: Dual, alpha: Array, at: _Iterate) -> Array:
    def too_long(length: Array) -> Array:
        rise = jnp.sum(_beyond_linear(dual.default, at.log_ratio, length * at.shift))
        rise += alpha * length**2 * (at.step @ at.step) / 2
        accepted = rise <= (1 - _SUFFICIENT_DECREASE) * length * at.descent
        return ~accepted & (length > 0.5**_MAX_HALVINGS)

    return lax.while_loop(too_long, lambda length: length / 2, jnp.ones_like(alpha))


def maximise(dual: Dual, start: Point, log_alpha: Array, tolerance: float | Array) -> Point:
    """Go from `start` to the solution at `log_alpha`, until a step is below `tolerance`."""
    alpha = jnp.exp(log_alpha)

    def iterate(at: _Iterate) -> _Iterate:
        length = _step_length(dual, alpha, at)
        # log rho is carried along, as B.T u cancels badly when alpha is small.
        u, log_ratio = at.u + length * at.step, at.log_ratio + length * at.shift
        rho = dual.default * jnp.exp(log_ratio)
        downhill = dual.data - dual.rows @ rho - alpha * u
        factor = hessian_factor(dual.rows, rho, alpha)
        step = cholesky_solve(factor, downhill)
        shift = step @ dual.rows
        # Bins count as far as the data can see them, before or after the step.
        larger = dual.default * jnp.exp(log_ratio + jnp.maximum(shift, 0))
        weight = jnp.minimum(larger * dual.column_power, alpha) + jnp.finfo(rho.dtype).tiny
        change = jnp.sqrt(weight @ shift**2 / jnp.sum(weight))
        return _Iterate(u, log_ratio, step, shift, downhill @ step, factor, change, at.taken + 1)

    move = log_alpha - start.measures.log_alpha
    guess = move * start.velocity
    descent = (jnp.exp(start.measures.log_alpha) - alpha) * (start.u @ guess)
    blank = jnp.zeros((len(guess), len(guess)), guess.dtype)
    unknown = jnp.full_like(alpha, jnp.inf)
    end = lax.while_loop(
        lambda at: (at.change > tolerance) & (at.taken < _MAX_ITERATIONS),
        iterate,
        _Iterate(
            start.u,
            start.log_ratio,
            guess,
            guess @ dual.rows,
            descent,
            blank,
            unknown,
            jnp.int32(0),
        ),
    )

    u, log_ratio = end.u + end.step, end.log_ratio + end.shift
    residual = alpha * u
    velocity = -cholesky_solve(end.factor, residual)
    chi2 = residual @ residual + dual.outside
    measures = Measures(
        log_alpha,
        chi2,
        2 * residual @ (residual + alpha * velocity),
        entropy(dual.default, log_ratio),
        *spectral_sums(end.factor, log_alpha),
    )
    change = jnp.where(end.change <= jnp.maximum(tolerance, LOOSE_TOLERANCE), end.change, jnp.nan)
    neglected = alpha * (dual.default * jnp.exp(log_ratio)) @ end.shift**4 / 4
    error = jnp.maximum(change**2, jnp.sqrt(neglected / (chi2 + 1)))
    return Point(u, log_ratio, velocity, measures, change, error, end.taken)
