"""A model's curve and log-likelihood at given values of its parameters."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from binojax.autodiff.data import Data, named_model, prepare
from binojax.deconvolution.likelihood import Likelihood, padded_size
from binojax.errors import InputError
from binojax.model.counting import Binomial
from binojax.model.forward import Forward, absorb, background_names
from binojax.model.model import Model
from binojax.model.noise import Noise
from binojax.model.regrid import anchored, axis_in, window_of
from binojax.model.spectrum import Spectrum
from binojax.model.term import Shared, Term
from binojax.tracing import as_numbers, namespace

# What a fit reports beside the parameters, so that its `map` can be passed as it is.
_DERIVED = ("area", "intercept")


def _fixed(term: Term, prefix: str, values: dict[str, Any]) -> Any:
    """`term` with its parameters taken from `values`, or else from its own fixed numbers."""
    settings: dict[str, Any] = {}
    for parameter in term.parameters:
        names = [parameter, *(key for key, one in term.aliases().items() if one.name == parameter)]
        given = {name: values.pop(prefix + name) for name in names if prefix + name in values}
        given = given or {
            name: one
            for name, one in term.settings.items()
            if name in names and not isinstance(one, Shared) and not hasattr(one, "log_prob")
        }
        if len(given) != 1:
            raise InputError(f"give one value for {' or '.join(prefix + name for name in names)}")
        settings |= {name: as_numbers(one) for name, one in given.items()}
    sizes = {one.shape for one in settings.values()} - {()}
    if len(sizes) > (prefix == "") or any(len(size) > 1 for size in sizes):
        wanted = "one number" if prefix else "one number, or one for each peak"
        raise InputError(
            f"each of {', '.join(prefix + name for name in settings)} must be {wanted}"
        )
    return term.with_settings(settings)


def _fixed_model(model: Model, values: Mapping[str, Any]) -> Model:
    assert model.peak and model.background and model.noise
    left = dict(values)
    backgrounds = zip(background_names(model.background), model.background, strict=True)
    model = model.replace(
        peak=_fixed(model.peak, "", left),
        background=tuple(_fixed(term, f"{name}.", left) for name, term in backgrounds),
        components={key: _fixed(one, f"{key}.", left) for key, one in model.components.items()},
        noise=_fixed(model.noise, "noise.", left),
    )
    for name in left:
        if name.rpartition(".")[2] not in _DERIVED:
            raise InputError(f"the model has no parameter {name!r}")
    return model


def _on_grid(
    model: Model, values: Mapping[str, Any], x: Any, size: int
) -> tuple[Model, Forward, Any]:
    """The fixed model, its form on the rising `x` padded to `size`, and `window_of`'s steps."""
    values = dict(values)
    window, steps = window_of(values, x)
    model = _fixed_model(model, values)
    forward = Forward.of(model, namespace(window).stack([window.low, window.high]), 2)
    forward = dataclasses.replace(forward, axis=axis_in(window, x, size))
    return model, forward, steps


@jax.jit
def _mean(forward: Forward, steps: Any) -> Array:
    names, values = zip(*forward.common.fixed.items(), strict=True)
    rows = dict(zip(names, jnp.broadcast_arrays(*map(jnp.atleast_1d, values)), strict=True))

    def lines(x: Array) -> Array:
        peaks = jax.vmap(lambda row: forward.peak.term.curve(x, **row))(rows).sum(0)
        return sum((one.term.curve(x, **one.fixed) for one in forward.components), peaks)

    axis, total = forward.axis, lines(forward.axis.x)
    terms = (
        anchored(one.term.curve(axis, total, **one.fixed), one.term, one.fixed, axis, steps, lines)
        for one in forward.backgrounds
    )
    return absorb(forward.absorption, sum(terms, forward.sign * total))


def predict(model: Model, x: ArrayLike, values: Mapping[str, Any]) -> Array:
    """The expected data at `x`.

    `values` has the names of a fit's samples: `{"center": [1, 2], "height": [3, 4], "fwhm": 0.1,
    "constant.level": 0.5}`. Parameters that the model fixes may be left out. A background's values
    refer to the window that `values` name, as a fit's do, or else to the range of `x`.
    """
    x, model = as_numbers(x), named_model(model)
    if x.ndim != 1 or not len(x):
        raise InputError(f"x must be a vector of at least one point, but its shape is {x.shape}")
    values = {name: one for name, one in values.items() if not name.startswith("noise.")}
    absorption = model.absorption or ("clipped" if isinstance(model.noise, Binomial) else "none")
    model = model.replace(noise=Noise(), absorption=absorption)
    order = x.argsort()
    _, forward, steps = _on_grid(model, values, x[order], len(x))
    return _mean(forward, steps)[order.argsort()]


@jax.jit
def _energy(likelihood: Likelihood, mean: Array) -> Array:
    energies = likelihood.point_energies(jnp.zeros(0), mean)
    return jnp.where((energies >= likelihood.wall).any(), jnp.inf, energies.sum())


def log_likelihood(model: Model, data: Data | Spectrum, values: Mapping[str, Any]) -> Array:
    """log p(data | values), normalised. See `predict` for `values`.

    It is minus infinity where the data are impossible, and NaN for traced input that is invalid.
    """
    spectrum, model, scales, is_valid = prepare(model, data)
    model, forward, steps = _on_grid(model, values, spectrum.x, padded_size(len(spectrum.x)))
    likelihood, constant = Likelihood.of(model, spectrum, scales)
    energy = _energy(likelihood, _mean(forward, steps)) + constant
    return -energy * jnp.where(is_valid, 1, jnp.nan)
