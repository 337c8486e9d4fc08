"""Derivatives of the evidence and of posterior means, from draws that are never differentiated.

When the inputs change, each draw keeps its place and changes its weight, which gives
d log Z = E[d log(prior * likelihood)]. That formula has no boundary term at the likelihood's wall,
because the likelihood falls to zero there continuously. It would have one where a prior's bound
moves, so the draws near such a bound move with it.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from binojax.deconvolution.posterior import Posterior
from binojax.exchange.target import Position, Scalar
from binojax.pipeline.continuity import first_order_only, require_continuity
from binojax.pipeline.stated import Stated, stated_point
from binojax.tracing import variation

Draws = Float[Array, "chains draws dimension"]

_BATCH = 64  # likelihoods at once, which bounds the memory that a long spectrum takes
_REACH = 3.0  # posterior standard deviations within which draws follow a bound


class Weighted(NamedTuple):
    """Draws of the stated values. `log_evidence` is zero, and there for its derivative."""

    log_evidence: Scalar
    weights: Float[Array, " count"]
    points: Float[Array, "count dimension"]


@eqx.filter_custom_jvp
def weighted(posterior: Posterior, draws: Draws) -> Weighted:
    positions = draws.reshape(-1, draws.shape[-1])
    points = jax.vmap(stated_point, (None, 0))(posterior, positions)
    # Under vmap a value must be batched whenever its derivative is, so these come from the draws.
    zeros = 0 * positions[:, 0]
    return Weighted(zeros[0], zeros + 1 / len(points), points)


@weighted.def_jvp
def _weighted_jvp(primals: tuple[Posterior, Draws], tangents: Any) -> tuple[Weighted, Weighted]:
    require_continuity(primals[0].forward)
    posterior, draws = first_order_only(primals)
    return weighted(posterior, draws), _changes(posterior, draws, tangents[0])


@jax.jit
def _changes(posterior: Posterior, draws: Draws, tangent: Any) -> Weighted:
    points = weighted(posterior, draws).points
    reach = _reach(posterior, points)
    _, (moves, scores) = eqx.filter_jvp(
        lambda posterior: _followed(Stated.of(posterior), points, reach), (posterior,), (tangent,)
    )
    weights = _controlled_weights(posterior, draws)
    mean = jnp.sum(weights * scores)
    return Weighted(mean, weights * (scores - mean), moves)


def _reach(posterior: Posterior, points: Array) -> Position:
    """The same for every peak, so that the draws' motion does not depend on their labels."""
    forward = posterior.forward
    singles, rows = forward.split(jnp.log(jnp.maximum(points.std(0), 1e-30)))
    shared = jnp.broadcast_to(rows.mean(0, keepdims=True), rows.shape)
    return _REACH * jnp.exp(forward.join(singles, shared))


def _followed(stated: Stated, points: Array, reach: Position) -> tuple[Array, Array]:
    """The points as they follow the bounds, and their log densities with that motion's Jacobian.

    Far from a bound a point stays put: moving it through a sharp posterior would only add noise.
    """
    ends = jnp.stack([stated.low, stated.high])
    shifts = variation(jnp.where(jnp.isfinite(ends), ends, 0))
    ends = lax.stop_gradient(ends)
    reach = jnp.minimum(reach, ends[1] - ends[0])

    def shares(point: Position) -> Array:
        inward = jnp.stack([point - ends[0], ends[1] - point])
        part = jnp.minimum(inward, reach[None]) / reach[None]
        return 1 - part**2 * (3 - 2 * part)

    @jax.checkpoint
    def follow(point: Position) -> tuple[Position, Scalar]:
        share, slope = jax.jvp(shares, (point,), (jnp.ones_like(point),))
        moved = point + jnp.sum(share * shifts, axis=0)
        log_jacobian = jnp.sum(slope * shifts, where=stated.posterior.active[None])
        return moved, stated.log_density(moved) + log_jacobian

    return lax.map(follow, points, batch_size=_BATCH)


def _controlled_weights(posterior: Posterior, draws: Draws) -> Array:
    """Weights that regress out the posterior's own slopes, whose means are known to be zero.

    This removes the part of the noise that is linear in the parameters: nearly all of it where
    the parameters can make up for the change, as a peak's width does for the instrument's. Each
    half of the chains takes its regression from the other half, which leaves no bias.
    """
    positions = draws.reshape(-1, draws.shape[-1])

    def gaps(position: Position) -> Array:
        keys = posterior.watched(position)[0][: posterior.slots]
        return jnp.diff(keys)

    typical_gaps = jnp.maximum(jax.vmap(gaps)(positions).std(0), 1e-30)

    def control(position: Position) -> Array:
        # The identity needs a factor that vanishes where two peaks would trade labels.
        apart, slope = jax.value_and_grad(lambda one: jnp.tanh(gaps(one) / typical_gaps).prod())(
            position
        )
        return apart * jax.grad(posterior.log_posterior)(position) + slope

    controls = lax.map(control, positions, batch_size=_BATCH)
    sizes = controls.std(0)
    controls = jnp.where((posterior.active & (sizes > 0))[None], controls / sizes[None], 0)
    halves = controls.reshape(2, -1, len(sizes))

    def weights(own: Array, other: Array) -> Array:
        centred = own - own.mean(0, keepdims=True)
        covariance = jnp.matmul(centred.T, centred, precision="highest") / len(own)
        pull = jnp.linalg.solve(covariance + 1e-5 * jnp.eye(len(sizes)), other.mean(0))
        return 1 - jnp.sum(centred * pull[None], axis=1)

    return jax.vmap(weights)(halves, halves[::-1]).ravel() / len(positions)
