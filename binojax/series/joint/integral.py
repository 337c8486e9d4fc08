"""Each spectrum's own parameters, integrated out by importance sampling.

Given the common parameters the spectra are independent. For each, Gauss-Newton steps find a
Gaussian near the own parameters' posterior, and draws from it estimate their integral without bias.
What the Gaussians leave of Fisher's matrix, its Schur complement, guides the common parameters.

Own coordinates are handled as z = (coordinate - mean) / spread, which the prior makes standard.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm
from jaxtyping import Array

from binojax.backend.linear_algebra import cholesky, product, whiten
from binojax.deconvolution.likelihood import Likelihood
from binojax.exchange.langevin import open_uniforms, ridge
from binojax.exchange.target import choose
from binojax.series.joint.hierarchy import single_log_priors
from binojax.series.joint.proposal import PAIRS, propose
from binojax.series.joint.sharing import Sharing

MOST_ROUNDS = 64
LONGEST_STEP = 1.5  # a parameter thrown far into its prior's tail takes long to come back
_LONGEST_NOISE_STEP = 0.8  # in the log of its standard deviation
_LONGEST_SHIFT = 3.0  # standard deviations, for the last step, which nothing checks
_NARROWEST_SIDE, _WIDEST_SIDE = 0.125, 2.0  # of a posterior, in the local Gaussian's
_FAINT = 6.0  # a height's signal-to-noise ratio, below which the noise can rival its peak


def _star(root: Array) -> Array:
    """No change, and then one up and one down each row."""
    return jnp.concatenate([jnp.zeros((1, len(root))), root, -root])


def _noise_curvature(likelihood: Likelihood, singles: Array, mean: Array, gradient: Array) -> Array:
    """Far from their optimum it can vanish, and the `gradient` then limits Newton's step."""
    noise = slice(likelihood.forward.noise.start, likelihood.forward.noise.stop)

    def energy(coordinates: Array) -> Array:
        return likelihood.point_energies(singles.at[noise].set(coordinates), mean).sum()

    def log_sd(coordinates: Array) -> Array:
        return jnp.log(likelihood.variance(singles.at[noise].set(coordinates), mean)).mean() / 2

    bend = jnp.abs(jnp.diagonal(jax.jacfwd(jax.jacfwd(energy))(singles[noise])))
    # fmax, since a variance may overflow where its root does not.
    per_step = jnp.fmax(jnp.abs(jax.jacfwd(log_sd)(singles[noise])) / _LONGEST_NOISE_STEP, 2)
    return jnp.maximum(bend, per_step * jnp.abs(gradient))


class Local(NamedTuple):
    """Minus the log posterior near `z`. The covariance there is `root.T @ root`, and `fisher` is
    the energy's curvature in all of the spectrum's coordinates."""

    z: Array
    cost: Array
    gradient: Array
    fisher: Array
    root: Array


class Guide(NamedTuple):
    """Derivatives of the log integral, which add up over the spectra. `gradient` is by the means
    and then by the log spreads. `signal` is a linear coordinate's squared signal-to-noise ratio."""

    gradient: Array
    mean_metric: Array
    spread_metric: Array
    signal: Array


class Integral(NamedTuple):
    """Its logarithm by Laplace's approximation and as `sampled`, with the coordinates at the mode
    and at a draw that was chosen by its weight."""

    laplace: Array
    sampled: Array
    mode: Array
    drawn: Array


