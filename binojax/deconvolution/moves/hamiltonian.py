"""A Hamiltonian step of all the lines that the pilot found, under the pilot's own curvature.

With many parameters, a metric that follows the position is dear and makes steps fail. This one is
fixed, so a step costs a few gradients and no factorisation. A peak that is at none of the pilot's
sites stays put, and cannot hold the others up.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float

from binojax.exchange.target import Position, Scalar
from binojax.model.forward import Forward

_LEAPS = 4
_WITHIN = 7.0  # standard deviations of a site


class Frame(NamedTuple):
    """Along each of the `axes`, the start density's precision is 1 and the posterior's is its
    `stiffness`. The `sites` are the pilot's peaks, and `reach` their standard deviations."""

    axes: Float[Array, "dimension dimension"]
    stiffness: Float[Array, " dimension"]
    sites: Float[Array, "slots coordinates"]
    reach: Float[Array, "slots coordinates"]

    @classmethod
    def of(cls, forward: Forward, mode: Any, curvature: Any, start_sd: np.ndarray) -> "Frame":
        """On the host."""
        scaled = np.nan_to_num(np.asarray(curvature, float) * np.outer(start_sd, start_sd))
        stiffness, turn = np.linalg.eigh(scaled)
        # The prior's share of the curvature keeps it above this, but for rounding.
        stiffness = np.maximum(stiffness, 1e-3)
        axes = start_sd[:, None] * turn
        sd: Any = np.sqrt(np.sum(axes**2 / stiffness, axis=1))
        fields: Any = axes, stiffness, *(forward.split(one)[1] for one in (mode, sd))
        return cls(*fields)

    def seats(self, rows: Array, used: Array) -> Bool[Array, "sites peaks"]:
        """Each site's nearest peak, if that is near."""
        apart = (jnp.abs(rows.T[:, None] - self.sites.T[..., None]) / self.reach.T[..., None]).max(
            0
        )
        apart = jnp.where(used[:, None] & used[None], apart, jnp.inf)
        nearest = (apart == apart.min(1, keepdims=True)) & (apart == apart.min(0, keepdims=True))
        return nearest & (apart < _WITHIN)


def hamiltonian(
    log_density: Callable[[Position], tuple[Scalar, Scalar]],
    forward: Forward,
    frame: Frame,
    used: Array,
    position: Position,
    beta: Scalar,
    log_step: Scalar,
    uniforms: Array,
) -> tuple[Position, Scalar, Scalar]:
    """One Metropolis step, from dimension + 2 `uniforms`. `log_density` also gives the energy.

    Returns the position, its energy, and the acceptance.
    """
    seats = frame.seats(forward.split(position)[1], used)
    scales = jnp.exp(log_step) * (0.6 + 0.8 * uniforms[0])
    scales *= lax.rsqrt(beta * frame.stiffness + 1 - beta)

    def displacement(momentum: Array) -> Position:
        change = jnp.matmul(scales * momentum, frame.axes.T, precision="highest")
        singles, by_site = forward.split(change)
        return forward.join(singles, jnp.sum(seats[..., None] * by_site[:, None], axis=0))

    force = jax.linear_transpose(displacement, position)

    def leap(state: tuple[Position, Array], share: Array) -> tuple[tuple[Position, Array], tuple]:
        here, momentum = state
        (value, energy), gradient = jax.value_and_grad(log_density, has_aux=True)(here)
        momentum += share * force(gradient)[0]
        return (here + displacement(momentum), momentum), (here, value, energy)

    first = ndtri(uniforms[2:])
    shares = jnp.array([0.5, *[1.0] * (_LEAPS - 1), 0.5])
    (_, last), (places, values, energies) = lax.scan(leap, (position, first), shares)
    log_ratio = values[-1] - values[0] + jnp.sum(first**2 - last**2) / 2
    # The way back must move the same peaks along the same axes.
    is_reversible = (frame.seats(forward.split(places[-1])[1], used) == seats).all()
    log_ratio = jnp.where(is_reversible & (log_ratio < jnp.inf), log_ratio, -jnp.inf)
    taken = jnp.log(uniforms[1]) < log_ratio
    end, energy = (jnp.where(taken, one[-1], one[0]) for one in (places, energies))
    return end, energy, jnp.exp(jnp.minimum(log_ratio, 0))
