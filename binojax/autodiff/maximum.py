"""The posterior's maximum to rounding error, and its derivative by the implicit function rule."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.autodiff.continuity import first_order_only
from binojax.autodiff.stated import Stated, stated_point
from binojax.backend.linear_algebra import cholesky_solve, symmetric_cholesky
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.summary.polish import polish
from binojax.exchange.target import Position

_NEWTON_STEPS = 24
_NEAR_BOUND = 0.1  # posterior standard deviations
_STATIONARY = 1e4  # roundings that may be left to gain at a maximum


class Stationary(NamedTuple):
    """`side` is -1 or +1 for a value held by its lower or upper bound, and else 0. `factor` is
    Cholesky's of the others' curvature, and `step` Newton's. `remainder` is twice its gain."""

    point: Position
    log_density: Array
    side: Array
    factor: Array
    step: Position
    remainder: Array


def _free(stated: Stated, side: Array) -> Array:
    return stated.posterior.active & (side == 0)


def _survey(stated: Stated, point: Position, spread: Position) -> Stationary:
    (value, slope), along = jax.linearize(jax.value_and_grad(stated.log_density), point)
    curvature = -jax.vmap(along)(jnp.eye(len(point)))[1]
    bound = jnp.where(slope > 0, stated.high, stated.low)
    distance = jnp.abs(bound - point)
    held = (distance < _NEAR_BOUND * spread) & (distance * jnp.diagonal(curvature) < jnp.abs(slope))
    side = jnp.where(held & stated.posterior.active, jnp.sign(slope), 0)
    free = _free(stated, side)
    factor = symmetric_cholesky(
        jnp.where(free[None] & free[:, None], curvature, jnp.eye(len(point)))
    )
    step = jnp.where(side == 0, cholesky_solve(factor, jnp.where(free, slope, 0)), bound - point)
    return Stationary(point, value, side, factor, step, jnp.sum(slope * step))


@jax.jit
def locate(posterior: Posterior, modes: Array, draws: Array, factor: Array) -> Stationary:
    """Newton's method finishes what `polish` begins, and can land on a bound, as that cannot."""
    positions = draws.reshape(-1, draws.shape[-1])
    candidates = jnp.concatenate([modes, positions[:: len(positions) // 64]])
    start = stated_point(posterior, polish(posterior, candidates, factor))
    stated = Stated.of(posterior)
    spread = jax.vmap(stated_point, (None, 0))(posterior, positions).std(0)
    rounding = 100 * jnp.finfo(start.dtype).eps * len(posterior.likelihood.measured)

    def improve(index: Array, state: tuple[Stationary, Array]) -> tuple[Stationary, Array]:
        here, length = state
        trial = jnp.clip(here.point + length * jnp.nan_to_num(here.step), stated.low, stated.high)
        there = _survey(stated, trial, spread)
        gain = there.log_density - here.log_density
        # Near the top, rounding hides the gain but not the slope.
        better = (gain > rounding) | ((gain > -rounding) & (there.remainder < here.remainder))
        taken = better | (index == 0)
        best = jax.tree.map(lambda new, old: jnp.where(taken, new, old), there, here)
        return best, jnp.where(taken, 1, length / 2)

    zero, zeros = jnp.zeros(()), jnp.zeros_like(start)
    blank = Stationary(start, zero, zeros, jnp.eye(len(start)), zeros, zero)
    return lax.fori_loop(0, _NEWTON_STEPS, improve, (blank, zero))[0]


@eqx.filter_custom_jvp
def followed(posterior: Posterior, found: Stationary) -> Position:
    """The maximum, which moves so that its slopes stay zero and its held values on their bounds.

    The derivative is NaN where those equations do not hold: on a kink, a pole or a flat ridge.
    """
    return found.point


@followed.def_jvp
def _followed_jvp(primals: tuple[Posterior, Stationary], tangents: Any) -> tuple[Array, Array]:
    posterior, found = first_order_only(primals)
    return found.point, _change(posterior, found, tangents[0])


@jax.jit
def _change(posterior: Posterior, found: Stationary, tangent: Any) -> Position:
    def held_and_slope(posterior: Posterior) -> tuple[Position, Position]:
        stated = Stated.of(posterior)
        bound = jnp.where(found.side > 0, stated.high, stated.low)
        point = jnp.where(found.side == 0, found.point, bound)
        return point, jnp.where(_free(stated, found.side), jax.grad(stated.log_density)(point), 0)

    _, (carried, pushed) = eqx.filter_jvp(held_and_slope, (posterior,), (tangent,))
    is_stationary = found.remainder < _STATIONARY * jnp.finfo(carried.dtype).eps
    change = carried + cholesky_solve(found.factor, pushed)
    return change * jnp.where(is_stationary, 1, jnp.nan)
