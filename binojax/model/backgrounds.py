"""Backgrounds, fitted together with the peaks. Add them with `+`."""

import functools
import math
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf
from jaxtyping import Array

from binojax.errors import InputError
from binojax.model.distributions import make
from binojax.model.scales import Scales
from binojax.model.special import arctan, running_sum
from binojax.model.term import Setting, Term
from binojax.tracing import namespace

_MAX_DEGREE = 10
_USUAL_KNOTS, MAX_KNOTS = 8, 30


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


class Series(Constant):
    """`level` plus `c1`, `c2`, ... times fixed curves across the window."""

    def __init__(self, count: int, **settings: Setting | None):
        self.parameters = ("level", *(f"c{order}" for order in range(1, count + 1)))
        super().__init__(**settings)

    def rows(self, t: Any) -> Any:
        """Those curves at t from -1 to 1, in NumPy unless t is traced."""
        raise NotImplementedError

    def curve(self, axis: Axis, peaks: Array, level: Array, **coefficients: Array) -> Array:
        pairs = zip(self.parameters[1:], self.rows(axis.x / axis.half_span), strict=True)
        return sum((coefficients[name] * row for name, row in pairs), level)

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return super().default_priors(scales) | {
            name: make("normal", mean=0, sd=scales.amplitude / (2 * order))
            for order, name in enumerate(self.parameters[1:], 1)
        }


class Polynomial(Series):
    """Of Legendre polynomials."""

    kind = "polynomial"

    def __init__(self, degree: int = 2, **settings: Setting | None):
        if not isinstance(degree, int) or not 1 <= degree <= _MAX_DEGREE:
            raise InputError(f"degree must be a whole number from 1 to {_MAX_DEGREE}")
        self.degree = degree
        super().__init__(degree, **settings)

    @property
    def label(self) -> str:
        return f"polynomial{self.degree}"

    def rows(self, t: Any) -> Any:
        rows = [1 + 0 * t, t]
        for order in range(1, self.degree):
            rows.append(((2 * order + 1) * t * rows[-1] - order * rows[-2]) / (order + 1))
        return rows[1:]

    def options(self) -> dict[str, Any]:
        return {"degree": self.degree}


@functools.cache
def _spline_modes(knots: int) -> tuple[np.ndarray, np.ndarray]:
    """The B-spline coefficients of each wave, by rising roughness, and the relative sizes that a
    penalty on third differences gives them."""
    differences = np.diff(np.eye(knots + 2), 3, axis=0)
    penalties, waves = (one[..., 3:] for one in np.linalg.eigh(differences.T @ differences))
    # An eigenvector's sign is the library's whim, and stored coefficients depend on it.
    waves = waves * np.sign(waves[:1]) * math.sqrt((knots + 2) / 2)
    return waves.T, np.sqrt(penalties[0] / penalties)


class Spline(Series):
    """A cubic spline on `knots` even knots: a parabola in `c1` and `c2`, as `Polynomial` has it,
    and then ever faster waves. Their priors shrink so as to keep the curve smooth."""

    kind = "spline"

    def __init__(self, knots: int | None = None, **settings: Setting | None):
        count = _USUAL_KNOTS if knots is None else knots
        if not isinstance(count, int) or not 2 <= count <= MAX_KNOTS:
            raise InputError(f"knots must be a whole number from 2 to {MAX_KNOTS}")
        self.knots, self.is_open = count, knots is None and not settings
        super().__init__(count + 1, **settings)

    def rows(self, t: Any) -> Any:
        xp = namespace(t)
        t = xp.clip(t, -1, 1)
        apart = xp.abs(
            (t[None] + 1) * (self.knots - 1) / 2 + 1 - np.arange(self.knots + 2)[:, None]
        )
        bumps = (xp.maximum(2 - apart, 0) ** 3 - 4 * xp.maximum(1 - apart, 0) ** 3) / 6
        pairs = zip(_spline_modes(self.knots)[0].T, bumps, strict=True)
        waves: Any = sum(weights[:, None] * bump[None] for weights, bump in pairs)
        return [t, 1.5 * t * t - 0.5, *waves]

    def options(self) -> dict[str, Any]:
        return {"knots": self.knots}

    def wave_priors(self, roughness: float) -> dict[str, Setting]:
        """`roughness` is the standard deviation of the slowest wave."""
        sizes = zip(self.parameters[3:], roughness * _spline_modes(self.knots)[1], strict=True)
        return {name: make("normal", mean=0, sd=size) for name, size in sizes}

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return super().default_priors(scales) | self.wave_priors(scales.amplitude / 4)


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
    for background in (Constant, Linear, Polynomial, Spline, Exponential, Arctan, Erf, Shirley)
}
