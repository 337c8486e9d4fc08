"""Priors as numpyro distributions, and their names in model files."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist

from binojax.errors import InputError
from binojax.frozen import Frozen
from binojax.support import UNSOUND, ends, is_plain, is_sound
from binojax.tracing import evaluated, is_traced


class Family(NamedTuple):
    """`fields` maps a model file's keys to the distribution's attributes."""

    kind: type
    fields: dict[str, str]
    positive: tuple[str, ...]


FAMILIES = {
    "uniform": Family(dist.Uniform, {"low": "low", "high": "high"}, ()),
    "loguniform": Family(dist.LogUniform, {"low": "low", "high": "high"}, ("low",)),
    "normal": Family(dist.Normal, {"mean": "loc", "sd": "scale"}, ("sd",)),
    "lognormal": Family(dist.LogNormal, {"log_mean": "loc", "log_sd": "scale"}, ("log_sd",)),
    "halfnormal": Family(dist.HalfNormal, {"sd": "scale"}, ("sd",)),
    "exponential": Family(dist.Exponential, {"rate": "rate"}, ("rate",)),
    "gamma": Family(dist.Gamma, {"shape": "concentration", "rate": "rate"}, ("shape", "rate")),
    "beta": Family(dist.Beta, {"a": "concentration1", "b": "concentration0"}, ("a", "b")),
}


def make(name: str, **numbers: float) -> dist.Distribution:
    """The prior that a model file writes as `{ dist = name, ... }`."""
    if name not in FAMILIES:
        raise InputError(f"unknown distribution {name!r}; choose from {', '.join(FAMILIES)}")
    family = FAMILIES[name]
    if "scale" in numbers and "rate" in family.fields and "rate" not in numbers:
        scale = numbers.pop("scale")
        if not scale > 0:
            raise InputError(f"improper {name} prior: scale must be positive, not {scale}")
        numbers["rate"] = 1 / scale
    if set(numbers) != set(family.fields):
        wanted = " and ".join(family.fields).replace("rate", "scale (or rate)")
        raise InputError(f"a {name} prior takes {wanted}, not {', '.join(numbers) or 'nothing'}")
    for key, number in numbers.items():
        if not math.isfinite(number) or (key in family.positive and number <= 0):
            needed = "finite and positive" if key in family.positive else "finite"
            raise InputError(f"improper {name} prior: {key} must be {needed}, not {number}")
    if numbers.get("low", 0) >= numbers.get("high", math.inf):
        raise InputError(f"improper {name} prior: low must be below high")
    arguments = {family.fields[key]: np.float64(number) for key, number in numbers.items()}
    with jax.enable_x64():
        return family.kind(**arguments, validate_args=False)


def describe(prior: dist.Distribution) -> dict[str, Any]:
    """The inverse of `make`. A family that model files lack is given by its class name alone."""
    for name, family in FAMILIES.items():
        if type(prior) is family.kind:
            numbers = {key: float(getattr(prior, field)) for key, field in family.fields.items()}
            if "rate" in numbers:
                numbers["scale"] = 1 / numbers.pop("rate")
            return {"dist": name, **numbers}
    return {"dist": type(prior).__name__}


@jax.jit
def _is_sound(prior: Frozen, low: Any, high: Any) -> Any:
    return is_sound(prior.thaw(), low, high, jax.random.key(0))


def has_its_mass(prior: dist.Distribution) -> Any:
    """Whether the density that a fit uses is that of the prior's draws, and integrates to one."""
    if is_plain(prior):
        return True
    arguments = Frozen(prior), *ends(prior)
    try:
        if is_traced(arguments):
            return _is_sound(*jax.lax.stop_gradient(arguments))
        with jax.enable_x64():
            return bool(evaluated(_is_sound, *arguments))
    except NotImplementedError:
        raise InputError("a prior needs both draws and a density, and this one lacks one") from None


def check_proper(prior: dist.Distribution) -> None:
    if isinstance(prior, dist.ImproperUniform | dist.MaskedDistribution | dist.Unit):
        raise InputError("the prior is improper, so the free energy is undefined; give it bounds")
    if prior.batch_shape or prior.event_shape or prior.is_discrete:
        raise InputError("a prior must be a continuous distribution of one number")
    if is_traced(prior):
        return
    described = describe(prior)
    if described["dist"] in FAMILIES:
        make(described.pop("dist"), **described)
    low, high = ends(prior)
    if not (low < high and has_its_mass(prior)):
        raise InputError(UNSOUND)
