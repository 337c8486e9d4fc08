"""A parameter with a prior, seen through a coordinate in which that prior is roughly standard."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array

from binojax.errors import InputError
from binojax.frozen import Frozen, as_float
from binojax.model.distributions import has_its_mass
from binojax.support import ends
from binojax.tracing import evaluated, is_traced, namespace, precise

_QUANTILE_DRAWS = 1024


class Alias(NamedTuple):
    """Another way to state a parameter: `name = factor * stated ** power`."""

    name: str
    factor: float = 1.0
    power: float = 1.0


def bounds(prior: dist.Distribution) -> tuple[Any, Any]:
    """The ends of the support; None where it is unbounded."""
    low, high = (None if not is_traced(end) and np.isinf(end) else end for end in ends(prior))
    return low, high


@jax.jit
@precise
def _draws(prior: Frozen) -> Array:
    return prior.thaw().sample(jax.random.key(0), (_QUANTILE_DRAWS,))


def quantiles(prior: dist.Distribution, levels: list[float]) -> Any:
    """Rough quantiles of any distribution, from a fixed set of draws. They have no derivative."""
    frozen = Frozen(prior)
    if is_traced(frozen):
        return jnp.quantile(_draws(jax.lax.stop_gradient(frozen)), jnp.array(levels))
    with jax.enable_x64():
        draws = np.asarray(evaluated(_draws, frozen))
    if not np.isfinite(draws).all() or np.ptp(draws) == 0:
        raise InputError("the prior is improper or has no spread; check its numbers")
    return np.quantile(draws, levels)


class Parameter(eqx.Module):
    """stated value = origin + span * squash(location + scale * coordinate)

    `anchor` is `origin` less the middle of the x axis for a position, subtracted in float64, so
    that a centre near 7112 keeps its last digits in float32.
    """

    alias: Alias = eqx.field(static=True)
    finite_ends: int = eqx.field(static=True)
    prior: Frozen
    origin: Any
    anchor: Any
    span: Any
    location: Any
    scale: Any

    @classmethod
    def of(cls, alias: Alias, prior: dist.Distribution, shift: Any) -> "Parameter":
        low, high = bounds(prior)
        typical = quantiles(prior, [0.16, 0.5, 0.84])
        if low is None and high is None:
            finite_ends, origin, span = 0, typical[1], 1.0
        elif low is None or high is None:
            finite_ends, origin, span = (1, low, 1.0) if high is None else (1, high, -1.0)
        else:
            finite_ends, origin, span = 2, low, as_float(high) - as_float(low)
        part = _unsquash((typical - as_float(origin)) / span, finite_ends)
        xp = namespace(part)
        scale = xp.maximum(xp.ptp(part) / 2, 1e-30)
        if is_traced(prior):  # too late for an error, so an unsound prior spoils the result
            scale = jnp.where(has_its_mass(prior), scale, jnp.nan)
        numbers = origin, as_float(origin) - shift, span, part[1], scale
        return cls(alias, finite_ends, Frozen(prior), *map(as_float, numbers))

    def unsquashed(self) -> "Parameter":
        """With the stated value for its coordinate; a position's is less the axis's middle."""
        return Parameter(self.alias, 0, self.prior, self.origin - self.anchor, 0.0, 1.0, 0.0, 1.0)

    def unsquashed_coordinate(self, coordinate: Array) -> Array:
        return self.anchor + self._offset(coordinate)

    @property
    def unsquashed_ends(self) -> tuple[Any, Any]:
        """The lower and the upper end of the support in that coordinate, perhaps infinite."""
        if self.finite_ends == 2:
            return self.anchor, self.anchor + self.span
        is_end = self.finite_ends == 1
        return (
            jnp.where(is_end & (self.span > 0), self.anchor, -jnp.inf),
            jnp.where(is_end & (self.span < 0), self.anchor, jnp.inf),
        )

    def _offset(self, coordinate: Array) -> Array:
        raw = self.location + self.scale * coordinate
        return self.span * (jnp.asarray, jnp.exp, jax.nn.sigmoid)[self.finite_ends](raw)

    def log_stretch(self, coordinate: Array) -> Array:
        """log |d stated / d coordinate|"""
        raw = self.location + self.scale * coordinate
        squash = (0 * raw, raw, -jnp.abs(raw) - 2 * jnp.log(1 + jnp.exp(-jnp.abs(raw))))
        return jnp.log(jnp.abs(self.span) * self.scale) + squash[self.finite_ends]

    def stated(self, coordinate: Array) -> Array:
        """The value in the terms that the prior was given in."""
        return self.origin + self._offset(coordinate)

    def value(self, coordinate: Array) -> Array:
        """The value as the model's formulas take it."""
        return self.alias.factor * _power(self.unsquashed_coordinate(coordinate), self.alias.power)

    def log_slope(self, coordinate: Array) -> Array:
        """log |d value / d coordinate|"""
        _, factor, power = self.alias
        slope = self.log_stretch(coordinate) + math.log(abs(factor * power))
        return slope if power == 1 else slope + (power - 1) * jnp.log(self.stated(coordinate))

    def coordinate(self, value: Array) -> Array:
        """The inverse of `value`: NaN outside the support."""
        part = (_power(value / self.alias.factor, 1 / self.alias.power) - self.anchor) / self.span
        raw = (part, jnp.log(part), jnp.log(part / (1 - part)))[self.finite_ends]
        return (raw - self.location) / self.scale

    def nearest_coordinate(self, value: Array) -> Array:
        """Like `coordinate`, but finite for a value on or past a bound, and 0 for NaN."""
        part = (_power(value / self.alias.factor, 1 / self.alias.power) - self.anchor) / self.span
        part = jnp.clip(part, 1e-6, 1 - 1e-6) if self.finite_ends == 2 else part
        return jnp.nan_to_num((_unsquash(part, self.finite_ends) - self.location) / self.scale)

    @jax.jit  # traced once per family, not at every use
    @precise
    def log_density(self, coordinate: Array) -> Array:
        """Of the coordinate. Minus infinity where rounding has carried the value onto a pole."""
        if coordinate.ndim:
            return jax.vmap(self.log_density)(coordinate)
        density = self.prior.thaw().log_prob(self.stated(coordinate)) + self.log_stretch(coordinate)
        return jnp.where(jnp.isfinite(density), density, -jnp.inf)


def _unsquash(part: Any, finite_ends: int) -> Any:
    if not finite_ends:
        return part
    xp = namespace(part)
    part = xp.clip(part, 1e-30, 1 - 1e-7 if finite_ends == 2 else math.inf)
    return xp.log(part / (1 - part) if finite_ends == 2 else part)


def _power(base: Array, power: float) -> Array:
    if power == -0.5:
        return jax.lax.rsqrt(base)
    return base ** int(power)
