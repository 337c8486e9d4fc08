"""The posterior of one model with K peaks on one spectrum, as a target for replica exchange."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.likelihood import Likelihood
from binojax.deconvolution.moves import peaks as moves
from binojax.deconvolution.moves.glide import Surface, glide
from binojax.deconvolution.moves.hamiltonian import Frame, hamiltonian
from binojax.deconvolution.moves.jumps import Atlas
from binojax.deconvolution.spacing import Spacing
from binojax.exchange.langevin import adapt_step, langevin, open_uniforms
from binojax.exchange.target import Effort, LocalGaussian, Position, Scalar, Sweep, Target
from binojax.model.forward import Forward
from binojax.model.parameter import Parameter

_STRAIGHT_STEPS = 2
_COLD_GLIDES, _LOCKSTEP_GLIDES = 4, 2


class NoiseStart(NamedTuple):
    """A narrow Gaussian that stands in for the noise parameters' prior at beta = 0.

    Tempering from their real prior would let a hot replica explain the whole spectrum as noise,
    and the step from there to a fit is a first-order transition that no ladder crosses quickly.
    The ratio of the two densities moves into the energy, so the evidence is unchanged.
    """

    mean: Array
    sd: Array


class Posterior(Target):
    """`free` marks the coordinates that may move: all of them, except in the screen.
    `information`, the root of the data's typical 1 / variance per unit of x, scales the walk."""

    likelihood: Likelihood
    peaks: Int[Array, ""]
    free: Bool[Array, " dimension"]
    noise_start: NoiseStart
    atlas: Atlas
    information: Scalar
    spacing: Spacing | None = None
    anchors: Anchors | None = None
    frame: Frame | None = None

    @property
    def forward(self) -> Forward:
        return self.likelihood.forward

    @property
    def slots(self) -> int:
        return len(self.forward.split(self.free)[1])

    @property
    def used(self) -> Bool[Array, " slots"]:
        return jnp.arange(self.slots) < self.peaks

    @property
    def active(self) -> Array:
        in_rows = jnp.tile(self.used, len(self.forward.peak.free))
        return self.free & jnp.pad(in_rows, (self.forward.singles, 0), constant_values=True)

    @property
    def wall(self) -> Scalar:
        return self.likelihood.wall

    @property
    def _noise(self) -> slice:
        return slice(self.forward.noise.start, self.forward.noise.stop)

    def each(self, method: Any, position: Position) -> Array:
        """A method of `Parameter` for every coordinate; 0 for those that are not active."""
        singles, rows = self.forward.split(position)
        once = [one for block in self.forward.single_blocks for one in block.each(method, singles)]
        per_peak = self.forward.peak.each(method, rows.T)
        return jnp.where(self.active, jnp.concatenate([jnp.array(once), *per_peak]), 0)

    def _noise_exchange(self, position: Position) -> Scalar:
        """log (start density / prior) of the noise parameters."""
        mean, sd = self.noise_start
        z = (position[self._noise] - mean) / sd
        start = -jnp.sum(z * z / 2 + jnp.log(sd * jnp.sqrt(2 * jnp.pi)))
        return start - self.forward.noise.total(Parameter.log_density, position)

    @property
    def loose(self) -> Array:
        """How many peaks start from the prior."""
        return self.peaks - (self.anchors.held.sum() if self.anchors else 0)

    @property
    def annealed(self) -> Array:
        return self.active.sum() - (self.peaks - self.loose) * (len(self.forward.peak.free) - 0.5)

    def mobile(self, rows: Array) -> Bool[Array, " slots"]:
        """The peaks that are worth moving alone."""
        return self.used & ~self.anchors.holds(rows).any(0) if self.anchors else self.used

    def trespass(self, singles: Array, rows: Array) -> Scalar:
        """What `spacing` takes from the log prior. It is annealed in with the likelihood."""
        if not self.spacing:
            return jnp.zeros(())
        values = jax.vmap(self.forward.peak_values, (None, 0))(singles, rows)
        return self.spacing.penalty(values, self.used)

    def anchoring(self, rows: Array) -> Scalar:
        if not self.anchors:
            return jnp.zeros(())
        log_priors = self.forward.peak.total(Parameter.log_density, rows.T)
        return self.anchors.exchange(rows, log_priors, self.used)

    def _exchanges(self, position: Position) -> tuple[Scalar, Scalar]:
        """log (start density / prior), and all that the energy has beside the likelihood's."""
        singles, rows = self.forward.split(position)
        exchange = self._noise_exchange(position) + self.anchoring(rows)
        return exchange, exchange + self.trespass(singles, rows)

    def log_prior(self, position: Position) -> Scalar:
        return self.each(Parameter.log_density, position).sum() + self._exchanges(position)[0]

    def energy(self, position: Position) -> Scalar:
        return self.likelihood.energy_at(position, self.used) + self._exchanges(position)[1]

    def surface(self, position: Position, beta: Scalar | float) -> Surface:
        """The tempered density near `position`, with Fisher's matrix for its curvature."""

        def log_start(position: Position) -> tuple[Scalar, Scalar]:
            added = self._exchanges(position)[1]
            return self.log_prior(position) - beta * added, added

        (start, added), pull = jax.value_and_grad(log_start, has_aux=True)(position)
        local = self.likelihood.linearise(position, self.used)
        # Coordinates are scaled to the prior, whose curvature is therefore about 1.
        diagonal = jnp.ones_like(position).at[self._noise].set((1 + beta) / self.noise_start.sd**2)
        if self.anchors:
            patches = self.anchors.curvature(self.forward.split(position)[1]).T.ravel()
            diagonal += (1 - beta) * jnp.pad(patches, (self.forward.singles, 0)) * self.active
        return Surface(
            position=position,
            energy=local.energy + added,
            log_density=start - beta * local.energy,
            gradient=jnp.where(self.active, pull - beta * local.gradient, 0),
            mean=local.mean,
            tangents=local.tangents,
            weighted=beta * local.weighted,
            fisher=beta * local.fisher,
            diagonal=diagonal,
            bending=self._bending(position, beta * jnp.diagonal(local.fisher)),
        )

    def _bending(self, position: Position, stiffness: Array) -> Array:
        """Extra curvature that limits a step to where a peak's curve is still linear.

        Where peaks overlap, Fisher's matrix is flat along a ridge that in truth bends away. A
        relative step d errs by about d^2 times the peak's signal-to-noise ratio.
        """
        forward = self.forward
        if forward.peak.names[0] != "height":
            return jnp.zeros_like(position)
        height, coordinate = forward.peak.free[0], forward.split(position)[1][:, 0]
        rows = forward.split(stiffness)[1]
        leverage = height.value(coordinate) * jnp.exp(-height.log_slope(coordinate))
        extra = rows * jax.lax.rsqrt(1 + rows[:, 0] * leverage**2)[:, None]
        return jnp.pad(extra.T.ravel(), (forward.singles, 0))

    def leapfrog(
        self, position: Position, beta: Scalar, log_step: Scalar, uniforms: Array
    ) -> tuple[Position, Scalar, Scalar]:
        def log_density(position: Position) -> tuple[Scalar, Scalar]:
            energy = self.energy(position)
            return self.log_prior(position) - beta * energy, energy

        assert self.frame
        setting = self.forward, self.frame, self.used
        return hamiltonian(log_density, *setting, position, beta, log_step, uniforms)

    def explore(
        self, key: PRNGKeyArray, position: Position, beta: Scalar, tuning: Array, effort: Effort
    ) -> Sweep:
        split = moves.uniforms_needed(self)
        uniforms = open_uniforms(key, (split + (_COLD_GLIDES + 1) * (len(position) + 2),))
        for_steps = uniforms[split:].reshape(_COLD_GLIDES + 1, -1)
        position, energy, walked = moves.sweep(
            self, uniforms[:split], position, beta, tuning[0], effort
        )
        energy += self._exchanges(position)[1]
        # Without peaks, nothing has moved yet.
        thorough: Array | bool = effort.lockstep or effort.thorough | (self.peaks == 0)
        leapt = []
        if self.frame:
            position, energy, acceptance = jax.lax.cond(
                thorough,
                lambda: self.leapfrog(position, beta, tuning[2], for_steps[-1]),
                lambda: (position, energy, jnp.full_like(energy, jnp.nan)),
            )
            # The cold rungs still need the local Gaussians of a Langevin step.
            leapt, thorough = [acceptance], thorough & (effort.hard | effort.cold)
        surface = functools.partial(self.surface, beta=beta)

        def step_straight(_: Array, last: Sweep) -> Sweep:
            return langevin(
                lambda position: surface(position).straight(),
                self.relabel(last.position),
                self.active,
                tuning[1],
                for_steps[: 1 if self.frame else _STRAIGHT_STEPS],
            )

        def step_curved(index: Array, last: Sweep) -> Sweep:
            sweep = glide(
                surface,
                lambda position: self.likelihood.mean_at(position, self.used),
                self.relabel(last.position),
                self.active,
                tuning[1],
                for_steps[index],
            )
            return sweep._replace(news=last.news + sweep.news)

        unused = LocalGaussian(position, jnp.zeros((len(position),) * 2))
        sweep = Sweep(position, energy, jnp.zeros(()), unused)
        glides = _LOCKSTEP_GLIDES if effort.lockstep else jnp.where(effort.cold, _COLD_GLIDES, 1)
        count = thorough * (glides if effort.hard else 1)
        sweep = jax.lax.fori_loop(0, count, step_curved if effort.hard else step_straight, sweep)
        return sweep._replace(news=jnp.stack([walked, sweep.news / count, *leapt]))

    def initial_tuning(self) -> Array:
        """The log steps of the walk, of the move of all parameters, and of the leapfrog."""
        return jnp.array([0.0, -0.7, -0.9])[: 3 if self.frame else 2]

    def adapt(self, tuning: Array, positions: Array, news: Array, rate: Scalar) -> Array:
        wanted, pace = jnp.array([[0.3, 0.5, 0.65], [1, 2, 1]])[:, : len(tuning)]
        return adapt_step(tuning, news.mean(0) - wanted, rate * pace)

    def _order_by(self, position: Position) -> Array:
        """Peaks are told apart by their centres, or else by their first free parameter."""
        names = self.forward.peak.names
        column = names.index("center") if "center" in names else 0
        return self.forward.split(position)[1][:, column]

    def relabel(self, position: Position) -> Position:
        singles, rows = self.forward.split(position)
        keys, slot = jnp.where(self.used, self._order_by(position), jnp.inf), jnp.arange(self.slots)
        # Counting smaller keys beats a sort at this size.
        tied = (keys[None] == keys[:, None]) & (slot[None] < slot[:, None])
        rank = jnp.sum((keys[None] < keys[:, None]) | tied, axis=1)
        ordered = jnp.where((rank[None] == slot[:, None])[..., None], rows[None], 0).sum(1)
        return self.forward.join(singles, ordered)

    @property
    def log_labellings(self) -> Scalar:
        return gammaln(self.peaks + 1.0)

    def watched(self, position: Position) -> tuple[Array, Array]:
        """Every centre, and the first shared parameter, which is all that K = 0 may have."""
        centers = [
            block.start + block.names.index("center")
            for block in self.forward.single_blocks
            if "center" in block.names
        ]
        values = jnp.concatenate([self._order_by(position), position[np.array([0, *centers])]])
        first = (self.peaks == 0) & self.active[0]
        return values, jnp.pad(
            jnp.append(self.used, first), (0, len(centers)), constant_values=True
        )
