"""Where a prior's mass really lies, and whether its density agrees.

numpyro declares the support of a transformed distribution from its last transform alone, and that
of a mixture from its first component. Outside the true support it may still give a density.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, PRNGKeyArray
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, Transform

from binojax.errors import InputError
from binojax.frozen import as_float
from binojax.tracing import evaluated, is_traced, namespace, precise

UNSOUND = (
    "the prior's density does not integrate to 1 over its support, or does not match its draws;"
    " look for a missing normalisation, a point mass or a transform that is not one-to-one"
)

_PLAIN_MODULES = {f"numpyro.distributions.{one}" for one in ("continuous", "truncated")}
_DRAWS = 1024
_MASS_ERROR = 0.01
_CUMULATIVE_ERROR = 0.1  # a sound prior's draws exceed this with a chance of 3e-9
_TAILS = np.array([1, 1e3, 1e6])  # further knots, in ranges of the draws
_NODE_STEP = 0.7
_NODES = _NODE_STEP * np.arange(-23, 24)


def is_plain(prior: dist.Distribution) -> bool:
    """Whether it is one of numpyro's own densities, whose support and mass are as declared."""
    has_atom = any(kind.__module__.endswith(".discrete") for kind in type(prior).__mro__)
    return type(prior).__module__ in _PLAIN_MODULES and not has_atom


def is_image(prior: dist.Distribution) -> bool:
    """Whether it is no more than a base distribution seen through transforms."""
    plain = dist.TransformedDistribution
    return isinstance(prior, plain) and all(
        getattr(type(prior), name) is getattr(plain, name) for name in ("support", "log_prob")
    )


def declared_ends(prior: dist.Distribution) -> tuple[Any, Any]:
    support = prior.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def ends(prior: Any) -> tuple[Any, Any]:
    """The least interval that holds a prior of one number. An infinite end is never traced."""
    if is_image(prior):
        return _carried(ends(prior.base_dist), ComposeTransform(prior.transforms))
    if isinstance(prior, dist.FoldedDistribution):
        low, high = ends(prior.base_dist)
        return _hull(0.0, low, -high)[1], _hull(-low, high)[1]
    if isinstance(prior, dist.MixtureGeneral):
        return _hull(*(end for one in prior.component_distributions for end in ends(one)))
    if isinstance(prior, dist.MixtureSameFamily):
        return ends(prior.component_distribution)
    if isinstance(prior, dist.ExpandedDistribution):
        return ends(prior.base_dist)
    low, high = declared_ends(prior)
    return _hull(low)[0], _hull(high)[1]


def _hull(*points: Any) -> tuple[Any, Any]:
    def extreme(name: str, infinity: float) -> Any:
        known = [one for one in points if not is_traced(one)]
        if any(np.any(np.asarray(one) == infinity) for one in known):
            return infinity
        xp = namespace(points)
        return getattr(xp, name)(xp.concatenate([xp.ravel(as_float(one)) for one in points]))

    return extreme("min", -math.inf), extreme("max", math.inf)


def _carried(interval: tuple[Any, Any], transform: Transform) -> tuple[Any, Any]:
    if isinstance(transform, ComposeTransform):
        return functools.reduce(_carried, transform.parts, interval)
    return _hull(*(_image(transform, end) for end in interval))


def _image(transform: Transform, end: Any) -> Any:
    is_infinite = not is_traced(end) and math.isinf(end)
    if type(transform) is AffineTransform:
        loc, scale = as_float(transform.loc), as_float(transform.scale)
        # A traced scale is taken to be positive. If it is not, `is_sound` finds no mass here.
        if is_infinite:
            return end if is_traced(scale) else np.copysign(1, scale) * end
        return loc + scale * end
    if not is_traced(transform, end):
        with jax.enable_x64():
            return np.asarray(evaluated(transform, np.float64(end)))
    if is_infinite:
        raise InputError(
            f"the support of a traced {type(transform).__name__} of an unbounded distribution is"
            " unknown; give the transform plain numbers"
        )
    return transform(end)


@precise
def is_sound(prior: dist.Distribution, low: Any, high: Any, key: PRNGKeyArray) -> Array:
    """Whether the density between `low` and `high` integrates to one, and follows the draws.

    The draws show where to look. Between neighbours the nodes crowd towards both, so that neither
    a pole nor the edge of a gap upsets the sum.
    """
    draws = jnp.sort(jax.vmap(prior.sample)(jax.random.split(key, _DRAWS)), axis=0)
    tails = jnp.tensordot(_TAILS, draws[-1] - draws[0], axes=0)
    knots = jnp.concatenate([draws[:1] - tails[::-1], draws, draws[-1:] + tails])
    knots = jnp.clip(knots, *(jnp.broadcast_to(end, knots.shape) for end in (low, high)))
    widths = jnp.diff(knots, axis=0)

    def add(masses: Array, node: Array) -> tuple[Array, None]:
        part = jax.nn.sigmoid(node)
        density = jnp.exp(jax.vmap(prior.log_prob)(knots[:-1] + part * widths))
        more = density * widths * part * (1 - part) * _NODE_STEP
        return masses + jnp.where(jnp.isfinite(more), more, 0), None

    below = jax.lax.scan(add, jnp.zeros_like(widths), jnp.asarray(_NODES, widths.dtype))[0].cumsum(
        0
    )
    ranks = jnp.indices(draws.shape)[0]
    lag = below[len(_TAILS) - 1 : -len(_TAILS)] - ranks / _DRAWS
    return (jnp.abs(below[-1] - 1).max() < _MASS_ERROR) & (jnp.abs(lag).max() < _CUMULATIVE_ERROR)
