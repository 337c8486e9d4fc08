"""The families that the automatic choice considers, and a screen for any choice of them."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.baseline import can_integrate, integrable
from binojax.deconvolution.problem import Problem, sampled_part
from binojax.deconvolution.selection import screen
from binojax.model.backgrounds import BACKGROUNDS, Background, Polynomial, Series, Spline
from binojax.model.counting import NegativeBinomial, Poisson
from binojax.model.distributions import make
from binojax.model.forward import Forward
from binojax.model.model import Model
from binojax.model.noise import MAX_CORRELATION, CorrelatedNoise
from binojax.model.scales import Scales
from binojax.model.shapes import Multiplet, Shape
from binojax.model.spectrum import Spectrum


class Family(NamedTuple):
    """A rich model with `held` parameters fixed. `rank` orders families by simplicity."""

    name: str
    rank: int
    held: dict[str, float]


SHAPE_FAMILIES = (
    Family("gaussian", 0, {"eta": 0, "asymmetry": 0}),
    Family("lorentzian", 0, {"eta": 1, "asymmetry": 0}),
    Family("pseudo-voigt", 1, {"asymmetry": 0}),
    Family("split", 2, {}),
)
AS_NAMED = Family("", 0, {})
STEPS, STEP_KEYS = ("arctan", "erf"), ("height", "center", "width")
_POWERS = ("polynomial.level", *(f"polynomial.c{order}" for order in range(1, 5)))
_PARTS = {
    "constant": _POWERS[:1],
    "linear": _POWERS[:2],
    **{f"polynomial{degree}": _POWERS[: degree + 1] for degree in (2, 3, 4)},
    "spline": _POWERS,
    "exponential": ("exponential.amplitude", "exponential.rate"),
    "shirley": ("shirley.strength",),
    **{step: tuple(f"{step}.{key}" for key in STEP_KEYS) for step in STEPS},
}


def background_family(name: str) -> Family:
    used = {parameter for part in name.split("+") for parameter in _PARTS[part]}
    unused = {parameter for part in _PARTS.values() for parameter in part} - used
    return Family(name, len(used) + ("spline" in name), dict.fromkeys(sorted(unused), 0.0))


RIGID_BACKGROUNDS = (
    *("constant", "linear", "polynomial2", "polynomial3", "polynomial4"),
    *("exponential", "constant+exponential"),
    *("constant+shirley", "linear+shirley", "constant+arctan", "linear+arctan"),
)


def reshaped(peak: Shape | None, kind: type[Shape]) -> Shape:
    """A shape of another kind that keeps the priors of `peak`."""
    if isinstance(peak, Multiplet):
        return Multiplet(kind(), peak.lines, **peak.settings)
    return kind(**(peak.settings if peak else {}))


def error_factor() -> Any:
    """The prior of the factor by which errors are off."""
    return make("loguniform", low=1e-3, high=1e3)


class Errors(NamedTuple):
    """Gaussian noise of standard deviation `sd`, times a free factor unless `is_known`.
    `scaling` is that of the `GaussianNoise` that it stands for."""

    sd: np.ndarray
    is_known: bool = True
    correlation: float = 0.0
    scaling: str = "constant"


class Setup(NamedTuple):
    """One model to screen. Without `errors` the noise is the model's own."""

    peak: Shape
    shape: Family
    background: Family
    spline: Spline | None = None
    errors: Errors | None = None
    weight: np.ndarray | None = None
    separation: float = 0.0


@dataclasses.dataclass
class Bench:
    """A spectrum, and what the user has said of its model."""

    spectrum: Spectrum
    model: Model
    most: int
    _forwards: dict[Any, Forward] = dataclasses.field(default_factory=dict, init=False)

    @functools.cached_property
    def scales(self) -> Scales:
        assert self.model.absorption
        return Scales.of(self.spectrum, self.model.absorption)

    @property
    def has_open_shape(self) -> bool:
        return self.model.open_shape or not self.model.peak

    def integrates(self, errors: Errors | None) -> bool:
        noise = CorrelatedNoise(correlation=0.0) if errors else self.model.noise
        return can_integrate(self.spectrum, self.model.replace(noise=noise))

    def background(self, setup: Setup) -> tuple[Background, ...]:
        """As a fit would state it."""
        terms = self.model.background or Model(background=setup.background.name).background
        assert terms
        return tuple(
            setup.spline if setup.spline and isinstance(one, Spline) and one.is_open else one
            for one in self._above_zero(terms)
        )

    @property
    def is_sparse(self) -> bool:
        """Whether an open background under counts could sink below zero, where no count is seen."""
        is_open = (
            type(self.model.noise) in (Poisson, NegativeBinomial) and not self.model.background
        )
        return is_open and not self.spectrum.y.all()

    def _above_zero(self, terms: tuple[Background, ...]) -> tuple[Background, ...]:
        first, *others = terms
        if self.is_sparse and "level" in first.parameters:
            level = make("exponential", scale=self.scales.level + self.scales.amplitude / 2)
            first = first.with_settings({"level": level})
        return first, *others

    def screen(self, setup: Setup) -> screen.Screen:
        spectrum, held = self.spectrum, setup.shape.held | setup.background.held
        model = self.model.replace(peak=setup.peak, open_shape=False)
        if model.separation is None:
            model = model.replace(separation=setup.separation)
        if errors := setup.errors:
            spectrum = dataclasses.replace(spectrum, error=errors.sd)
            noise = CorrelatedNoise(sigma=error_factor(), correlation=float(errors.correlation))
            model = model.replace(noise=noise)
            held |= {"noise.sigma": 1.0} if errors.is_known else {}
        integrates, terms = self.integrates(errors), self.background(setup)
        # An error function is a program of its own, which only a spectrum with an edge needs.
        step = STEPS[setup.background.name.endswith("erf")]
        if not self.model.background:
            linear: Background = Polynomial(4)
            if isinstance(terms[0], Spline):
                linear = terms[0]
            elif integrates:
                linear = Polynomial(4, **{k.split(".")[1]: 0.0 for k in _POWERS if k in held})
            curved = (BACKGROUNDS[name]() for name in ("exponential", "shirley", step))
            terms = self._above_zero((linear, *curved))
        model = model.replace(background=terms).completed(self.scales)
        integrated = integrable(spectrum, model, Series)
        weight = np.ones(len(spectrum)) if setup.weight is None else setup.weight
        # Most setups differ only in their data, and a forward model is slow to make.
        key = setup.peak, step, errors and errors.correlation, bool(integrated) or setup.spline
        if key not in self._forwards:
            size = screen.padded_size(len(spectrum))
            self._forwards[key] = Forward.of(sampled_part(model, integrated), spectrum.x, size)
        problem = Problem(spectrum, model, self.scales, weight, integrated, self._forwards[key])
        if errors and errors.correlation:
            # It was fitted too, to about 1 / sqrt(points).
            problem.constant += math.log(MAX_CORRELATION * math.sqrt(len(spectrum) / (2 * math.pi)))
        return screen.Screen(problem, held, self.most)
