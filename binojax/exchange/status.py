"""The conditions for convergence as one integer, which passes through `jit` and `vmap`."""

import enum

import jax.numpy as jnp
from jaxtyping import Array

from binojax.exchange.estimate import MIN_EFFECTIVE_SIZE, Estimate


class Status(enum.IntEnum):
    """The first condition that a run has yet to meet. More sweeps cure all but the first two."""

    CONVERGED = 0
    BAD_INPUT = 1
    IMPOSSIBLE = 2
    CHAINS_DISAGREE = 3
    FEW_ROUND_TRIPS = 4
    ESTIMATES_DISAGREE = 5
    FEW_SAMPLES = 6
    ERROR_TOO_LARGE = 7


def conditions(estimate: Estimate, tolerance: Array | float) -> dict[Status, Array]:
    """Whether each condition is met, under the status that a run has if it is not."""
    return {
        Status.IMPOSSIBLE: estimate.free_energy != jnp.inf,
        Status.CHAINS_DISAGREE: estimate.chains_agree,
        Status.FEW_ROUND_TRIPS: estimate.has_travelled,
        Status.ESTIMATES_DISAGREE: estimate.confirms(estimate.free_energy, estimate.error),
        Status.FEW_SAMPLES: estimate.effective_size >= MIN_EFFECTIVE_SIZE,
        Status.ERROR_TOO_LARGE: estimate.error < tolerance,
    }


def status_of(estimate: Estimate, tolerance: Array | float) -> Array:
    met = conditions(estimate, tolerance)
    unmet = list(map(jnp.logical_not, met.values()))
    return jnp.select(unmet, list(map(int, met)), int(Status.CONVERGED)).astype(jnp.int32)
