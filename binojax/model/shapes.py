"""Line shapes. Each is written for one point and one peak."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from binojax.errors import InputError
from binojax.model.distributions import make
from binojax.model.parameter import Alias
from binojax.model.scales import Scales
from binojax.model.special import arctan, cosine, faddeeva
from binojax.model.term import Setting, Shared, Term

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_LN2 = math.log(2)
_GAUSSIAN_AREA = math.sqrt(math.pi / (4 * _LN2))
_LORENTZIAN_AREA = math.pi / 2
_POSITIVE = (0.0, math.inf)


class Shape(Term):
    """A peak with a `height`, a `center` and a `fwhm` (or `sigma`, or `precision` = 1/sigma^2).

    A subclass writes `profile`. If that takes more parameters, it lists them in `extras` with
    their default priors.
    """

    extras: ClassVar[dict[str, Any]] = {}
    fwhm_per_sigma: ClassVar[float] = FWHM_PER_SIGMA
    domains: ClassVar = {"fwhm": _POSITIVE, "sigma": _POSITIVE, "precision": _POSITIVE}

    def __init__(self, **settings: Setting | None):
        self.parameters = self.parameters or ("height", "center", "fwhm", *self.extras)
        super().__init__(**settings)

    def profile(self, z: Array, *args: Any, **kwargs: Any) -> Array:
        """1 at z = 0 and 1/2 at z = +-1, for z = (x - center) / (fwhm / 2)."""
        raise NotImplementedError

    def unit_area(self, **extras: Array) -> Array | float:
        """The area at height 1 and fwhm 1. This default substitutes z = tan(angle)."""
        count = 256
        angle = np.pi * ((np.arange(count) + 0.5) / count - 0.5)
        weight = np.pi / (2 * count * np.cos(angle) ** 2)
        return jnp.sum(self.profile(jnp.asarray(np.tan(angle)), **extras) * weight)

    def curve(self, x: Array, height: Array, center: Array, fwhm: Array, **extras: Array) -> Array:
        return height * self.profile((x - center) * (2 / fwhm), **extras)

    def area(self, height: Array, center: Array, fwhm: Array, **extras: Array) -> Array:
        return height * fwhm * self.unit_area(**extras)

    def aliases(self) -> dict[str, Alias]:
        return {
            "sigma": Alias("fwhm", self.fwhm_per_sigma),
            "precision": Alias("fwhm", self.fwhm_per_sigma, -0.5),
        }

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return {
            # Generous, with little mass near zero, so that a peak too small to see, or one peak
            # cut in two, does not come for free.
            "height": make("gamma", shape=2, scale=scales.height),
            "center": make("uniform", low=scales.low, high=scales.high),
            "fwhm": make("loguniform", low=1.5 * scales.spacing, high=scales.span),
            **self.extras,
        }


def _gaussian(z: Array) -> Array:
    # The floor keeps far tails out of the slow denormal range.
    return jnp.exp(-jnp.minimum(_LN2 * z * z, 60))


def _lorentzian(z: Array) -> Array:
    return 1 / (1 + z * z)


class Gaussian(Shape):
    kind = "gaussian"

    def profile(self, z: Array) -> Array:
        return _gaussian(z)

    def unit_area(self, **extras: Array) -> float:
        return _GAUSSIAN_AREA


class Lorentzian(Shape):
    """Its `sigma` is the half width at half maximum."""

    kind = "lorentzian"
    fwhm_per_sigma = 2.0

    def profile(self, z: Array) -> Array:
        return _lorentzian(z)

    def unit_area(self, **extras: Array) -> float:
        return _LORENTZIAN_AREA


class _Blend(Shape):
    """Gaussian at `eta` = 0 and Lorentzian at `eta` = 1."""

    extras: ClassVar = {"eta": make("uniform", low=0, high=1)}
    domains: ClassVar = Shape.domains | {"eta": (0.0, 1.0), "asymmetry": (-0.99, 0.99)}


class PseudoVoigt(_Blend):
    """`eta` is the Lorentzian's share of the height."""

    kind = "pseudo-voigt"

    def profile(self, z: Array, eta: Array) -> Array:
        return eta * _lorentzian(z) + (1 - eta) * _gaussian(z)

    def unit_area(self, **extras: Array) -> Array:
        return _GAUSSIAN_AREA + extras["eta"] * (_LORENTZIAN_AREA - _GAUSSIAN_AREA)


class Split(PseudoVoigt):
    """A pseudo-Voigt whose half widths are (1 -+ `asymmetry`) * fwhm / 2 below and above."""

    kind = "split"
    extras: ClassVar = _Blend.extras | {"asymmetry": make("uniform", low=-0.6, high=0.6)}

    def profile(self, z: Array, eta: Array, asymmetry: Array) -> Array:  # type: ignore[override]
        return super().profile(z * jnp.where(z < 0, 1 / (1 - asymmetry), 1 / (1 + asymmetry)), eta)


