"""The posterior's maximum, in the coordinates in which the priors are stated."""

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array

from binojax.backend.linear_algebra import unwhiten
from binojax.deconvolution.posterior import Posterior
from binojax.model.parameter import Parameter

_MAX_STEPS = 200
_STEP_LENGTHS = (2.0, 1.0, 0.5, 0.2, 0.05, 0.01, 1e-3, 0.0)


def stated_cost(posterior: Posterior, position: Array) -> Array:
    """Minus the log posterior density of the stated values: no Jacobian of any transform."""
    stretch = posterior.each(Parameter.log_stretch, position).sum()
    return stretch - posterior.log_posterior(position)


def polish(posterior: Posterior, candidates: Array, factor: Array) -> Array:
    """Run L-BFGS from the best of `candidates`, whitened by a precision's Cholesky `factor`.

    The line search tries all its lengths at once, which compiles in a fraction of the time of a
    sequential one and is not upset by the likelihood's wall.
    """
    costs = jax.vmap(lambda position: stated_cost(posterior, position))
    optimiser = optax.scale_by_lbfgs(memory_size=8)
    root = unwhiten(factor, jnp.eye(len(factor))) * posterior.active[:, None]
    count = len(_STEP_LENGTHS)
    batches = len(candidates) // count

    def step(state: tuple) -> tuple:
        index, position, cost, whitened, memory, stalls = state
        gradient = jnp.nan_to_num(jax.grad(stated_cost, 1)(posterior, position), posinf=0, neginf=0)
        direction, remembered = optimiser.update(
            jnp.sum(root * gradient[:, None], 0), memory, whitened
        )
        lengths = jnp.array(_STEP_LENGTHS)
        # The first passes go through the candidates, so that the cost is compiled only once.
        choosing = index < batches
        trials = jnp.where(
            choosing,
            lax.dynamic_slice_in_dim(candidates, index * count, count),
            position[None] - lengths[:, None] * jnp.sum(root * direction[None], 1)[None],
        )
        values = jnp.nan_to_num(costs(trials), nan=jnp.inf, posinf=jnp.inf)
        best = jnp.argmin(values)
        better, stalled = values[best] < cost, ~choosing & ~(values[best] < cost - 1e-5)
        memory = jax.tree.map(
            lambda old, new: jnp.where(choosing | stalled, old, new), blank, remembered
        )
        return (
            index + 1,
            jnp.where(better, trials[best], position),
            jnp.minimum(values[best], cost),
            whitened - jnp.where(better & ~choosing, lengths[best] * direction, 0),
            memory,
            jnp.where(stalled, stalls + 1, 0),
        )

    zeros = jnp.zeros_like(candidates[0])
    blank = optimiser.init(zeros)
    state = jnp.int32(0), candidates[0], jnp.full((), jnp.inf, float), zeros, blank, jnp.int32(0)
    end = lax.while_loop(
        lambda state: (state[0] < batches + _MAX_STEPS) & (state[-1] < 2), step, state
    )
    return posterior.relabel(end[1])
