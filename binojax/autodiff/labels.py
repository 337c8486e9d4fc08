"""The peaks of a run's draws, each under one label."""

import jax
from jaxtyping import Array

from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.summary.identity import Likeness, identify, traits
from binojax.exchange.target import Position


def traits_at(posterior: Posterior, position: Position) -> Array:
    forward = posterior.forward
    return traits(jax.vmap(forward.peak_values, (None, 0))(*forward.split(position)))


def labelled(posterior: Posterior, draws: Array) -> tuple[Likeness, Array]:
    """The labels' likeness, and `draws` with their peaks in its order."""
    forward, positions = posterior.forward, draws.reshape(-1, draws.shape[-1])
    likeness, order = identify(jax.vmap(traits_at, (None, 0))(posterior, positions))

    def in_order(position: Position, order: Array) -> Position:
        singles, rows = forward.split(position)
        return forward.join(singles, rows[order])

    return likeness, jax.vmap(in_order)(positions, order).reshape(draws.shape)
