"""A density fitted to the posterior during burn-in, which the cold replicas can leap to.

It is a mixture of the local Gaussians at past cold states, so it follows curved ridges and weighs
modes as the chains did, with nothing to optimise. The same weights that decide the leaps give the
bridge estimate of the free energy.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import gammaln, logsumexp, ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from binojax.backend.linear_algebra import whiten
from binojax.exchange.langevin import open_uniforms
from binojax.exchange.target import LocalGaussian, Position, Target, choose
from binojax.exchange.width import Width

TRIES = 16
_FREEDOM = 8  # each Gaussian gets Student's tails, which reach into the gaps between them


class Reference(NamedTuple):
    """Precisions are `factors @ factors.T`, and covariances `roots.T @ roots`."""

    means: Float[Array, "components dimension"]
    factors: Float[Array, "components dimension dimension"]
    roots: Float[Array, "components dimension dimension"]

    @classmethod
    def of(cls, gaussians: LocalGaussian) -> "Reference":
        identity = jnp.eye(gaussians.mean.shape[1])
        roots = jax.vmap(lambda factor: whiten(factor, identity))(gaussians.factor)
        return cls(*gaussians, roots)

    def draw(self, key: PRNGKeyArray, count: int, active: Array) -> Array:
        dimension = len(active)
        uniforms = open_uniforms(key, (count, 1 + dimension + _FREEDOM // 2))
        chosen = (uniforms[:, 0] * len(self.means)).astype(jnp.int32)
        chi_square = -2 * jnp.log(uniforms[:, 1 + dimension :]).sum(1, keepdims=True)
        noise = (
            ndtri(uniforms[:, 1 : 1 + dimension]) * jnp.sqrt(_FREEDOM / chi_square) * active[None]
        )
        return self.means[chosen] + jnp.sum(self.roots[chosen] * noise[..., None], axis=1)

    def log_density(self, points: Float[Array, "count dimension"], active: Array) -> Array:
        # One large product whitens every point for every component. Measuring from a point
        # nearby keeps its cancellation harmless in float32.
        origin = self.means[0]
        apart, means = (
            jnp.where(active[None], one - origin[None], 0) for one in (points, self.means)
        )
        offsets = jnp.sum(self.factors * means[..., None], axis=1).T
        whitened = jnp.einsum(
            "ni,ijc->njc", apart, jnp.moveaxis(self.factors, 0, 2), precision="highest"
        )
        squares = jnp.sum((whitened - offsets[None]) ** 2, axis=1)
        log_determinants = jnp.log(jnp.diagonal(self.factors, axis1=1, axis2=2)).sum(1)
        power = (_FREEDOM + active.sum()) / 2
        each = log_determinants[None] - power * jnp.log(1 + squares / _FREEDOM)
        constant = math.lgamma(_FREEDOM / 2) + math.log(len(self.means))
        volume = active.sum() / 2 * math.log(_FREEDOM * math.pi) - gammaln(power)
        return logsumexp(each, axis=1) - volume - constant


def refresh(
    pool: LocalGaussian, fresh: LocalGaussian, key: PRNGKeyArray, share: Array
) -> LocalGaussian:
    """Replace about `share` of the pool by the latest of the `fresh` Gaussians."""
    count = len(pool.mean)
    spare = max(len(fresh.mean) - count, 0)
    chosen = jnp.arange(spare, spare + count) % len(fresh.mean)
    fresh = jax.tree.map(lambda one: one[chosen], fresh)
    usable = jnp.isfinite(fresh.mean).all(1) & jnp.isfinite(fresh.factor).all((1, 2))
    replaced = usable & (jax.random.uniform(key, (count,)) < share)
    return jax.tree.map(lambda new, old: choose(replaced, new, old), fresh, pool)


def log_weights(target: Target, reference: Reference, positions: Array, energies: Array) -> Array:
    """log (prior * likelihood / reference). Positions out of label order weigh nothing."""
    in_order = jnp.all(jax.vmap(target.relabel)(positions) == positions, axis=1)
    log_priors = jax.vmap(target.log_prior)(positions)
    weights = log_priors - reference.log_density(positions, target.active) - energies
    return jnp.where(in_order & (energies < target.wall) & ~jnp.isnan(weights), weights, -jnp.inf)


class Offers(NamedTuple):
    """Draws of the reference, `TRIES` for each chain and sweep."""

    position: Array
    energy: Array
    log_weight: Array


def make_offers(
    target: Target, reference: Reference, key: PRNGKeyArray, sweeps: int, width: Width
) -> Offers:
    chains = width.chains
    size = sweeps * chains * TRIES if width.lockstep else 32

    def batch(key: PRNGKeyArray) -> Offers:
        positions = reference.draw(key, size, target.active)
        energies = jax.vmap(target.energy)(positions)
        return Offers(positions, energies, log_weights(target, reference, positions, energies))

    offers = lax.map(batch, jax.random.split(key, sweeps * chains * TRIES // size))
    return jax.tree.map(lambda one: one.reshape(sweeps, chains, TRIES, *one.shape[2:]), offers)


def leap(
    position: Position, energy: Array, log_weight: Array, offers: Offers, gumbel: Array
) -> tuple[Position, Array]:
    """Choose among the present state and the offers, in proportion to their weights."""
    scores = offers.log_weight + gumbel[1:]
    best = jnp.argmax(scores)
    taken = scores[best] > log_weight + gumbel[0]
    return jnp.where(taken, offers.position[best], position), jnp.where(
        taken, offers.energy[best], energy
    )
