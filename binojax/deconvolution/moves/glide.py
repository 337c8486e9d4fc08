"""A Langevin step of all parameters at once that follows the bends of the posterior.

Where peaks overlap on precise data, the posterior is a thin curved ridge, and a straight step
leaves it almost at once. So the step is taken in a chart that measures how the fitted curve has
changed, not how the parameters have, and a few chord iterations find the parameters that belong to
it. The chart's Jacobian enters the acceptance, and a step is refused unless the same iterations
find the way back.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.backend.linear_algebra import epsilon, log_abs_determinant, unwhiten, whiten
from binojax.deconvolution.density import Density, Surface
from binojax.exchange.langevin import Geometry, log_determinant, ridge, step_size
from binojax.exchange.target import LocalGaussian, Position, Rung, Sweep

_MAX_ITERATIONS = 7
_TOLERANCE = 0.01  # in standard deviations of the step's Gaussian
# The share of a straight step's limit on length that a curved step still needs.
_BENDING_LEFT = 0.02


class _Chart(NamedTuple):
    surface: Surface
    geometry: Geometry
    diagonal: Array

    @classmethod
    def at(cls, surface: Surface) -> "_Chart":
        diagonal = surface.diagonal + _BENDING_LEFT * surface.bending
        geometry = surface.geometry(diagonal)
        return cls(surface, geometry, diagonal + ridge() * jnp.diagonal(surface.fisher))

    def coordinates(self, position: Position, mean: Array) -> Array:
        """Whitened displacement, exactly so where the model is linear."""
        surface = self.surface
        change = jnp.sum(surface.weighted * (mean - surface.mean)[None], axis=1)
        change += self.diagonal * (position - surface.position)
        return whiten(self.geometry.factor, change)

    def tolerance(self) -> Array:
        """No finer than the rounding of a position allows."""
        spacing = epsilon() * (1 + jnp.abs(self.surface.position))
        return _TOLERANCE + jnp.sqrt(jnp.sum(jnp.diagonal(self.surface.fisher) * spacing**2))

    def locate(self, goal: Array, mean_at: Callable[[Position], Array]) -> tuple[Position, Array]:
        """The position with these coordinates, and whether the search converged."""
        tolerance = self.tolerance() ** 2

        def iterate(state: tuple) -> tuple:
            count, position, miss, _ = state
            position += unwhiten(self.geometry.factor, miss)
            left = goal - self.coordinates(position, mean_at(position))
            size = jnp.sum(left**2)
            closing = (count == 0) | (size < 0.6 * jnp.sum(miss**2))
            return (
                count + 1,
                position,
                left,
                closing & (size > tolerance) & (count + 1 < _MAX_ITERATIONS),
            )

        start = jnp.int32(0), self.surface.position, goal, jnp.bool(True)
        _, position, miss, _ = lax.while_loop(lambda state: state[3], iterate, start)
        return position, jnp.sum(miss**2) <= tolerance


def glide(density: Density, rung: Rung, uniforms: Array, position: Position) -> Sweep:
    """One Metropolis step, from dimension + 2 `uniforms`."""
    size, drift = step_size(rung.log_step, uniforms[0])
    noise = jnp.where(density.active, jax.scipy.special.ndtri(uniforms[2:]), 0)

    def mean_at(position: Position) -> Array:
        return density.likelihood.mean_at(position, density.used)

    def leg(state: tuple[Position, Array], outward: Array) -> tuple[tuple[Position, Array], tuple]:
        chart = _Chart.at(density.surface(state[0], rung.beta))
        back = chart.coordinates(position, state[1])
        goal = jnp.where(outward, drift * chart.geometry.pull + size * noise, back)
        end, converged = chart.locate(goal, mean_at)
        return (end, chart.surface.mean), (chart, goal, converged)

    # The way out and the way back share their compiled code.
    start = position, jnp.zeros(jax.eval_shape(mean_at, position).shape)
    (returned, _), (charts, goals, converged) = lax.scan(leg, start, jnp.array([True, False]))
    surfaces, geometries = charts.surface, charts.geometry
    astray = jnp.sum(geometries.factor[1] * (returned - position)[:, None], axis=0)
    reversible = converged.all() & (
        jnp.sum(astray**2) < (0.1 * size + 8 * jax.vmap(_Chart.tolerance)(charts)[1]) ** 2
    )

    crossed = jnp.einsum(
        "lim,ljm->lij", surfaces.weighted, surfaces.tangents[::-1], precision="highest"
    )
    log_jacobians = jax.vmap(log_abs_determinant)(crossed + jax.vmap(jnp.diag)(charts.diagonal))
    log_jacobians -= jax.vmap(log_determinant)(geometries.factor)
    noise_back = (goals[1] - drift * geometries.pull[1]) / size
    log_ratio = jnp.diff(surfaces.log_density)[0] + jnp.diff(log_jacobians)[0]
    log_ratio += jnp.sum(noise**2 - noise_back**2) / 2
    log_ratio = jnp.where(reversible & ~jnp.isnan(log_ratio), log_ratio, -jnp.inf)

    taken = jnp.log(uniforms[1]) < log_ratio
    end = jax.tree.map(lambda both: jnp.where(taken, both[1], both[0]), surfaces)
    straight = end.straight()
    nearby = LocalGaussian(straight.moved(straight.pull), straight.factor)
    return Sweep(end.position, end.energy, jnp.exp(jnp.minimum(log_ratio, 0)), nearby)
