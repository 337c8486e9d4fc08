"""A spectrum whose numbers may be traced, and the model that goes with it."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from binojax.deconvolution.selection.choose import settled
from binojax.errors import InputError
from binojax.model.backgrounds import Constant
from binojax.model.counting import Binomial, Poisson
from binojax.model.model import Model
from binojax.model.noise import GaussianNoise
from binojax.model.scales import Scales
from binojax.model.shapes import Gaussian
from binojax.model.spectrum import Spectrum
from binojax.tracing import as_numbers, is_traced, namespace, without_derivative

_COUNTS_REFUSAL = (
    "counts are whole numbers and have no derivative; for continuous data use gaussian noise"
)


class Data(NamedTuple):
    """Like a `Spectrum`, but a pytree: `y` with perhaps its `error`, or counts."""

    x: Any
    y: Any = None
    incident: Any = None
    absorbed: Any = None
    error: Any = None


class _TracedSpectrum(Spectrum):
    """Only its shapes can be refused. `is_valid` judges its values when the program runs."""

    def __init__(self, data: Data):
        given = {name: one for name, one in data._asdict().items() if one is not None}
        # A stand-in of the same shapes meets every check that does not depend on the values.
        stand_in = Spectrum(**{name: _concrete(one) for name, one in given.items()})
        order = as_numbers(data.x).argsort()
        vars(self).update(vars(stand_in))
        for name, one in given.items():
            xp = namespace(one, order)
            vars(self)[name] = xp.broadcast_to(xp.asarray(one, float), order.shape)[order]
        if data.y is None:
            vars(self)["y"] = vars(self)["absorbed"] / self.incident

    def require_counts(self) -> None:
        pass

    def require_binomial(self) -> None:
        if self.incident is None:
            super().require_binomial()


def _concrete(values: Any) -> Any:
    return np.ones(as_numbers(values).shape) if is_traced(values) else values


def named_model(model: Model) -> Model:
    """Nothing is chosen from the data here, so what is left out is the simplest."""
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model, not {type(model).__name__}")
    if model.open_shape:
        raise InputError("name the peaks' shape; only binojax.fit chooses one from the data")
    return model.replace(peak=model.peak or Gaussian(), background=model.background or Constant())


class Setting(NamedTuple):
    spectrum: Spectrum
    model: Model
    scales: Scales
    is_valid: Array | bool


def prepare(model: Model, data: Data | Spectrum) -> Setting:
    model = named_model(model)
    if not isinstance(data, Data | Spectrum):
        raise InputError(f"data must be a Data or a Spectrum, not {type(data).__name__}")
    if model.noise is None:
        counted = data.incident is not None and getattr(data, "quantity", "") != "log_ratio"
        model = model.replace(noise=Binomial() if counted else GaussianNoise())
    if not is_traced(data):
        spectrum = data if isinstance(data, Spectrum) else Spectrum(*data)
        spectrum, model = settled(spectrum, model)
        assert model.absorption
        return Setting(spectrum, model, Scales.of(spectrum, model.absorption), True)

    assert isinstance(data, Data)
    if isinstance(model.noise, Poisson):
        counts = {name: getattr(data, name) for name in ("y", "incident", "absorbed")}
        # JAX's custom derivatives fail on a NumPy array straight from vmap, but not on a product.
        traced = {name: 1.0 * as_numbers(one) for name, one in counts.items() if is_traced(one)}
        data = data._replace(**without_derivative(_COUNTS_REFUSAL, traced))
    spectrum, model = settled(_TracedSpectrum(data), model)
    scatter = jnp.maximum(jnp.std(jnp.diff(spectrum.y)), 1e-9)
    scales = Scales(*[math.nan] * 6, scatter=scatter)  # type: ignore[misc, arg-type]
    return Setting(spectrum, model, scales, _is_valid(spectrum, model))


def _is_valid(spectrum: Spectrum, model: Model) -> Array:
    conditions: list[Any] = [jnp.isfinite(spectrum.x), jnp.isfinite(spectrum.y)]
    positive = [one for one in (spectrum.error, spectrum.incident) if one is not None]
    conditions += [(one > 0) & jnp.isfinite(one) for one in positive]
    if isinstance(model.noise, Poisson):
        counts: list[Any] = [spectrum.y]
        if isinstance(model.noise, Binomial):
            assert spectrum.incident is not None and spectrum.absorbed is not None
            counts = [spectrum.absorbed, spectrum.incident - spectrum.absorbed]
        conditions += [(one >= 0) & (one % 1 == 0) for one in counts]
    return jnp.stack(conditions).all()
