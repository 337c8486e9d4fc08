"""The model as the user states it. Whatever is left out is chosen from the data."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from binojax.errors import InputError
from binojax.model.backgrounds import BACKGROUNDS, Background, Constant, Polynomial
from binojax.model.counting import BetaBinomial, Binomial, NegativeBinomial, Poisson
from binojax.model.noise import CorrelatedNoise, GaussianNoise, Noise
from binojax.model.scales import Scales
from binojax.model.shapes import SHAPES, Shape
from binojax.support import is_plain

NOISES: dict[str, type[Noise]] = {
    noise.kind: noise
    for noise in (Binomial, Poisson, GaussianNoise, CorrelatedNoise, BetaBinomial, NegativeBinomial)
}
ABSORPTIONS = ("none", "clipped", "beer-lambert")


def look_up(what: str, name: Any, choices: Mapping[str, Any]) -> Any:
    """Names are matched without regard to letter case, or to the mark between words."""
    key = re.sub(r"[ _]", "-", str(name).strip().lower())
    if key not in choices:
        raise InputError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
    return choices[key]


def _background(name: str) -> Background:
    if degree := re.fullmatch(r"polynomial(\d+)", name.strip().lower()):
        return Polynomial(int(degree[1]))
    return look_up("background", name, BACKGROUNDS)()


@dataclasses.dataclass(frozen=True, init=False)
class Model:
    """K exchangeable peaks, any named `components`, a background, and noise.

    `peak`, `background` and `noise` take a name ("lorentzian", "linear+arctan", "poisson") or an
    object with priors. With `dips` the peaks point down. `absorption` turns the curve f into the
    expected data: "none", "clipped" for min(f, 1), or "beer-lambert" for 1 - exp(-f).
    With `open_shape`, `peak` only lends its priors to a shape that is chosen from the data.

    `imperfect` allows for an error in the lines' shape if the data show one; a number always
    allows that share of a line's height. `outliers` leaves out spikes, and `cut_lines` admits
    lines centred just beyond the window. Left at None, each is on unless the model states the
    shape, the widths' prior or the centres' prior, in that order. The prior keeps peaks
    `separation` widths apart; a stated shape has none by default.
    """

    peak: Shape | None
    background: tuple[Background, ...] | None
    noise: Noise | None
    dips: bool | None
    absorption: str | None
    components: Mapping[str, Shape]
    open_shape: bool
    imperfect: bool | float | None
    outliers: bool | None
    cut_lines: bool | None
    separation: float | None

    def __init__(
        self,
        peak: Shape | str | None = None,
        background: Background | tuple[Background, ...] | str | None = None,
        noise: Noise | str | None = None,
        dips: bool | None = None,
        absorption: str | None = None,
        components: Mapping[str, Shape] | None = None,
        open_shape: bool = False,
        imperfect: bool | float | None = None,
        outliers: bool | None = None,
        cut_lines: bool | None = None,
        separation: float | None = None,
    ):
        if isinstance(peak, str):
            peak = look_up("shape", peak, SHAPES)()
        if isinstance(noise, str):
            noise = look_up("noise", noise, NOISES)()
        if isinstance(background, str):
            background = tuple(map(_background, background.split("+")))
        if background is not None:
            terms = tuple(background) if isinstance(background, tuple | list) else (background,)
            _require(Background, "background", *terms)
            background = terms if any(term.has_level for term in terms) else (Constant(), *terms)
        if absorption is not None:
            absorption = look_up("absorption", absorption, {name: name for name in ABSORPTIONS})
        components = dict(components or {})
        _require(Shape, "peak", peak, *components.values())
        _require(Noise, "noise", noise)
        for name in components:
            if not re.fullmatch(r"[^./\x00]+", name):
                raise InputError(f"a component's name cannot be empty or hold . or /: {name!r}")
            if re.sub(r"\d+$", "", name) in ("noise", "peak", *BACKGROUNDS):
                raise InputError(f"a component cannot be called {name!r}, like a part of the model")
        is_share = isinstance(imperfect, float) and 0 < imperfect < 1
        if not (is_share or isinstance(imperfect, bool | None)):
            raise InputError(
                f"imperfect must be true, false or a share between 0 and 1, not {imperfect!r}"
            )
        is_number = isinstance(separation, int | float) and not isinstance(separation, bool)
        if separation is not None and not (is_number and 0 <= separation <= 1):
            raise InputError(f"separation must be from 0 to 1 widths, not {separation!r}")
        dips, outliers, cut_lines = (
            None if one is None else bool(one) for one in (dips, outliers, cut_lines)
        )
        values = (
            *(peak, background, noise, dips, absorption, components, open_shape),
            *(imperfect, outliers, cut_lines, separation),
        )
        for field, value in zip(dataclasses.fields(self), values, strict=True):
            object.__setattr__(self, field.name, value)

    @property
    def is_scale_free(self) -> bool:
        """Whether its formulas are known to take no high powers of the data's units. A user's own
        may, and so does a width that is stated as a `precision`."""
        terms = (self.peak, *(self.background or ()), *self.components.values(), self.noise)
        for term in filter(None, terms):
            kinds = type(term), type(getattr(term, "line", term))
            priors = (getattr(one, "prior", one) for one in term.settings.values())
            if (
                "precision" in term.settings
                or not all(kind.__module__.startswith("binojax.") for kind in kinds)
                or not all(is_plain(one) for one in priors if hasattr(one, "log_prob"))
            ):
                return False
        return True

    def replace(self, **changes: Any) -> "Model":
        return dataclasses.replace(self, **changes)

    def completed(self, scales: Scales) -> "Model":
        """With a prior for every parameter. The families must have been chosen."""
        assert self.peak and self.background and self.noise
        return self.replace(
            peak=self.peak.completed(scales),
            background=tuple(term.completed(scales) for term in self.background),
            noise=self.noise.completed(scales),
            components={name: one.completed(scales) for name, one in self.components.items()},
        )


def _require(kind: type, what: str, *terms: Any) -> None:
    for term in terms:
        if term is not None and not isinstance(term, kind):
            raise InputError(f"{what} must be a name or a {kind.__name__} object, not {term!r}")
