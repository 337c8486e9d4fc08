"""A joint fit of spectra as they were read: each is prepared as a separate fit would prepare it,
and each gets the same kind of `Member`."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np

from binojax.deconvolution.fit import Progress, Settings
from binojax.deconvolution.selection.choose import Choice
from binojax.deconvolution.selection.lines import is_open, with_prior
from binojax.deconvolution.summary.pressed import pressed_parameters
from binojax.deconvolution.summary.result import Fit, Result
from binojax.errors import InputError
from binojax.exchange.driver import Driver
from binojax.model.distributions import describe, make
from binojax.model.model import Model
from binojax.model.noise import GaussianNoise
from binojax.model.spectrum import Spectrum
from binojax.series.families import Witness, heard
from binojax.series.joint.fit import fit_jointly
from binojax.series.joint.outcome import Joint
from binojax.series.member import Member, energy_rows


async def fit_together(
    driver: Driver,
    spectra: Mapping[int, Spectrum],
    families: Model,
    shared: tuple[str, ...],
    settings: Settings,
    progress: Progress | None,
) -> tuple[dict[int, Member], dict[str, Any]]:
    """The members under the keys of `spectra`, and the complete model as a model file states it."""
    each = await asyncio.gather(*(heard(driver, s, families, settings) for s in spectra.values()))
    outcomes = dict(zip(spectra, each, strict=True))
    witnesses = {key: one for key, one in outcomes.items() if isinstance(one, Witness)}
    refusals = {key: one for key, one in outcomes.items() if isinstance(one, InputError)}
    if refusals and len(witnesses) < 2:
        raise next(iter(refusals.values()))
    model = common_model(list(witnesses.values()), families)
    choices = [one.choice for one in witnesses.values()]
    weights = [weight_under(model, one) for one in choices] if model.imperfect else None
    joint = await fit_jointly(
        driver, [one.spectrum for one in choices], model, shared, settings, progress, weights
    )
    members = {key: Member.failed(error) for key, error in refusals.items()}
    for index, key in enumerate(witnesses):
        members[key] = await driver.work(_member, joint, index, choices[index], model)
    return members, joint.model


def common_model(witnesses: list[Witness], families: Model) -> Model:
    """With the limits on the lines that any spectrum needs, and the strongest one's spline."""
    models, peak = [one.choice.model for one in witnesses], families.peak
    assert peak
    for name in ("center", "fwhm"):
        limited = [one.peak for one in models if one.peak and not is_open(one.peak, name)]
        if limited and is_open(peak, name):
            settings = (one.settings[name] for one in limited)
            priors = [describe(getattr(one, "prior", one)) for one in settings]
            low, high = min(one["low"] for one in priors), max(one["high"] for one in priors)
            peak = with_prior(peak, name, make(priors[0]["dist"], low=low, high=high))
    lead = max(witnesses, key=lambda one: one.weight).choice.model
    # A fitted noise would shrink the allowance for the lines' shape along with itself.
    noise = lead.noise if families.imperfect else families.noise
    return families.replace(peak=peak, background=lead.background, noise=noise)


def weight_under(model: Model, choice: Choice) -> np.ndarray:
    """Under the one noise of `model`, it gives each point the variance that it had alone."""
    spectrum, common, own = choice.spectrum, model.noise, choice.model.noise
    weight = np.ones(len(spectrum)) if choice.weight is None else choice.weight
    if not (_is_fixed(common) and _is_fixed(own)):
        return weight
    common_sd, own_sd = (
        one.settings["sigma"] * one.errors(spectrum)  # type: ignore[union-attr]
        for one in (common, own)
    )
    return weight * (common_sd / own_sd) ** 2


def _is_fixed(noise: Any) -> bool:
    return isinstance(noise, GaussianNoise) and isinstance(noise.settings.get("sigma"), float)


def _member(joint: Joint, index: int, choice: Choice, model: Model) -> Member:
    """By way of a `Result`, so that it is judged as a separate fit is."""
    peaks, noise = joint.best_peaks, choice.model.noise
    samples = {name: one[None, :, index] for name, one in joint.samples.items()}
    modal = {name: one[index] for name, one in joint.map.items()}
    if noise and _is_fixed(noise):
        modal["noise.sigma"] = np.asarray(noise.settings["sigma"])
        samples["noise.sigma"] = np.full(samples["center"].shape[:2], modal["noise.sigma"])
    energy = joint.free_energy[peaks], joint.free_energy_error[peaks]
    fit = Fit(peaks, *energy, "joint", joint.faults, 0, {}, samples, modal, joint.curves[index])
    result = Result(
        choice.spectrum,
        joint.model,
        {peaks: fit},
        {},
        pressed_parameters(model, fit),
        joint.faults,
        joint.settings,
        choice.outliers,
        choice.imperfection or {},
    )
    rows = energy_rows(joint.free_energy, joint.free_energy_error)
    return Member.of(result)._replace(free_energy=rows)
