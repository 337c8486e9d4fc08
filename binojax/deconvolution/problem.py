"""One spectrum and one complete model, made ready for the compiled programs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from binojax.compilation import on_cpu
from binojax.deconvolution import pilot
from binojax.deconvolution.jumps import PRIOR_SPREAD, Atlas
from binojax.deconvolution.likelihood import Likelihood
from binojax.deconvolution.posterior import NoiseStart, Posterior
from binojax.errors import InputError
from binojax.exchange.sampler import State, Width, init
from binojax.model.model import Model
from binojax.model.scales import Scales
from binojax.model.spectrum import Spectrum

# Values of K up to each of these share their compiled programs.
SLOTS = (5, 8, 12, 18, 26, 40)
MAX_PEAKS = SLOTS[-1]


def slots_for(peaks: int) -> int:
    return next(slots for slots in SLOTS if slots >= peaks)


def stream(seed: Array, purpose: int, peaks: Array) -> PRNGKeyArray:
    """The key for one task at one K. It depends on nothing else, such as which other K are run."""
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    return jax.random.fold_in(key, purpose * (MAX_PEAKS + 1) + peaks)


def scout(
    posterior: Posterior, seed: Array, members: Array, from_peaks: Array, rounds: Array
) -> pilot.Pilot:
    return pilot.search(posterior, stream(seed, 0, posterior.peaks), members, from_peaks, rounds)


def guided(posterior: Posterior, found: pilot.Pilot) -> Posterior:
    return dataclasses.replace(
        posterior, noise_start=found.noise_start, atlas=found.atlas, information=found.information
    )


def start(posterior: Posterior, seed: Array, found: pilot.Pilot) -> State:
    width = Width.for_device(on_cpu(), len(posterior.free), len(posterior.likelihood.measured))
    key = stream(seed, 1, posterior.peaks)
    return init(posterior, key, found.members, found.energy_range, width)


class Problem:
    """`constant` is the part of the free energy that the programs leave out."""

    def __init__(self, spectrum: Spectrum, model: Model, scales: Scales):
        self.spectrum, self.model = spectrum, model
        likelihood, self.constant = Likelihood.of(model, spectrum, scales)
        if not likelihood.forward.peak.free:
            raise InputError("every parameter of the peak is fixed or shared; free at least one")
        self.likelihood = jax.device_put(likelihood)
        self.forward = likelihood.forward

    def dimension(self, slots: int) -> int:
        return self.forward.singles + slots * len(self.forward.peak.free)

    def posterior(self, peaks: int, slots: int | None = None) -> Posterior:
        """With no guidance from a pilot yet."""
        slots = slots or slots_for(peaks)
        noise, shape = len(self.forward.noise.free), (slots + 1, len(self.forward.peak.free))
        # Host arrays, since making device arrays here would compile a program for each shape.
        fields: Any = (
            np.int32(peaks),
            np.ones(self.dimension(slots), bool),
            NoiseStart._make([np.zeros(noise), np.ones(noise)]),
            Atlas._make([np.zeros(shape), np.full(shape, PRIOR_SPREAD), np.eye(slots + 1)[0]]),
            np.ones(()),
        )
        return Posterior(self.likelihood, *fields)

    def unfitted(self) -> np.ndarray:
        """Members for a pilot that starts from nothing."""
        return np.zeros((pilot.MEMBERS, self.dimension(0)))

    def widened(self, positions: Array | np.ndarray, slots: int) -> np.ndarray:
        """`positions` with empty slots added."""
        singles, rows = np.split(np.asarray(positions), [self.forward.singles], axis=-1)
        batch, per_peak = rows.shape[:-1], len(self.forward.peak.free)
        rows = rows.reshape(*batch, per_peak, rows.shape[-1] // per_peak)
        rows = np.pad(rows, [(0, 0)] * (len(batch) + 1) + [(0, slots - rows.shape[-1])])
        return np.concatenate([singles, rows.reshape(*batch, -1)], axis=-1)


def needs_float64(spectrum: Spectrum, scales: Scales) -> bool:
    """Whether float32 rounding could shift the energy by more than a small part of a nat, or
    the numbers are too large or too small for it."""
    if spectrum.error is not None:
        noise = spectrum.error
    elif spectrum.incident is not None and spectrum.quantity != "log_ratio":
        spread = np.maximum(spectrum.y * (1 - spectrum.y), 1 / spectrum.incident)
        noise = np.minimum(
            np.sqrt(spread / spectrum.incident), max(scales.scatter, 1e-3 * scales.amplitude)
        )
    else:
        noise = np.full_like(spectrum.y, scales.scatter)
    # A centre is held to a rounding of the window's width, which shows on steep flanks.
    steepness = np.abs(np.gradient(spectrum.y)) * len(spectrum)
    jitter = float(jnp.finfo(jnp.float32).eps) * np.linalg.norm(
        (np.abs(spectrum.y) + steepness / 8) / noise
    )
    sizes = np.log10([scales.span, scales.spacing, scales.amplitude, scales.scatter])
    far_off = max(abs(scales.low), abs(scales.high)) > 3e4 * scales.span
    return bool(jitter > 0.1 or np.abs(sizes).max() > 8 or far_off)
