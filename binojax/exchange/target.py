"""What the sampler needs to know about a posterior."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Position = Float[Array, " dimension"]
Scalar = Float[Array, ""]


class LocalGaussian(NamedTuple):
    """`factor` is the Cholesky factor of the precision, and the identity for inactive entries."""

    mean: Array
    factor: Array


class Effort(NamedTuple):
    """Costly moves belong in `thorough` sweeps: all those of the `cold` rungs, and a few of the
    others'. A `hard` run has shown that it needs the strongest moves there are. In `lockstep`,
    a sweep has the cheap moves or the costly ones, and no loop's length may be a traced value."""

    thorough: Array | bool
    hard: bool
    cold: Array | bool
    lockstep: bool = False


class Rung(NamedTuple):
    """What a move needs to know of its place on the ladder."""

    beta: Scalar
    log_step: Scalar


class Sweep(NamedTuple):
    """Where a sweep ended, `news` for tuning, and a Gaussian like the target near that place."""

    position: Position
    energy: Scalar
    news: Array
    nearby: LocalGaussian | None = None


class Target(eqx.Module):
    """The family exp(-beta * energy) * prior on a flat, unconstrained vector.

    Entries outside `active` are padding: no method may read or change them.
    """

    has_cheap_moves: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def active(self) -> Bool[Array, " dimension"]: ...

    @abc.abstractmethod
    def log_prior(self, position: Position) -> Scalar:
        """Normalised log density at beta = 0."""

    @abc.abstractmethod
    def energy(self, position: Position) -> Scalar:
        """Minus the log-likelihood; at least `wall` where the likelihood is zero."""

    @abc.abstractmethod
    def explore(
        self, key: PRNGKeyArray, position: Position, beta: Scalar, tuning: Array, effort: Effort
    ) -> Sweep:
        """One sweep of Metropolis updates. `nearby` is read only at beta = 1."""

    @abc.abstractmethod
    def initial_tuning(self) -> Array:
        """The proposal settings of one rung, before any tuning."""

    @abc.abstractmethod
    def adapt(self, tuning: Array, positions: Array, news: Array, rate: Scalar) -> Array:
        """Improve one rung's settings from its chains' latest sweep. Burn-in only."""

    @property
    def wall(self) -> Scalar:
        """Energies from here up stand for a likelihood of zero.

        A finite wall, so high that exp(-wall) vanishes, lets the ladder anneal into an allowed
        region that prior draws would never hit.
        """
        return jnp.asarray(jnp.inf)

    @property
    def annealed(self) -> Array:
        """About how many coordinates change much along the ladder."""
        return self.active.sum()

    def relabel(self, position: Position) -> Position:
        """The one representative of the positions that differ only by a symmetry."""
        return position

    @property
    def log_labellings(self) -> Scalar:
        """Log of the number of positions that `relabel` maps to one."""
        return jnp.zeros(())

    def watched(self, position: Position) -> tuple[Array, Array]:
        """The values whose mixing decides convergence, and which of them count."""
        return position, self.active

    def log_posterior(self, position: Position) -> Scalar:
        """Log of prior times likelihood: minus infinity behind the wall, and for NaN."""
        energy = self.energy(position)
        value = self.log_prior(position) - energy
        return jnp.where((energy < self.wall) & jnp.isfinite(value), value, -jnp.inf)


def choose(condition: Array, chosen: Array, other: Array) -> Array:
    """`where`, with the condition running over the leading axes."""
    trailing = (1,) * (chosen.ndim - condition.ndim)
    return jnp.where(condition.reshape(condition.shape + trailing), chosen, other)