class Conditional(NamedTuple):
    """The posterior of one spectrum, given its population."""

    likelihood: Likelihood
    sharing: Sharing
    used: Array
    mean: Array
    spread: Array

    @property
    def own(self) -> np.ndarray:
        return self.sharing.own(len(self.used))

    @property
    def active(self) -> Array:
        in_rows = jnp.tile(self.used, len(self.sharing.own_columns))
        return jnp.pad(in_rows, (len(self.sharing.own_singles), 0), constant_values=True)

    def position(self, z: Array) -> Array:
        return self.mean.at[self.own].add(self.spread * z)

    def _surplus(self, singles: Any) -> Array:
        """The own singles keep their stated priors, so the energy takes what differs from z's."""
        stated = single_log_priors(self.likelihood.forward, singles)
        each = (norm.logpdf(singles[k]) - stated[k] for k in self.sharing.own_singles)
        return sum(each, jnp.zeros(()))

    def energies(self, position: Array, changes: Array) -> Array:
        """At these `changes` of z. Shared values stay outside the `vmap`, so that a curve which
        depends on no others is computed once."""
        forward, sharing = self.likelihood.forward, self.sharing
        at_singles, at_rows = forward.split(position)

        def energy(change: Array) -> Array:
            singles: Any = list(at_singles)
            columns: Any = list(at_rows.T)
            for place, index in enumerate(sharing.own_singles):
                singles[index] += change[place]
            by_column = change[len(sharing.own_singles) :].reshape(-1, len(self.used))
            for index, step in zip(sharing.own_columns, by_column, strict=True):
                columns[index] += step
            values = forward.peak_values(singles, columns)
            values = {name: jnp.broadcast_to(one, self.used.shape) for name, one in values.items()}
            heights = jnp.where(self.used, values.pop("height"), 0)
            curves = jax.vmap(
                lambda line: forward.peak.term.curve(forward.axis.x, height=1.0, **line)
            )(values)
            peaks = product(heights, curves)
            return self.likelihood.energy(singles, peaks) + self._surplus(singles)

        return jax.vmap(energy)(changes * self.spread[None])

    def _survey(self, z: Array) -> Local:
        likelihood, own, position = self.likelihood, self.own, self.position(z)
        singles, block = position[: self.sharing.singles], likelihood.forward.noise
        energy, gradient, fisher, mean, *_ = likelihood.linearise(position, self.used)
        if block.free:
            noise = np.arange(block.start, block.stop)
            bend = _noise_curvature(likelihood, singles, mean, gradient[noise])
            fisher = fisher.at[noise, noise].add(bend)
        surplus, pull = jax.value_and_grad(self._surplus)(singles)
        gradient = self.spread * gradient.at[: len(singles)].add(pull)[own] + z
        identity = jnp.eye(len(own))
        precision = identity + jnp.outer(self.spread, self.spread) * fisher[np.ix_(own, own)]
        root = whiten(cholesky(precision * (1 + ridge() * identity)), identity)
        return Local(z, energy + surplus + jnp.sum(z * z) / 2, gradient, fisher, root)

    def descend(self, start: Array, steps: Array) -> Local:
        """The best of `steps` points. The noise sits out the first step, since its residual there
        is that of the start's heights."""
        noise = self.likelihood.forward.noise
        is_noise = (noise.start <= self.own) & (self.own < noise.stop)

        def step(index: Array, carried: tuple[Local, Array, Array]) -> tuple[Local, Array, Array]:
            best, trial, share = carried
            there = self._survey(trial)
            better = (index == 0) | (there.cost < best.cost)
            best = jax.tree.map(lambda new, old: jnp.where(better, new, old), there, best)
            share = jnp.where(better | (index == 1), jnp.minimum(2 * share, 1), share / 3)
            move = -share * product(product(best.root, best.gradient), best.root)
            move = jnp.where(is_noise & (index == 0), 0, move)
            longest = jnp.max(jnp.abs(move * self.spread), initial=0)
            return best, best.z + move / jnp.maximum(1, longest / LONGEST_STEP), share

        z = jnp.where(self.active, (start - self.mean)[self.own] / self.spread, 0)
        blank = Local(z, jnp.zeros(()), z, jnp.eye(len(start)), jnp.eye(len(z)))
        return lax.fori_loop(0, steps, step, (blank, z, jnp.ones(())))[0]

    def _sides(self, local: Local) -> tuple[Array, Array]:
        """The posterior's width up and down each row of the root, measured there. Fisher's matrix
        misses a one-sided limit, such as the data set to a share that is nearly zero."""
        changes = _star(local.root)
        energies = self.energies(self.position(local.z), changes)
        rises = energies - energies[0] + jnp.sum(changes * (local.z[None] + changes / 2), 1)
        rises = jnp.fmin(rises[1:], _NARROWEST_SIDE**-2 / 2).clip(min=_WIDEST_SIDE**-2 / 2)
        up, down = jnp.split(lax.rsqrt(2 * rises), 2)
        return up, down

    def _mean_gradient(self, z: Array, root: Array) -> Array:
        """Of the energy over a Gaussian, exact to third order. The gradient at the mode would
        miss how the Gaussian's volume changes, an error that adds up over the spectra."""
        changes = _star(root)

        def mean_energy(position: Array) -> Array:
            energies = self.energies(position, changes)
            is_allowed = (energies < self.likelihood.wall).all()
            return energies[0] + jnp.where(is_allowed, jnp.sum(energies - energies[0]) / 2, 0)

        return jnp.nan_to_num(jax.grad(mean_energy)(self.position(z)))

    def _signal(self, local: Local) -> Array:
        return self.position(local.z) ** 2 * jnp.diagonal(local.fisher)

    def faint(self, local: Local) -> Array:
        """For each slot that has a shape of its own: its own coordinates, if its peak is faint."""
        sharing, slots = self.sharing, len(self.used)
        if not (sharing.has_height and any(sharing.own_columns)):
            return jnp.zeros((0, len(self.own)), bool)
        is_faint = self.used & (self._signal(local)[sharing.singles :][:slots] < _FAINT**2)
        in_rows = jnp.tile(jnp.diag(is_faint), (1, len(sharing.own_columns)))
        return jnp.pad(in_rows, ((0, 0), (len(sharing.own_singles), 0)))

    def guide(self, local: Local) -> tuple[Array, Array, Guide]:
        """The centre and root to draw with, and what the spectrum says of the common parameters."""
        own, spread, (up, down) = self.own, self.spread, self._sides(local)
        # The moments of two half Gaussians.
        middle = local.z + math.sqrt(2 / math.pi) * product(up - down, local.root)
        root = (up + down)[:, None] / 2 * local.root
        gradient = self._mean_gradient(middle, root)
        pull = -product(root, spread * gradient[own] + middle)
        shift = product(pull / jnp.maximum(1, jnp.linalg.norm(pull) / _LONGEST_SHIFT), root)
        z, covariance = middle + shift, product(local.root.T, local.root)
        coupling = spread[:, None] * local.fisher[own]
        response = product(covariance, coupling)
        # The own entries have forms that are free of the others' cancellation.
        by_mean = -(gradient + product(shift, coupling)).at[own].set(-z / spread)
        metric = local.fisher - product(coupling.T, response)
        metric = metric.at[own].set(response / spread[:, None])
        metric = metric.at[:, own].set(response.T / spread[None])
        guide = Guide(
            gradient=jnp.concatenate([by_mean, z * z + jnp.sum(root * root, 0) - 1]),
            mean_metric=metric,
            spread_metric=2 * (jnp.eye(len(z)) - covariance) ** 2,
            signal=self._signal(local),
        )
        return z, jnp.maximum(up, down)[:, None] * local.root, guide

    def weigh(
        self, center: Array, root: Array, noise: Array, log_proposal: Array
    ) -> tuple[Array, Array]:
        """Whitened draws as values of z, and their log weights less the root's log determinant."""
        changes = product(noise, root)
        z, energies = center[None] + changes, self.energies(self.position(center), changes)
        log_weights = -log_proposal - jnp.sum(z * z, 1) / 2 - energies
        is_allowed = (energies < self.likelihood.wall) & jnp.isfinite(log_weights)
        return z, jnp.where(is_allowed, log_weights, -jnp.inf)


