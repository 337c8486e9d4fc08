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
from jax.scipy.special import gammaln, logsumexp, ndtri
from jax.scipy.stats import norm
from jaxtyping import Array

from binojax.backend.linear_algebra import cholesky, whiten
from binojax.deconvolution.likelihood import Likelihood
from binojax.exchange.langevin import open_uniforms, ridge
from binojax.exchange.target import choose
from binojax.series.joint.hierarchy import single_log_priors
from binojax.series.joint.sharing import Sharing

# A round has this many mirrored pairs of draws, which cancel a posterior's skew. One pair is
# Student's, with two degrees of freedom, so that no tail gives a weight without bound.
PAIRS = 8
MOST_ROUNDS = 64
LONGEST_STEP = 1.5  # a parameter thrown far into its prior's tail takes long to come back
_LONGEST_NOISE_STEP = 0.8  # in the log of its standard deviation
_LONGEST_SHIFT = 3.0  # standard deviations, for the last step, which nothing checks


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")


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
            peaks = _product(heights, curves)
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
            move = -share * _product(_product(best.root, best.gradient), best.root)
            move = jnp.where(is_noise & (index == 0), 0, move)
            longest = jnp.max(jnp.abs(move * self.spread), initial=0)
            return best, best.z + move / jnp.maximum(1, longest / LONGEST_STEP), share

        z = jnp.where(self.active, (start - self.mean)[self.own] / self.spread, 0)
        blank = Local(z, jnp.zeros(()), z, jnp.eye(len(start)), jnp.eye(len(z)))
        return lax.fori_loop(0, steps, step, (blank, z, jnp.ones(())))[0]

    def _mean_gradient(self, local: Local) -> Array:
        """Of the energy over the Gaussian, exact to third order. The gradient at the mode would
        miss how the Gaussian's volume changes, an error that adds up over the spectra."""
        count = len(local.z)
        changes = jnp.concatenate([jnp.zeros((1, count)), local.root, -local.root])

        def mean_energy(position: Array) -> Array:
            energies = self.energies(position, changes)
            is_allowed = (energies < self.likelihood.wall).all()
            return energies[0] + jnp.where(is_allowed, jnp.sum(energies - energies[0]) / 2, 0)

        return jnp.nan_to_num(jax.grad(mean_energy)(self.position(local.z)))

    def guide(self, local: Local) -> tuple[Array, Guide]:
        """The Gaussian's centre, and what it says of the common parameters."""
        own, spread, gradient = self.own, self.spread, self._mean_gradient(local)
        pull = -_product(local.root, spread * gradient[own] + local.z)
        shift = _product(pull / jnp.maximum(1, jnp.linalg.norm(pull) / _LONGEST_SHIFT), local.root)
        z, covariance = local.z + shift, _product(local.root.T, local.root)
        coupling = spread[:, None] * local.fisher[own]
        response = _product(covariance, coupling)
        # The own entries have forms that are free of the others' cancellation.
        by_mean = -(gradient + _product(shift, coupling)).at[own].set(-z / spread)
        metric = local.fisher - _product(coupling.T, response)
        metric = metric.at[own].set(response / spread[:, None])
        metric = metric.at[:, own].set(response.T / spread[None])
        return z, Guide(
            gradient=jnp.concatenate([by_mean, z * z + jnp.diagonal(covariance) - 1]),
            mean_metric=metric,
            spread_metric=2 * (jnp.eye(len(z)) - covariance) ** 2,
            signal=self.position(local.z) ** 2 * jnp.diagonal(local.fisher),
        )

    def weigh(self, center: Array, root: Array, uniforms: Array) -> tuple[Array, Array]:
        """One round's draws of z, and their log weights less the log of the root's determinant."""
        count = self.active.sum()
        stretch = jnp.where(jnp.arange(PAIRS) == 0, lax.rsqrt(-jnp.log(uniforms[:, 0])), 1)
        noise = jnp.where(self.active[None], ndtri(uniforms[:, 1:]), 0) * stretch[:, None]
        noise = jnp.concatenate([noise, -noise])
        half_square = jnp.sum(noise * noise, 1) / 2
        log_student = gammaln(1 + count / 2) - (1 + count / 2) * jnp.log(1 + half_square)
        log_proposal = jnp.logaddexp(math.log(PAIRS - 1) - half_square, log_student)
        changes = _product(noise, root)
        z, energies = center[None] + changes, self.energies(self.position(center), changes)
        log_weights = math.log(PAIRS) - log_proposal - jnp.sum(z * z, 1) / 2 - energies
        is_allowed = (energies < self.likelihood.wall) & jnp.isfinite(log_weights)
        return z, jnp.where(is_allowed, log_weights, -jnp.inf)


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
    """For several populations: each spectrum's integral, and the sum of their guides."""
    key, (points, own) = jax.random.wrap_key_data(seed, impl="threefry2x32"), spread.shape

    def one_spectrum(index: Array, carried: tuple[Integral, Guide]) -> tuple[Integral, Guide]:
        likelihood = jax.tree.map(lambda one: one[index], tile.likelihoods)
        given = Conditional(likelihood, tile.sharing, used, mean, spread)
        axes = Conditional(None, tile.sharing, None, 0, 0)  # type: ignore[arg-type]
        local = jax.vmap(Conditional.descend, (axes, 0, None))(given, starts[:, index], steps)
        center, guide = jax.vmap(Conditional.guide, (axes, 0))(given, local)

        def one_round(number: Array, kept: tuple[Array, Array]) -> tuple[Array, Array]:
            own_key = jax.random.fold_in(key, index * MOST_ROUNDS + number)
            uniforms = open_uniforms(own_key, (points, PAIRS, own + 2))
            z, log_weights = jax.vmap(Conditional.weigh, (axes, 0, 0, 0))(
                given, center, local.root, uniforms[..., 1:]
            )
            # The draw kept so far stands for the weight of all before it.
            log_weights = jnp.concatenate([log_weights, kept[1][:, None]], 1)
            total = logsumexp(log_weights, 1)
            shares = _product(jnp.exp(log_weights - total[:, None]), jnp.tri(2 * PAIRS + 1).T)
            chosen = jnp.sum(shares < uniforms[:, :1, 0], 1)
            drawn = z[jnp.arange(points), jnp.minimum(chosen, 2 * PAIRS - 1)]
            return choose((chosen < 2 * PAIRS) & (total > -jnp.inf), drawn, kept[0]), total

        drawn, total = lax.fori_loop(0, rounds, one_round, (center, jnp.full(points, -jnp.inf)))
        volume = jnp.log(jnp.diagonal(local.root, axis1=1, axis2=2)).sum(1)
        position = jax.vmap(Conditional.position, (axes, 0))
        integral = Integral(
            laplace=volume - local.cost,
            sampled=volume + total - jnp.log(2.0 * PAIRS * rounds),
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
