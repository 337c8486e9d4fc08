"""The tempered density of one model with K peaks on one spectrum, and its local shape."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Int

from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.frame import Frame
from binojax.deconvolution.likelihood import Likelihood
from binojax.deconvolution.moves.jumps import Atlas
from binojax.deconvolution.spacing import Spacing
from binojax.exchange.langevin import Geometry
from binojax.exchange.target import Position, Scalar, Target
from binojax.model.forward import Forward
from binojax.model.parameter import Parameter


class NoiseStart(NamedTuple):
    """A narrow Gaussian that stands in for the noise parameters' prior at beta = 0.

    Tempering from their real prior would let a hot replica explain the whole spectrum as noise,
    and the step from there to a fit is a first-order transition that no ladder crosses quickly.
    The ratio of the two densities moves into the energy, so the evidence is unchanged.
    """

    mean: Array
    sd: Array


class Surface(NamedTuple):
    """The tempered posterior near one position.

    `tangents` are the derivatives of the expected data `mean`, and `weighted` the same times the
    noise's precision and beta, so that their product is `fisher`. `diagonal` is the curvature that
    the data do not supply, and `bending` what a straight step would need on top.
    """

    position: Position
    energy: Scalar
    log_density: Scalar
    gradient: Array
    mean: Array
    tangents: Array
    weighted: Array
    fisher: Array
    diagonal: Array
    bending: Array

    def geometry(self, diagonal: Array) -> Geometry:
        return Geometry.at(*self[:4], self.fisher + jnp.diag(diagonal))

    def straight(self) -> Geometry:
        return self.geometry(self.diagonal + self.bending)


class Density(Target):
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

    def exchanges(self, position: Position) -> tuple[Scalar, Scalar]:
        """log (start density / prior), and all that the energy has beside the likelihood's."""
        singles, rows = self.forward.split(position)
        exchange = self._noise_exchange(position) + self.anchoring(rows)
        return exchange, exchange + self.trespass(singles, rows)

    def log_prior(self, position: Position) -> Scalar:
        return self.each(Parameter.log_density, position).sum() + self.exchanges(position)[0]

    def energy(self, position: Position) -> Scalar:
        return self.likelihood.energy_at(position, self.used) + self.exchanges(position)[1]

    def surface(self, position: Position, beta: Scalar | float) -> Surface:
        """The tempered density near `position`, with Fisher's matrix for its curvature."""

        def log_start(position: Position) -> tuple[Scalar, Scalar]:
            added = self.exchanges(position)[1]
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
