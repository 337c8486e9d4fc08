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

from binojax.autodiff.continuity import first_order_only, require_continuity
from binojax.autodiff.labels import traits_at
from binojax.autodiff.stated import Stated, stated_point
from binojax.backend.linear_algebra import solve
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.summary.identity import Likeness
from binojax.exchange.target import Position, Scalar
from binojax.tracing import variation

Draws = Float[Array, "chains draws dimension"]

_BATCH = 64  # likelihoods at once, which bounds the memory that a long spectrum takes
_REACH = 3.0  # posterior standard deviations within which draws follow a bound
_SLOWING = 3.0  # nats from a change of labels within which draws drift less


class Weighted(NamedTuple):
    """Draws of the stated values. `log_evidence` is zero, and there for its derivative."""

    log_evidence: Scalar
    weights: Float[Array, " count"]
    points: Float[Array, "count dimension"]


@eqx.filter_custom_jvp
def weighted(posterior: Posterior, draws: Draws, likeness: Likeness) -> Weighted:
    """The peaks of `draws` must be labelled by `likeness`."""
    positions = draws.reshape(-1, draws.shape[-1])
    points = jax.vmap(stated_point, (None, 0))(posterior, positions)
    # Under vmap a value must be batched whenever its derivative is, so these come from the draws.
    zeros = 0 * positions[:, 0]
    return Weighted(zeros[0], zeros + 1 / len(points), points)


@weighted.def_jvp
def _weighted_jvp(
    primals: tuple[Posterior, Draws, Likeness], tangents: Any
) -> tuple[Weighted, Weighted]:
    require_continuity(primals[0].forward)
    primals = first_order_only(primals)
    return weighted(*primals), _changes(*primals, tangents[0])


@jax.jit
def _changes(posterior: Posterior, draws: Draws, likeness: Likeness, tangent: Any) -> Weighted:
    points = weighted(posterior, draws, likeness).points
    reach = _reach(posterior, points)
    _, (moves, scores) = eqx.filter_jvp(
        lambda posterior: _followed(Stated.of(posterior), points, reach), (posterior,), (tangent,)
    )
    drifts, scores = _drifted(posterior, draws.reshape(points.shape), likeness, scores)
    return Weighted(scores.mean(), (scores - scores.mean()) / len(scores), moves + drifts)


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


def _drifted(
    posterior: Posterior, positions: Array, likeness: Likeness, scores: Array
) -> tuple[Array, Array]:
    """Let the draws drift with the posterior as a whole, and return the scores that are left.

    Any drift gives the same expectations. The one that best cancels the scores removes nearly all
    the noise where the parameters can make up for the change, as a peak's width does for the
    instrument's. Each half of the chains takes its drift from the other, which leaves no bias.
    """

    def mobility(position: Position) -> Scalar:
        """No draw may drift across the place where two peaks trade labels."""
        return jnp.tanh(likeness.margins(traits_at(posterior, position)) / _SLOWING).prod()

    def response(position: Position) -> tuple[Array, Array]:
        """How the score and the stated values answer a drift along each coordinate."""
        share, slope = jax.value_and_grad(mobility)(position)
        _, stretch = jax.jvp(
            lambda one: stated_point(posterior, one), (position,), (jnp.ones_like(position),)
        )
        return share * jax.grad(posterior.log_posterior)(position) + slope, share * stretch

    controls, motions = lax.map(response, positions, batch_size=_BATCH)
    sizes = controls.std(0)
    units = jnp.where(posterior.active & (sizes > 0), 1 / sizes, 0)
    controls, motions = (
        (one * units[None]).reshape(2, -1, len(units)) for one in (controls, motions)
    )

    def regress(controls: Array, scores: Array) -> Array:
        centred = controls - controls.mean(0, keepdims=True)
        covariance = jnp.matmul(centred.T, centred, precision="highest") / len(scores)
        together = jnp.mean(centred * (scores - scores.mean())[:, None], axis=0)
        return solve(covariance + 1e-5 * jnp.eye(len(units)), together)

    drift = -jax.vmap(regress)(controls, scores.reshape(2, -1))[::-1, None]
    return (drift * motions).reshape(positions.shape), scores + (drift * controls).sum(2).ravel()
