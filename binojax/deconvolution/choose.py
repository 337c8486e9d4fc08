"""Choose whatever the user left open: the noise, the line shape and the background."""

import dataclasses
from typing import NamedTuple

from binojax.deconvolution.problem import Problem
from binojax.deconvolution.screen import Screen
from binojax.execution import Executor
from binojax.model.model import Model
from binojax.model.noise import CorrelatedNoise, GaussianNoise
from binojax.model.shapes import Multiplet, Shape, Split
from binojax.model.spectrum import Spectrum

CLEAR_WIN = 3.0


class Family(NamedTuple):
    """The rich model with `held` parameters fixed. `rank` orders families by simplicity."""

    name: str
    rank: int
    held: dict[str, float]
    scaling: str = "constant"


_SHAPES = (
    Family("gaussian", 0, {"eta": 0, "asymmetry": 0}),
    Family("lorentzian", 0, {"eta": 1, "asymmetry": 0}),
    Family("pseudo-voigt", 1, {"asymmetry": 0}),
    Family("split", 2, {}),
)
_RICH_BACKGROUND = "polynomial4+exponential+shirley+arctan"
_PARTS = {
    "constant": ("polynomial.level",),
    "linear": ("polynomial.level", "polynomial.c1"),
    **{
        f"polynomial{degree}": (
            "polynomial.level",
            *(f"polynomial.c{n + 1}" for n in range(degree)),
        )
        for degree in (2, 3, 4)
    },
    "exponential": ("exponential.amplitude", "exponential.rate"),
    "shirley": ("shirley.strength",),
    "arctan": ("arctan.height", "arctan.center", "arctan.width"),
}


def _background(name: str) -> Family:
    used = {parameter for part in name.split("+") for parameter in _PARTS[part]}
    unused = {parameter for part in _PARTS.values() for parameter in part} - used
    return Family(name, len(used), dict.fromkeys(sorted(unused), 0.0))


_BACKGROUNDS = tuple(
    map(
        _background,
        [
            *("constant", "linear", "polynomial2", "polynomial3", "polynomial4"),
            *("exponential", "constant+exponential"),
            *("constant+shirley", "linear+shirley", "constant+arctan", "linear+arctan"),
        ],
    )
)


def _reshaped(peak: Shape | None, kind: type[Shape]) -> Shape:
    """A shape of another kind that keeps the priors of `peak`."""
    if isinstance(peak, Multiplet):
        return Multiplet(kind(), peak.lines, **peak.settings)
    return kind(**(peak.settings if peak else {}))


class _Contest:
    """Improves one aspect of the model at a time, with the others at their best so far."""

    def __init__(
        self,
        spectrum: Spectrum,
        model: Model,
        noises: tuple[Family, ...],
        most: int,
        executor: Executor,
    ):
        self.spectrum, self.model = spectrum, model
        self.options = {
            "noise": noises,
            "background": () if model.background else _BACKGROUNDS,
            "shape": _SHAPES if model.open_shape or not model.peak else (),
        }
        self.options = {aspect: families for aspect, families in self.options.items() if families}
        # A flexible start, so that a wrong shape or a slope does not pile up peaks from the outset.
        first = {"noise": 0, "background": 1, "shape": 2}
        self.chosen = {aspect: families[first[aspect]] for aspect, families in self.options.items()}
        self.reasons: dict[str, str] = {}
        self.screens = {
            scaling: Screen(self._rich_problem(scaling), most, executor)
            for scaling in {family.scaling for family in noises} or {"constant"}
        }
        self.trial = self._screen(self.chosen).best(self._held(self.chosen))
        # An aspect is tried again while another has changed since.
        pending = list(self.options)
        for _ in range(3 * len(pending)):
            if pending and self._improve(aspect := pending.pop(0)):
                pending += [
                    other for other in self.options if other != aspect and other not in pending
                ]

    def _rich_problem(self, scaling: str) -> Problem:
        model, spectrum = self.model, self.spectrum
        assert model.absorption
        model = model.replace(background=model.background or _RICH_BACKGROUND)
        if "shape" in self.options:
            model = model.replace(peak=_reshaped(model.peak, Split))
        if "noise" in self.options:
            model = model.replace(noise=CorrelatedNoise(sigma=_error_factor(spectrum)))
            if scaling == "counts":
                assert spectrum.incident is not None and spectrum.absorbed is not None
        fraction = spectrum.absorbed / spectrum.incident
        spectrum = dataclasses.replace(
            spectrum, y=fraction, quantity="transmitted", y_label="absorbed fraction"
        )
        model = model.replace(absorption=model.absorption or "beer-lambert")

    is_fraction = spectrum.quantity in ("absorbed", "transmitted")
    model = model.replace(absorption=model.absorption or ("clipped" if is_fraction else "none"))
    if isinstance(model.noise, GaussianNoise) and spectrum.error is not None:
        model = model.replace(
            noise=model.noise.with_settings({"sigma": 1.0} | model.noise.settings)
        )
    return spectrum, model


def choose(
    spectrum: Spectrum, model: Model, most: int, executor: Executor
) -> tuple[Spectrum, Model, dict[str, str]]:
    """The spectrum as the noise model sees it, the model with every family named, and why."""
    spectrum, model = settled(spectrum, model)
    if model.noise is None:
        return spectrum, *_with_noise(spectrum, model, most, executor)
    if model.background and model.peak and not model.open_shape:
        return spectrum, model, {}
    return spectrum, *_Contest(spectrum, model, (), most, executor).outcome()
