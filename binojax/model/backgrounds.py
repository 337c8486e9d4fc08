"""Backgrounds, fitted together with the peaks. Add them with `+`."""

import math
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax.scipy.special import erf
from jaxtyping import Array

from binojax.errors import InputError
from binojax.model.distributions import make
from binojax.model.scales import Scales
from binojax.model.special import arctan, running_sum
from binojax.model.term import Setting, Term

_MAX_DEGREE = 10


class Axis(NamedTuple):
    """`x` is measured from `middle`, the middle of the window, as is every `center` parameter.
    `weight` is each point's share of the axis, for integrals: 0 for padding."""

    x: Any
    weight: Any
    half_span: Any
    middle: Any


class Background(Term):
    """A subclass names its `parameters` and writes `curve`."""

    has_level: ClassVar[bool] = False

    def curve(self, axis: Axis, peaks: Array, *args: Any, **kwargs: Any) -> Array:
        """The background over the whole axis, given the sum of the peaks there."""
        raise NotImplementedError

    def derived(self, axis: Axis, **values: Array) -> dict[str, Array]:
        """Further quantities to report."""
        return {}

    def __add__(self, other: "Background | tuple[Background, ...]") -> "tuple[Background, ...]":
        return (self, *(other if isinstance(other, tuple) else (other,)))

    def __radd__(self, other: "tuple[Background, ...]") -> "tuple[Background, ...]":
        return (*other, self)


class Constant(Background):
    kind = "constant"
    has_level = True
    parameters: tuple[str, ...] = ("level",)

    def curve(self, axis: Axis, peaks: Array, level: Array) -> Array:
        return level + jnp.zeros_like(axis.x)

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return {"level": make("normal", mean=scales.level, sd=scales.amplitude / 2)}


class Linear(Constant):
    """`level` is the value in the middle of the window, and `slope` is per unit of x."""

    kind = "linear"
    parameters = ("level", "slope")

    def curve(self, axis: Axis, peaks: Array, level: Array, slope: Array) -> Array:  # type: ignore[override]
        return level + slope * axis.x

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        slope = make("normal", mean=0, sd=scales.amplitude / scales.span)
        return super().default_priors(scales) | {"slope": slope}


class Polynomial(Constant):
    """`level` plus `c1`, `c2`, ... times the Legendre polynomials across the window."""

    kind = "polynomial"

    def __init__(self, degree: int = 2, **settings: Setting | None):
        if not isinstance(degree, int) or not 1 <= degree <= _MAX_DEGREE:
            raise InputError(f"degree must be a whole number from 1 to {_MAX_DEGREE}")
        self.degree = degree
        self.parameters = ("level", *(f"c{order}" for order in range(1, degree + 1)))
        super().__init__(**settings)

    @property
    def label(self) -> str:
        return f"polynomial{self.degree}"

    def curve(self, axis: Axis, peaks: Array, level: Array, **coefficients: Array) -> Array:
        t = axis.x / axis.half_span
        total, before, legendre = level, jnp.ones_like(t), t
        for order in range(1, self.degree + 1):
            total = total + coefficients[f"c{order}"] * legendre
            before, legendre = (
                legendre,
                ((2 * order + 1) * t * legendre - order * before) / (order + 1),
            )
        return total

    def options(self) -> dict[str, Any]:
        return {"degree": self.degree}

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return super().default_priors(scales) | {
            f"c{order}": make("normal", mean=0, sd=scales.amplitude / (2 * order))
            for order in range(1, self.degree + 1)
        }


class Exponential(Background):
    """`amplitude` in the middle of the window, falling at `rate` per unit of x.
    The value at x = 0 is reported as `intercept`."""

    kind = "exponential"
    has_level = True
    parameters = ("amplitude", "rate")

    def curve(self, axis: Axis, peaks: Array, amplitude: Array, rate: Array) -> Array:
        return amplitude * jnp.exp(jnp.clip(-rate * axis.x, -25, 25))

    def derived(self, axis: Axis, **values: Array) -> dict[str, Array]:
        return {"intercept": values["amplitude"] * jnp.exp(values["rate"] * axis.middle)}

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return {
            # Wide enough to carry the whole level, or none of it beside a constant.
            "amplitude": make("normal", mean=0, sd=math.hypot(scales.level, scales.amplitude / 2)),
            "rate": make("normal", mean=0, sd=4 / scales.span),
        }


class _Edge(Background):
    """A step of `height` at `center`; `width` is the fwhm of its derivative."""

    parameters = ("height", "center", "width")
    domains: ClassVar = {"width": (0.0, math.inf)}

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        # A pre-edge window holds only the foot of an edge that is centred beyond it.
        reach = scales.span / 2
        return {
            "height": make("normal", mean=0, sd=4 * scales.amplitude),
            "center": make("uniform", low=scales.low - reach, high=scales.high + reach),
            "width": make("loguniform", low=2 * scales.spacing, high=scales.span),
        }


class Arctan(_Edge):
    kind = "arctan"

    def curve(self, axis: Axis, peaks: Array, height: Array, center: Array, width: Array) -> Array:
        return height * (0.5 + arctan((axis.x - center) * (2 / width)) / jnp.pi)


class Erf(_Edge):
    kind = "erf"

    def curve(self, axis: Axis, peaks: Array, height: Array, center: Array, width: Array) -> Array:
        return height * (1 + erf((axis.x - center) * (2 * math.sqrt(math.log(2)) / width))) / 2


class Shirley(Background):
    """`strength` times the peaks' area below x: positive on a binding-energy axis, and negative on
    a kinetic-energy one."""

    kind = "shirley"
    parameters = ("strength",)

    def curve(self, axis: Axis, peaks: Array, strength: Array) -> Array:
        above = jnp.diff(axis.x, append=axis.x[-1]) / 2
        return strength * (running_sum(peaks * axis.weight) - peaks * above)

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return {"strength": make("normal", mean=0, sd=2 / scales.span)}


BACKGROUNDS: dict[str, type[Background]] = {
    background.kind: background
    for background in (Constant, Linear, Polynomial, Exponential, Arctan, Erf, Shirley)
}
