"""Langevin steps of all parameters at once, under Fisher's matrix."""

from jaxtyping import Array

from binojax.deconvolution.density import Density
from binojax.exchange.langevin import Geometry, langevin
from binojax.exchange.target import Position, Rung, Sweep


def straight(density: Density, rung: Rung, uniforms: Array, position: Position) -> Sweep:
    """One Metropolis step for every dimension + 2 `uniforms`."""

    def geometry(position: Position) -> Geometry:
        return density.surface(position, rung.beta).straight()

    rows = uniforms.reshape(-1, len(position) + 2)
    return langevin(geometry, position, density.active, rung.log_step, rows)
