"""The families that the automatic choice considers, as special cases of one rich model."""

from typing import Any, NamedTuple

from binojax.model.distributions import make
from binojax.model.spectrum import Spectrum


class Family(NamedTuple):
    """The rich model with `held` parameters fixed. `rank` orders families by simplicity."""

    name: str
    rank: int
    held: dict[str, float]
    scaling: str = "constant"


SHAPE_FAMILIES = (
    Family("gaussian", 0, {"eta": 0, "asymmetry": 0}),
    Family("lorentzian", 0, {"eta": 1, "asymmetry": 0}),
    Family("pseudo-voigt", 1, {"asymmetry": 0}),
    Family("split", 2, {}),
)
RICH_BACKGROUND = "polynomial4+exponential+shirley+arctan"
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


BACKGROUND_FAMILIES = tuple(
    map(
        _background,
        [
            *("constant", "linear", "polynomial2", "polynomial3", "polynomial4"),
            *("exponential", "constant+exponential"),
            *("constant+shirley", "linear+shirley", "constant+arctan", "linear+arctan"),
        ],
    )
)


def error_factor(spectrum: Spectrum) -> Any:
    """The prior of the factor by which stated errors are off."""
    return None if spectrum.error is None else make("loguniform", low=1e-3, high=1e3)


def gaussian_families(spectrum: Spectrum) -> tuple[Family, ...]:
    white = {"noise.correlation": 0.0}
    if spectrum.error is not None:
        stated = Family("gaussian", 0, white | {"noise.sigma": 1.0})
        return Family("gaussian", 1, white), stated, Family("correlated", 2, {})
    could_scale = spectrum.quantity != "log_ratio" and spectrum.y.min() >= 0 and spectrum.y.any()
    scalings = ("constant", "counts")[: 1 + could_scale]
    return tuple(
        Family(name, rank + extra, held, scaling)
        for name, rank, held in (("gaussian", 0, white), ("correlated", 2, {}))
        for extra, scaling in enumerate(scalings)
    )
