"""A posterior over the parameters as their priors state them, with no squashing transform."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.summary.conclusion import named_values, position_names
from binojax.exchange.target import Position, Scalar
from binojax.model.parameter import Parameter


def _every_slot(posterior: Posterior) -> Posterior:
    """An empty slot too needs sensible values, or its zero weight would multiply NaN."""
    return dataclasses.replace(posterior, peaks=jnp.int32(posterior.slots))


def stated_point(posterior: Posterior, position: Position) -> Position:
    return _every_slot(posterior).each(Parameter.unsquashed_coordinate, position)


class Stated(eqx.Module):
    """A point holds stated values, with positions measured from the axis's middle.
    `low` and `high` are the ends of each one's support."""

    posterior: Posterior
    low: Position
    high: Position

    @classmethod
    def of(cls, posterior: Posterior) -> "Stated":
        def is_parameter(node: object) -> bool:
            return isinstance(node, Parameter)

        def ends(side: int) -> Array:
            return _every_slot(posterior).each(
                lambda one, like: jnp.full_like(like, one.unsquashed_ends[side]),
                jnp.zeros(len(posterior.free)),
            )

        unsquashed = jax.tree.map(
            lambda one: one.unsquashed() if is_parameter(one) else one,
            posterior,
            is_leaf=is_parameter,
        )
        return cls(unsquashed, ends(0), ends(1))

    def log_density(self, point: Position) -> Scalar:
        """Of prior times likelihood, less the noise's constant."""
        posterior = self.posterior
        energy = posterior.likelihood.energy_at(point, posterior.used)
        return posterior.each(Parameter.log_density, point).sum() - energy

    def named(self, point: Position, peaks: int) -> dict[str, Array]:
        """Every reported quantity, with positions still measured from the middle."""
        named = named_values(self.posterior.forward, point)
        return {name: one if "." in name else one[:peaks] for name, one in named.items()}

    def on_axis(self, named: dict[str, Array]) -> dict[str, Array]:
        forward = self.posterior.forward
        positions = position_names(forward)
        return {
            name: one + forward.axis.middle if name in positions else one
            for name, one in named.items()
        }
