"""One choice of shape, background and noise for a whole series, made on a few of its spectra."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from binojax.deconvolution.fit import Settings, prepared
from binojax.deconvolution.selection.choose import Choice, choose
from binojax.deconvolution.selection.families import reshaped
from binojax.deconvolution.selection.scatter import rough_variance
from binojax.errors import InputError
from binojax.exchange.driver import Driver
from binojax.model.backgrounds import Background, Spline
from binojax.model.model import Model
from binojax.model.noise import GaussianNoise
from binojax.model.spec import to_spec
from binojax.model.spectrum import Spectrum

_WITNESSES = 5
_BINS = 64
# So many fits lose less time to float64 than a second set of programs takes to compile.
_MOST_WIDENED = 30
_SPIKE_FILTER = 5  # points, whose median passes over a spike of one or two


class Families(NamedTuple):
    """`model` names every family, and leaves the automatic priors to each spectrum."""

    model: Model
    reasons: dict[str, str]

    @property
    def spec(self) -> dict[str, Any]:
        spec = to_spec(self.model)
        for term, table in zip(self.model.background or (), spec["background"], strict=True):
            if isinstance(term, Spline) and term.is_open:
                del table["knots"]
        return spec


class Witness(NamedTuple):
    """What one spectrum chose for itself. `weight` is the chi-square of its lines."""

    name: str
    choice: Choice
    weight: float


def one_precision(
    driver: Driver, spectra: Sequence[Spectrum], user: Model, settings: Settings
) -> Settings:
    """With float64 for all if some need it and the others are few."""
    needs = Counter[str]()
    for spectrum in spectra:
        with suppress(InputError):  # its own fit will say so
            needs[prepared(driver, spectrum, user, settings)[1].precision] += 1
        if needs["float32"] > _MOST_WIDENED:
            return settings
    return settings._replace(precision="float64") if needs["float64"] else settings


async def heard(
    driver: Driver, spectrum: Spectrum, user: Model, settings: Settings
) -> Witness | InputError:
    try:
        own, _, most = prepared(driver, spectrum, user, settings)
        choice = await own.work(choose, spectrum, user, most)
    except InputError as error:
        return error
    trial = choice.modes[0] if choice.modes else None
    weight = np.sum(trial.signal**2 / trial.variance) if trial else 0
    return Witness(spectrum.name, choice, 1 + float(np.nan_to_num(weight)))


async def choose_families(
    driver: Driver, spectra: Sequence[Spectrum], user: Model, settings: Settings
) -> tuple[Families, Settings]:
    """And the settings to fit with. Spectra that refuse the model give way to others, and if all
    those do, that is raised."""
    settings = await driver.work(one_precision, driver, spectra, user, settings)
    order = await driver.work(most_telling, spectra, 4 * _WITNESSES)
    outcomes: list[Any] = []
    for start in range(0, len(order), _WITNESSES):
        some = (spectra[index] for index in order[start:][:_WITNESSES])
        outcomes += await asyncio.gather(*(heard(driver, one, user, settings) for one in some))
        if witnesses := [one for one in outcomes if isinstance(one, Witness)]:
            return agreed(witnesses, user), settings
    raise outcomes[0]


def most_telling(spectra: Sequence[Spectrum], count: int) -> list[int]:
    """The spectrum with the clearest signal, and then always the least like those before it."""
    outlines, clarity = np.empty((len(spectra), _BINS)), np.zeros(len(spectra))
    for index, spectrum in enumerate(spectra):
        y = ndimage.median_filter(spectrum.y, _SPIKE_FILTER)
        edges = np.linspace(0, len(y), _BINS + 1)
        outlines[index] = np.diff(np.interp(edges, np.arange(len(y) + 1), np.r_[0, y.cumsum()]))
        if len(y) > _SPIKE_FILTER:
            clarity[index] = np.ptp(y) / np.sqrt(rough_variance(spectrum).mean())
    chosen, apart = [int(clarity.argmax())], np.full(len(spectra), np.inf)
    while len(chosen) < min(count, len(spectra)):
        apart = np.minimum(apart, np.abs(outlines - outlines[chosen[-1]]).sum(1))
        apart[chosen] = -1
        chosen.append(int(apart.argmax()))
    return chosen


def _majority(witnesses: list[Witness], opinion: Callable[[Model], Hashable]) -> list[Witness]:
    """Those that hold the weightiest opinion, the weightiest first."""
    votes: Any = Counter()
    for one in witnesses:
        votes[opinion(one.choice.model)] += one.weight
    winner = max(votes, key=votes.get)
    holders = [one for one in witnesses if opinion(one.choice.model) == winner]
    return sorted(holders, key=lambda one: -one.weight)


def _shape_kind(model: Model) -> Any:
    return type(getattr(model.peak, "line", model.peak))


def _noise_kind(model: Model) -> Any:
    return type(model.noise), getattr(model.noise, "scaling", None)


def _richness(witness: Witness) -> int:
    return sum(len(term.parameters) for term in witness.choice.model.background or ())


def _opened(term: Background) -> Background:
    """Without the numbers that one spectrum gave it, but for a level's prior: that keeps sparse
    counts above zero."""
    if isinstance(term, Spline):
        return Spline()
    return term.with_settings({name: one for name, one in term.settings.items() if name == "level"})


def agreed(witnesses: list[Witness], user: Model) -> Families:
    """Only lines show their shape, so each spectrum counts by the strength of its own. The
    background is the richest that any needs, since a poorer one would be mended with peaks."""
    alike = _majority(witnesses, lambda model: (bool(model.dips), model.imperfect))
    sources = {
        "direction": alike[0],
        "shape": _majority(alike, _shape_kind)[0],
        "background": max(alike, key=_richness),
        "noise": _majority(alike, _noise_kind)[0],
    }
    lead, noise = sources["shape"].choice.model, user.noise or sources["noise"].choice.model.noise
    if lead.imperfect and not user.noise and isinstance(noise, GaussianNoise):
        noise = GaussianNoise(noise.scaling)
    terms = sources["background"].choice.model.background or ()
    is_open = user.open_shape or not user.peak
    model = user.replace(
        peak=reshaped(user.peak, _shape_kind(lead)) if is_open else user.peak,
        background=user.background or tuple(map(_opened, terms)),
        noise=noise,
        dips=bool(lead.dips),
        absorption=lead.absorption,
        open_shape=False,
        imperfect=lead.imperfect,
        outliers=lead.outliers,
        cut_lines=any(one.choice.model.cut_lines for one in alike),
        separation=lead.separation,
    )
    reasons = {
        part: one.choice.reasons[part] + f" (in {one.name})" * bool(one.name)
        for part, one in sources.items()
        if part in one.choice.reasons
    }
    return Families(model, reasons)
