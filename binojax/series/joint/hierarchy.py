"""The prior of a series.

The model's priors are those of each peak's typical values. A shared parameter is that value in
every spectrum. An own one scatters normally about it, with a spread that is fitted too: a height in
proportion to the typical one, and any other parameter in its coordinate.

Heights are normal, and not kept positive, because a sum of normal heights is normal again. Where
two stacked peaks can match the heights' distribution better than one, they gain in every spectrum,
and a long series has its lines cut in two.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array

from binojax.deconvolution.spacing import Spacing
from binojax.frozen import as_float
from binojax.model.forward import Forward
from binojax.model.parameter import Parameter
from binojax.series.joint.sharing import Sharing

# A spread is log-normal: 95% of it lies between 0.005 and 2.
USUAL_SPREAD, LOG_SPREAD_SD = 0.1, 1.5


def with_linear_heights(forward: Forward, sharing: Sharing, unit: float) -> Forward:
    """A height's coordinate is then the height in this `unit`."""
    if not sharing.has_height:
        return forward
    height, *others = forward.peak.free
    linear = dataclasses.replace(height.unsquashed(), span=as_float(unit))
    return dataclasses.replace(
        forward, peak=dataclasses.replace(forward.peak, free=(linear, *others))
    )


class Population(NamedTuple):
    """What the spectra are drawn from: the `mean` of all their coordinates and the `log_spread` of
    the own ones. `jacobian` is that of both, and `gradient` that of `log_prior`."""

    mean: Array
    log_spread: Array
    jacobian: Array
    log_prior: Array
    gradient: Array


class Hierarchy(eqx.Module):
    """`forward` spans the whole series, and `unit` is that of the spectra's heights."""

    forward: Forward
    sharing: Sharing
    unit: Any
    spacing: Spacing | None

    def _split(self, position: Array) -> tuple[Array, Array, Array]:
        """The singles with the own ones at 0, and the peaks' typical values and spreads."""
        sharing, shared = self.sharing, self.sharing.shared_singles
        singles = jnp.zeros(sharing.singles).at[shared].set(position[: len(shared)])
        rows = position[len(shared) :].reshape(-1, sharing.per_peak)
        return singles, rows[:, : sharing.columns], rows[:, sharing.columns :]

    def log_prior(self, position: Array, used: Array) -> Array:
        forward, (singles, typical, spreads) = self.forward, self._split(position)
        once = single_log_priors(forward, singles)
        each = forward.peak.total(Parameter.log_density, typical.T) + norm.logpdf(spreads).sum(1)
        total = sum((once[k] for k in self.sharing.shared_singles), jnp.where(used, each, 0).sum())
        if self.spacing:
            lines = jax.vmap(forward.peak_values, (None, 0))(singles, typical)
            total -= self.spacing.penalty(lines, used)
        return total

    def moments(self, position: Array) -> tuple[Array, Array]:
        sharing, (singles, typical, spreads) = self.sharing, self._split(position)
        log_spreads = math.log(USUAL_SPREAD) + LOG_SPREAD_SD * spreads
        if sharing.has_height:
            heights = self.forward.peak.free[0].value(typical[:, 0]) / self.unit
            typical = typical.at[:, 0].set(heights)
            if 0 in sharing.own_columns:
                log_spreads = log_spreads.at[:, 0].add(jnp.log(jnp.abs(heights) + 1e-15))
        own_singles = jnp.zeros(len(sharing.own_singles))
        return Forward.join(singles, typical), Forward.join(own_singles, log_spreads)


def single_log_priors(forward: Forward, singles: Any) -> list[Array]:
    blocks = forward.single_blocks
    return [one for block in blocks for one in block.each(Parameter.log_density, singles)]


def populations(hierarchy: Hierarchy, positions: Array, used: Array) -> Population:
    def at(position: Array) -> Population:
        jacobian = jnp.concatenate(jax.jacfwd(hierarchy.moments)(position))
        prior = jax.value_and_grad(hierarchy.log_prior)(position, used)
        return Population(*hierarchy.moments(position), jacobian, *prior)

    return jax.vmap(at)(positions)
