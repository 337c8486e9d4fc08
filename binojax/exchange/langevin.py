"""Metropolis-adjusted Langevin steps under a metric that depends on the position."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.backend.linear_algebra import cholesky, epsilon, unwhiten, whiten
from binojax.exchange.target import LocalGaussian, Position, Scalar, Sweep

_STEP_JITTER = 1.5  # range of the log step, for regions stiffer than the rung's average


class Geometry(NamedTuple):
    """A density near one point: `factor` is the metric's Cholesky factor, and `pull` the
    gradient of the log density in the coordinates which that factor whitens."""

    position: Position
    energy: Scalar
    log_density: Scalar
    factor: Array
    pull: Array

    @classmethod
    def at(
        cls, position: Position, energy: Scalar, log_density: Scalar, gradient: Array, metric: Array
    ) -> "Geometry":
        metric = metric * (1 + ridge() * jnp.eye(len(position)))
        factor = cholesky(metric)
        pull = whiten(factor, gradient)
        return cls(position, energy, log_density, factor, pull)

    def moved(self, whitened_step: Array) -> Position:
        return self.position + unwhiten(self.factor, whitened_step)


def ridge() -> float:
    """Added to a metric's diagonal, relatively, so that rounding cannot make it indefinite."""
    return 16 * epsilon()


def step_size(log_step: Scalar, uniform: Scalar) -> tuple[Scalar, Scalar]:
    """The size of the noise, and the share of the Newton step that goes with it."""
    size = jnp.exp(jnp.minimum(log_step + _STEP_JITTER * (uniform - 0.5), 0))
    return size, 1 - jnp.sqrt(1 - size**2)


def log_determinant(factor: Array) -> Scalar:
    return jnp.sum(jnp.log(jnp.diagonal(factor)))


def langevin(
    geometry: Callable[[Position], Geometry],
    position: Position,
    active: Array,
    log_step: Scalar,
    uniforms: Array,
) -> Sweep:
    """Take one step per row of `uniforms` (dimension + 2 wide).

    The sweep's news is the mean acceptance. A step of 1 draws afresh from the
    local Gaussian, and a Gaussian target whose precision is the metric accepts every step.
    """

    def step(here: Geometry, inputs: tuple[Array, Array, Array]) -> tuple[Geometry, Array]:
        is_first, noise, (jitter, threshold) = inputs
        size, drift = step_size(log_step, jitter)
        proposal = jnp.where(is_first, position, here.moved(drift * here.pull + size * noise))
        there = geometry(proposal)
        way_back = jnp.sum(there.factor * (here.position - proposal)[:, None], axis=0)
        noise_back = (way_back - drift * there.pull) / size
        log_ratio = (there.log_density - here.log_density) + jnp.sum(
            jnp.log(jnp.diagonal(there.factor) / jnp.diagonal(here.factor))
            + (noise**2 - noise_back**2) / 2
        )
        taken = is_first | (jnp.log(threshold) < log_ratio)
        acceptance = jnp.where(jnp.isnan(log_ratio), 0, jnp.exp(jnp.minimum(log_ratio, 0)))
        return jax.tree.map(lambda new, old: jnp.where(taken, new, old), there, here), acceptance

    # An extra first pass evaluates the start, so that `geometry` is compiled once, not twice.
    uniforms = jnp.concatenate([uniforms[:1], uniforms])
    noise = jnp.where(active[None], jax.scipy.special.ndtri(uniforms[:, 2:]), 0)
    zero = jnp.zeros((), position.dtype)
    blank = Geometry(position, zero, zero, jnp.eye(len(position)), jnp.zeros_like(position))
    end, acceptance = lax.scan(
        step, blank, (jnp.arange(len(uniforms)) == 0, noise, uniforms[:, :2])
    )
    return Sweep(
        end.position,
        end.energy,
        acceptance[1:].mean(),
        LocalGaussian(end.moved(end.pull), end.factor),
    )


def adapt_step(log_step: Array, excess_acceptance: Array, rate: Array) -> Array:
    """Lengthen steps that pass too often. NaN, from a move that was skipped, changes nothing."""
    return jnp.clip(log_step + rate * jnp.nan_to_num(excess_acceptance), -12, _STEP_JITTER / 3)


def open_uniforms(key: Array, shape: tuple[int, ...]) -> Array:
    """Uniform numbers that are never 0 or 1, so that every quantile function is finite."""
    return jax.random.uniform(key, shape, minval=epsilon() / 4)
