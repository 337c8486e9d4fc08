"""A target about which nothing is known but its densities, their gradient, and prior draws."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from binojax.backend.linear_algebra import cholesky, eigh, unwhiten, whiten
from binojax.exchange.joint import Joint
from binojax.exchange.langevin import Geometry, adapt_step, langevin, open_uniforms
from binojax.exchange.target import Effort, Position, Scalar, Sweep, Target
from binojax.tracing import precise

_LANGEVIN_STEPS = 3
_ACCEPTANCE = 0.55
# Log lengths of the walks: wide enough to serve modes much narrower or broader than the metric.
_WALK_RANGE = (-4.0, 2.5)
_WALKS = 2
_CURVATURE_CHANGE = (0.05, 1e4)


def _tempered(log_prior: Scalar, energy: Scalar, beta: Scalar) -> Scalar:
    """At beta = 0 the prior is whole, also where the likelihood is zero."""
    return log_prior - jnp.where(beta > 0, beta * energy, 0)


class GenericTarget(Target):
    """`spread` is the prior's width along each coordinate.

    A rung's tuning is the log of its Langevin step, then the Cholesky factor of its metric.
    """

    joint: Joint
    spread: Position

    @property
    def active(self) -> Array:
        return jnp.ones(len(self.spread), bool)

    def log_prior(self, position: Position) -> Scalar:
        return self.joint.log_prior_and_energy(position)[0]

    def energy(self, position: Position) -> Scalar:
        return self.joint.log_prior_and_energy(position)[1]

    def factor(self, tuning: Array) -> Array:
        return tuning[1:].reshape(len(self.spread), -1)

    @precise  # a user's own derivative rules are traced only here
    def geometry(self, position: Position, beta: Scalar, factor: Array) -> Geometry:
        def log_density(position: Position) -> tuple[Scalar, Scalar]:
            log_prior, energy = self.joint.log_prior_and_energy(position)
            return _tempered(log_prior, energy, beta), energy

        (value, energy), gradient = jax.value_and_grad(log_density, has_aux=True)(position)
        # The Metropolis test corrects any drift, so a missing gradient can count as none.
        gradient = jnp.where(jnp.isfinite(gradient), gradient, 0)
        return Geometry(position, energy, value, factor, whiten(factor, gradient))

    def redraw_and_walk(
        self, key: PRNGKeyArray, position: Position, beta: Scalar, factor: Array
    ) -> Position:
        """Offer a fresh draw of the prior, and then random steps of very different lengths."""
        draw_key, key = jax.random.split(key)
        uniforms = open_uniforms(key, (2 + _WALKS, len(position) + 2))
        low, high = _WALK_RANGE
        lengths = jnp.exp(low + (high - low) * uniforms[:, 1]) / math.sqrt(len(position))
        steps = unwhiten(factor, jax.scipy.special.ndtri(uniforms[:, 2:]).T).T * lengths[:, None]
        # The first pass evaluates the start, so that the model is compiled once, not twice.
        steps = steps.at[0].set(position).at[1].set(self.joint.draw(draw_key))

        def offer(here: tuple, inputs: tuple) -> tuple[tuple, None]:
            index, step, threshold = inputs
            proposal = jnp.where(index < 2, step, here[0] + step)
            there = proposal, *self.joint.log_prior_and_energy(proposal)
            # A redraw's prior cancels against the chance of proposing it.
            before, after = (
                _tempered(jnp.where(index == 1, 0, log_prior), energy, beta)
                for _, log_prior, energy in (here, there)
            )
            passes = (jnp.log(threshold) < after - before) & jnp.isfinite(there[1])
            taken = (index == 0) | passes
            return jax.tree.map(lambda new, old: jnp.where(taken, new, old), there, here), None

        start = position, jnp.zeros(()), jnp.zeros(())
        return lax.scan(offer, start, (jnp.arange(len(steps)), steps, uniforms[:, 0]))[0][0]

    def explore(
        self, key: PRNGKeyArray, position: Position, beta: Scalar, tuning: Array, effort: Effort
    ) -> Sweep:
        walk_key, langevin_key = jax.random.split(key)
        factor = self.factor(tuning)
        sweep = langevin(
            lambda position: self.geometry(position, beta, factor),
            self.redraw_and_walk(walk_key, position, beta, factor),
            self.active,
            tuning[0],
            open_uniforms(langevin_key, (_LANGEVIN_STEPS, len(position) + 2)),
        )
        return sweep._replace(news=jnp.stack([sweep.news, beta]))

    def initial_tuning(self) -> Array:
        return jnp.concatenate([jnp.array([-0.7]), jnp.diag(1 / self.spread).ravel()])

    def adapt(self, tuning: Array, positions: Array, news: Array, rate: Scalar) -> Array:
        def adapted() -> Array:
            log_step = adapt_step(tuning[0], news[:, 0].mean() - _ACCEPTANCE, 2 * rate)
            factor = self._refitted(self.factor(tuning), positions, news[0, 1], rate)
            return jnp.concatenate([log_step[None], factor.ravel()])

        return lax.cond(rate > 0, adapted, lambda: tuning)

    @precise
    def _refitted(self, factor: Array, positions: Array, beta: Scalar, rate: Scalar) -> Array:
        """Move the metric towards the curvature that a step along each of its axes meets.

        Unlike the chains' covariance, this is the shape of the modes and not of the gaps between
        them, and it is right before the chains have settled. Unlike a Hessian, it sees kinks.
        """
        identity = jnp.eye(len(factor))
        steps = jnp.pad(unwhiten(factor, identity).T, ((1, 0), (0, 0)))

        def curvature(position: Position, side: Array) -> Array:
            near = jax.vmap(self.geometry, (0, None, None))(
                position[None] + side * steps, beta, factor
            )
            known = jnp.isfinite(near.log_density[1:] + near.log_density[0])
            return jnp.where(known[:, None], side * (near.pull[:1] - near.pull[1:]), identity)

        sides = 1.0 - 2 * (jnp.arange(len(positions)) % 2)
        values, vectors = eigh(jax.vmap(curvature)(positions, sides).mean(0))
        change = jnp.clip(jnp.abs(values), *_CURVATURE_CHANGE) ** (rate / 2)
        refitted = factor @ cholesky((vectors * change[None]) @ vectors.T)
        return jnp.where(jnp.isfinite(refitted).all(), refitted, factor)