def _log_volume(roots: Array) -> Array:
    return jnp.log(jnp.diagonal(roots, axis1=1, axis2=2)).sum(1)


class Tile(NamedTuple):
    """The first `count` of the stacked `likelihoods` are spectra of the series."""

    likelihoods: Likelihood
    count: Any
    sharing: Sharing


def integrate(
    tile: Tile,
    used: Array,
    mean: Array,
    spread: Array,
    starts: Array,
    seed: Array,
    steps: Array,
    rounds: Array,
) -> tuple[Integral, Guide]:
    """For several populations: each spectrum's integral, and the sum of their guides.
    Each spectrum has its own number of `rounds`."""
    key, (points, own) = jax.random.wrap_key_data(seed, impl="threefry2x32"), spread.shape

    def one_spectrum(index: Array, carried: tuple[Integral, Guide]) -> tuple[Integral, Guide]:
        likelihood = jax.tree.map(lambda one: one[index], tile.likelihoods)
        given = Conditional(likelihood, tile.sharing, used, mean, spread)
        axes = Conditional(None, tile.sharing, None, 0, 0)  # type: ignore[arg-type]
        local = jax.vmap(Conditional.descend, (axes, 0, None))(given, starts[:, index], steps)
        center, root, guide = jax.vmap(Conditional.guide, (axes, 0))(given, local)
        faint = jax.vmap(Conditional.faint, (axes, 0))(given, local)

        def one_round(number: Array, kept: tuple[Array, Array]) -> tuple[Array, Array]:
            own_key = jax.random.fold_in(key, index * MOST_ROUNDS + number)
            uniforms = open_uniforms(own_key, (points, PAIRS, own + 2 + faint.shape[1]))
            proposed = jax.vmap(propose, (0, None, 0, None, None))(
                uniforms[..., 1:], given.active, faint, number, rounds[index]
            )
            weigh = jax.vmap(Conditional.weigh, (axes, 0, 0, 0, 0))
            z, log_weights = weigh(given, center, root, *proposed)
            # The draw kept so far stands for the weight of all before it.
            log_weights = jnp.concatenate([log_weights, kept[1][:, None]], 1)
            total = logsumexp(log_weights, 1)
            shares = product(jnp.exp(log_weights - total[:, None]), jnp.tri(2 * PAIRS + 1).T)
            chosen = jnp.sum(shares < uniforms[:, :1, 0], 1)
            drawn = z[jnp.arange(points), jnp.minimum(chosen, 2 * PAIRS - 1)]
            return choose((chosen < 2 * PAIRS) & (total > -jnp.inf), drawn, kept[0]), total

        none_yet = center, jnp.full(points, -jnp.inf)
        drawn, total = lax.fori_loop(0, rounds[index], one_round, none_yet)
        position = jax.vmap(Conditional.position, (axes, 0))
        integral = Integral(
            laplace=_log_volume(local.root) - local.cost,
            sampled=_log_volume(root) + total - jnp.log(2.0 * PAIRS * rounds[index]),
            mode=position(given, local.z),
            drawn=position(given, drawn),
        )
        return (
            jax.tree.map(lambda whole, one: whole.at[:, index].set(one), carried[0], integral),
            jax.tree.map(jnp.add, carried[1], guide),
        )

    each, size = jnp.zeros(starts.shape[:2]), mean.shape[1]
    shapes = (size + own,), (size, size), (own, own), (size,)
    nothing = Guide(*(jnp.zeros((points, *shape)) for shape in shapes))
    return lax.fori_loop(
        0, tile.count, one_spectrum, (Integral(each, each, starts, starts), nothing)
    )
