"""A Hamiltonian step of all the lines that the pilot found, under the pilot's own curvature.

With many parameters, a metric that follows the position is dear and makes steps fail. This one is
fixed, so a step costs a few gradients and no factorisation. A peak that is at none of the pilot's
sites stays put, and cannot hold the others up.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array

from binojax.deconvolution.density import Density
from binojax.exchange.target import Position, Rung, Scalar, Sweep

_LEAPS = 4


def hamiltonian(density: Density, rung: Rung, uniforms: Array, position: Position) -> Sweep:
    """One Metropolis step, from dimension + 2 `uniforms`."""
    forward, frame, used, (beta, log_step) = density.forward, density.frame, density.used, rung
    assert frame

    def log_density(position: Position) -> tuple[Scalar, Scalar]:
        energy = density.energy(position)
        return density.log_prior(position) - beta * energy, energy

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
    return Sweep(end, energy, jnp.exp(jnp.minimum(log_ratio, 0)))
