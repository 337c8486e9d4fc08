"""Bryan's average over alpha, as a quadrature in log alpha around the classic value."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from binojax.maxent.newton import Dual, Measures, Point, maximise
from binojax.maxent.problem import Problem
from binojax.maxent.search import choose

_NODES = 32
_TOLERANCE = 1e-5


def nodes(problem: Problem, peak: Measures) -> tuple[Array, Array]:
    """Values of log alpha, close near the peak and sparse in the tails, and their log widths.

    The evidence tends to a constant as alpha grows, so the prior 1/alpha must end somewhere: here,
    where alpha passes the sum of the eigenvalues and the data stop mattering.
    """
    good = jnp.maximum(peak.good, 1)
    width = 2 * jnp.sqrt(2 / good)
    # Below the peak, the log evidence falls at least as fast as good / 2 * (exp(x) - 1 - x).
    below = jnp.minimum(28 / good + jnp.sqrt(56 / good), 16)
    eigenvalue_sum = problem.gain**2 * jnp.sum(problem.kernel**2 @ problem.default)
    above = jnp.maximum(jnp.log(eigenvalue_sum) - peak.log_alpha, 3 * width)
    low, high = jnp.arcsinh(-below / width), jnp.arcsinh(above / width)
    even = low + (high - low) * (jnp.arange(_NODES, dtype=width.dtype) + 0.5) / _NODES
    return peak.log_alpha + width * jnp.sinh(even), jnp.log(jnp.cosh(even))


def solve_nodes(dual: Dual, peak: Point, log_alphas: Array) -> Point:
    """The solution at each node, reached by walking down from the peak and then up from it."""
    index = jnp.arange(_NODES)
    below = jnp.sum(log_alphas < peak.measures.log_alpha)
    # This order is its own inverse.
    order = jnp.where(index < below, below - 1 - index, index)
    tolerance = max(_TOLERANCE, 4 * float(jnp.finfo(log_alphas.dtype).eps) ** 0.5)

    def visit(last: Point, node: Array) -> tuple[Point, Point]:
        point = maximise(dual, choose(node == below, peak, last), log_alphas[node], tolerance)
        return point, point

    _, points = lax.scan(visit, peak, order)
    return jax.tree.map(lambda values: values[order], points)


def average(log_ratios: Array, measures: Measures, log_widths: Array) -> tuple[Array, Array]:
    """log(rho / default) for the mean of rho, and the mean of log alpha."""
    log_weights = jax.nn.log_softmax(measures.log_evidence + log_widths)
    log_ratio = jax.nn.logsumexp(log_ratios + log_weights[:, None], axis=0)
    return log_ratio, jnp.exp(log_weights) @ measures.log_alpha