class Flexible(Split):
    """A split pseudo-Voigt that can also be flatter on top, and whose Gaussian part can fall off
    exponentially on one side. By default all lines share its `asymmetry`, `tail` and `squareness`,
    so that no line can bend its shape round a shoulder of its own."""

    kind = "flexible"
    extras: ClassVar = {
        "eta": Split.extras["eta"],
        "asymmetry": Shared(make("uniform", low=-0.7, high=0.7)),
        "tail": Shared(make("uniform", low=-0.9, high=0.9)),
        "squareness": Shared(make("uniform", low=0, high=0.8)),
    }
    domains: ClassVar = Split.domains | {"tail": (-0.99, 0.99), "squareness": (0.0, 0.8)}

    def profile(  # type: ignore[override]
        self, z: Array, eta: Array, asymmetry: Array, tail: Array, squareness: Array
    ) -> Array:
        reach = jnp.abs(z) * jnp.where(z < 0, 1 / (1 - asymmetry), 1 / (1 + asymmetry))
        drag = jnp.where(z * tail > 0, jnp.abs(tail), 0)
        core, square = jnp.minimum(reach, 100), jnp.minimum(reach * reach, 1e8)
        steepness = (1 + squareness * (core * core - 1)) ** 2 / (1 + drag * (core - 1))
        # A Lorentzian at no squareness, and then much like one seen through an ever wider slit.
        below = 1 + square * (2 - 2 * squareness + (1 + 0.4 * squareness) * square)
        wings = (1 + (1 - 0.8 * squareness) * square) / below
        return eta * wings + (1 - eta) * jnp.exp(-jnp.minimum(_LN2 * core * core * steepness, 60))

    def unit_area(self, **extras: Array) -> Array:
        return Shape.unit_area(self, **extras)  # type: ignore[return-value]


class Voigt(_Blend):
    """The exact convolution. `eta` is the Lorentzian's width as a share of `fwhm`."""

    kind = "voigt"

    @staticmethod
    def _faddeeva_scales(eta: Array) -> tuple[Array, Array]:
        """Olivero and Longbothum's width formula (good to 0.02%), solved for the Gaussian part."""
        gaussian = jnp.sqrt(jnp.maximum((1 - 0.5346 * eta) ** 2 - 0.2166 * eta**2, 1e-4))
        stretch = math.sqrt(_LN2) / gaussian
        return stretch, stretch * eta

    def profile(self, z: Array, eta: Array) -> Array:
        stretch, damping = self._faddeeva_scales(eta)
        return faddeeva(stretch * z, damping) / faddeeva(0 * damping, damping)

    def unit_area(self, **extras: Array) -> Array:
        stretch, damping = self._faddeeva_scales(extras["eta"])
        return math.sqrt(math.pi) / (2 * stretch * faddeeva(0 * damping, damping))


class DoniachSunjic(Shape):
    """The metallic XPS line. Its tail lies towards higher x for a positive singularity index
    `asymmetry`, and towards lower x for a negative one.

    `height` is the maximum; `center` and `fwhm` are those of the underlying Lorentzian. The full
    area diverges, so it is taken within 10 fwhm of the centre.
    """

    kind = "doniach-sunjic"
    fwhm_per_sigma = 2.0
    extras: ClassVar = {"asymmetry": make("uniform", low=-0.4, high=0.4)}
    domains: ClassVar = Shape.domains | {"asymmetry": (-0.99, 0.99)}

    def profile(self, z: Array, asymmetry: Array) -> Array:
        index = jnp.abs(asymmetry)
        angle = jnp.pi * asymmetry / 2 - (1 - index) * arctan(z)
        top = jnp.cos(jnp.pi * index / (2 * (2 - index))) ** (2 - index)
        return jnp.maximum(cosine(angle), 0) * jnp.exp((index - 1) / 2 * jnp.log(1 + z * z)) / top

    def unit_area(self, **extras: Array) -> Array:
        z = jnp.linspace(-20, 20, 401)
        return jnp.trapezoid(self.profile(z, **extras), z / 2)


class Multiplet(Shape):
    """Lines of one shape and width that count as one component.

    `height` and `center` are the first line's. Line 2 lies `splitting` further along x with `ratio`
    times its area; lines 3 and up have `splitting3`, `ratio3` and so on. A prior on any of these
    is shared by all K multiplets.
    """

    kind = "multiplet"

    def __init__(self, line: Shape, /, lines: int = 2, **settings: Setting | None):
        if not isinstance(lines, int) or not 2 <= lines <= 12:
            raise InputError(f"a multiplet has 2 to 12 lines, not {lines!r}")
        self.line, self.lines = line.with_settings({}), lines
        self.suffixes = ("", *map(str, range(3, lines + 1)))
        ties = [name + suffix for suffix in self.suffixes for name in ("splitting", "ratio")]
        self.parameters = (*line.parameters, *ties)
        for name in ties:
            if hasattr(settings.get(name), "log_prob"):
                settings[name] = Shared(settings[name])
        super().__init__(**{**line.settings, **settings})

    @property
    def label(self) -> str:
        return f"{self.line.label} {'doublet' if self.lines == 2 else 'multiplet'}"

    def _each_line(self, values: dict[str, Array]) -> list[dict[str, Array]]:
        first = {name: values[name] for name in self.line.parameters}
        return [first] + [
            first
            | {
                "height": first["height"] * values["ratio" + suffix],
                "center": first["center"] + values["splitting" + suffix],
            }
            for suffix in self.suffixes
        ]

    def curve(self, x: Array, **values: Array) -> Array:  # type: ignore[override]
        return sum((self.line.curve(x, **one) for one in self._each_line(values)), jnp.zeros(()))

    def area(self, **values: Array) -> Array:  # type: ignore[override]
        return sum((self.line.area(**one) for one in self._each_line(values)), jnp.zeros(()))

    def aliases(self) -> dict[str, Alias]:
        return self.line.aliases()

    def options(self) -> dict[str, Any]:
        return {"lines": self.lines}

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        priors = self.line.default_priors(scales)
        for suffix in self.suffixes:
            splitting = make("uniform", low=-scales.span, high=scales.span)
            priors["splitting" + suffix] = Shared(splitting)
            priors["ratio" + suffix] = Shared(make("uniform", low=0.1, high=1))
        return priors


SHAPES: dict[str, type[Shape]] = {
    shape.kind: shape
    for shape in (Gaussian, Lorentzian, Voigt, PseudoVoigt, Split, Flexible, DoniachSunjic)
}
