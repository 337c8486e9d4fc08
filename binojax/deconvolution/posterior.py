"""A `Density` as a target for replica exchange: which moves make a sweep, and their tuning."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from binojax.deconvolution.density import Density
from binojax.deconvolution.moves.glide import glide
from binojax.deconvolution.moves.hamiltonian import hamiltonian
from binojax.deconvolution.moves.peaks import peak_moves, uniforms_needed
from binojax.deconvolution.moves.straight import straight
from binojax.exchange.langevin import adapt_step, open_uniforms
from binojax.exchange.target import Effort, LocalGaussian, Position, Rung, Scalar, Sweep

_STRAIGHT_STEPS = 2
_COLD_GLIDES, _LOCKSTEP_GLIDES = 4, 2


class Posterior(Density):
    has_cheap_moves: ClassVar[bool] = True

    def explore(
        self, key: PRNGKeyArray, position: Position, beta: Scalar, tuning: Array, effort: Effort
    ) -> Sweep:
        split, rungs = uniforms_needed(self), [Rung(beta, one) for one in tuning]
        uniforms = open_uniforms(key, (split + (_COLD_GLIDES + 1) * (len(position) + 2),))
        for_steps = uniforms[split:].reshape(_COLD_GLIDES + 1, -1)
        sweep = walked = peak_moves(self, rungs[0], uniforms[:split], position, effort)
        if effort.lockstep and not effort.thorough:
            return walked._replace(news=jnp.full_like(tuning, jnp.nan).at[0].set(walked.news))
        # Without peaks, nothing has moved yet.
        thorough: Array | bool = effort.lockstep or effort.thorough | (self.peaks == 0)
        leapt = []
        if self.frame:
            sweep = jax.lax.cond(
                thorough,
                lambda: hamiltonian(self, rungs[2], for_steps[-1], walked.position),
                lambda: walked._replace(news=jnp.full_like(walked.news, jnp.nan)),
            )
            # The cold rungs still need the local Gaussians of a Langevin step.
            leapt, thorough = [sweep.news], thorough & (effort.hard | effort.cold)

        def step(index: Array, last: Sweep) -> Sweep:
            numbers = for_steps[: 1 if self.frame else _STRAIGHT_STEPS]
            move, numbers = (glide, for_steps[index]) if effort.hard else (straight, numbers)
            moved = move(self, rungs[1], numbers, self.relabel(last.position))
            return moved._replace(news=last.news + moved.news)

        unused = LocalGaussian(position, jnp.zeros((len(position),) * 2))
        glides = _LOCKSTEP_GLIDES if effort.lockstep else jnp.where(effort.cold, _COLD_GLIDES, 1)
        count = thorough * (glides if effort.hard else 1)
        sweep = jax.lax.fori_loop(0, count, step, sweep._replace(news=jnp.zeros(()), nearby=unused))
        return sweep._replace(news=jnp.stack([walked.news, sweep.news / count, *leapt]))

    def initial_tuning(self) -> Array:
        """The log steps of the walk, of the move of all parameters, and of the leapfrog."""
        return jnp.array([0.0, -0.7, -0.9])[: 3 if self.frame else 2]

    def adapt(self, tuning: Array, positions: Array, news: Array, rate: Scalar) -> Array:
        wanted, pace = jnp.array([[0.3, 0.5, 0.65], [1, 2, 1]])[:, : len(tuning)]
        return adapt_step(tuning, news.mean(0) - wanted, rate * pace)
