"""The rules that choose alpha. Each is an equation, met on the way down from a large alpha."""

from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from binojax.maxent.newton import Measures
from binojax.maxent.solution import Status

# log chi2 against 0.2 log alpha bends most where its slope is 1/sqrt(2), for any exponential tail.
_KINK_SLOPE = 0.2 / 2**0.5


class Gap(NamedTuple):
    """How far a rule's equation is from holding: positive while alpha is too large.

    An `exact` equation does not involve the Hessian, and its `derivative` by log alpha is known.
    """

    value: Array
    exact: Array
    derivative: Array


def _log_ratio(top: Array, bottom: Array) -> Array:
    tiny = jnp.finfo(top.dtype).tiny
    return jnp.log(jnp.maximum(top, tiny)) - jnp.log(jnp.maximum(bottom, tiny))


def _inexact(top: Array, bottom: Array) -> Gap:
    return Gap(_log_ratio(top, bottom), jnp.array(False), jnp.ones_like(top))


def _target(at: Measures, points: int) -> Gap:
    return Gap(jnp.log(at.chi2 / points), jnp.array(True), at.slope / at.chi2)


class Rule(eqx.Module):
    """An equation for alpha, and the status that each way of ending the search is given.

    A rule that `aims_at_target` wants no chi2 below N; a `strict` one accepts none above it.
    """

    aims_at_target: ClassVar[bool] = False
    strict: ClassVar[bool] = False
    exact_status: ClassVar[Status] = Status.converged
    inexact_status: ClassVar[Status] = Status.converged
    default_status: ClassVar[Status] = Status.default_fits

    def gap(self, at: Measures, points: int) -> Gap:
        raise NotImplementedError

    def first_log_alpha(self, suggested: Array) -> Array:
        return suggested

    def noise_variance(self, chi2: Array, points: int) -> Array:
        """The unit that chi2 is judged in: the stated noise, or more if the fit shows more."""
        return jnp.maximum(chi2 / points, 1)

    def misfit(self, at: Measures) -> Array:
        """With the complexity, what decides between two roots of the equation."""
        return at.chi2


class Historic(Rule):
    """chi2 = N."""

    aims_at_target = True
    strict = True
    exact_status = Status.target_met

    def gap(self, at: Measures, points: int) -> Gap:
        return _target(at, points)


class Guarded(Historic):
    """chi2 = N, unless chi2 stops falling faster than fitting noise would make it fall."""

    strict = False
    inexact_status = Status.guard_stopped
    default_status = Status.guard_stopped

    def gap(self, at: Measures, points: int) -> Gap:
        # Noise of the stated size gives a slope near `good`. Noise of the size that the residuals
        # show gives more, which is believed only once the curve is as flat as at its kink.
        shown = at.chi2 * jnp.minimum(at.good / points, _KINK_SLOPE)
        guard, target = _inexact(at.slope, jnp.maximum(at.good, shown)), _target(at, points)
        exact = target.value <= guard.value
        return Gap(jnp.where(exact, target.value, guard.value), exact, target.derivative)


class Kink(Rule):
    """The bend where log chi2 against log alpha levels off."""

    def gap(self, at: Measures, points: int) -> Gap:
        # Adding one gives the curve a floor even where the data can be fitted exactly.
        return _inexact(at.slope, _KINK_SLOPE * (at.chi2 + 1))


class Classic(Rule):
    """-2 alpha S = G, the peak of the evidence."""

    def gap(self, at: Measures, points: int) -> Gap:
        return _inexact(-2 * jnp.exp(at.log_alpha) * at.entropy, at.good)

    def noise_variance(self, chi2: Array, points: int) -> Array:
        return jnp.ones_like(chi2)

    def misfit(self, at: Measures) -> Array:
        return -2 * at.log_evidence - at.complexity


class Bryan(Classic):
    """The average over alpha, weighted by the evidence, around the classic alpha."""


class Fixed(Rule):
    """A given alpha."""

    log_alpha: Array

    def gap(self, at: Measures, points: int) -> Gap:
        return Gap(at.log_alpha - self.log_alpha, jnp.array(True), jnp.ones_like(at.chi2))

    def first_log_alpha(self, suggested: Array) -> Array:
        return jnp.maximum(suggested, self.log_alpha)


RULES: dict[str, Rule] = {
    "guarded": Guarded(),
    "historic": Historic(),
    "classic": Classic(),
    "bryan": Bryan(),
    "kink": Kink(),
}
