"""One spectrum and one complete model, made ready for the compiled programs."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from binojax.backend.layout import Layout
from binojax.deconvolution import pilot
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.baseline import MOST_MODES, Baseline
from binojax.deconvolution.density import NoiseStart
from binojax.deconvolution.frame import Frame
from binojax.deconvolution.likelihood import Likelihood
from binojax.deconvolution.moves.jumps import PRIOR_SPREAD, Atlas
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.spacing import Spacing, typical
from binojax.errors import InputError
from binojax.exchange.step import State, init
from binojax.exchange.width import Width
from binojax.model.backgrounds import Axis, Background, Series
from binojax.model.forward import Forward
from binojax.model.model import Model
from binojax.model.scales import Scales
from binojax.model.spectrum import Spectrum
from binojax.tracing import namespace

# Values of K up to each of these share their compiled programs.
SLOTS = (5, 8, 12, 20, 28, 40)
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


def anchored(posterior: Posterior, found: pilot.Pilot, anchors: Anchors) -> Posterior:
    """A guided posterior with some of the pilot's lines in place from the start. On the host."""
    forward = posterior.forward
    singles = np.ones(forward.singles)
    singles[forward.noise.start :] = found.noise_start.sd
    rows = np.where(anchors.held[:, None], found.anchors.sd, 1)
    start_sd = np.nan_to_num(np.concatenate([singles, rows.T.ravel()]), nan=1.0)
    frame = Frame.of(forward, found.members[0], found.curvature, start_sd)
    # No second peak belongs where an anchored one is.
    patches = found.atlas.weight[1:] * np.where(anchors.held, 0.1, 1)
    patches *= found.atlas.weight[1:].sum() / (patches.sum() + 1e-30)
    weight: Any = np.concatenate([found.atlas.weight[:1], patches])
    atlas = found.atlas._replace(weight=weight)
    return dataclasses.replace(posterior, atlas=atlas, anchors=anchors, frame=frame)


def width_of(posterior: Posterior, layout: Layout) -> Width:
    return Width.of(layout, len(posterior.free), len(posterior.likelihood.measured))


def start(posterior: Posterior, seed: Array, found: pilot.Pilot, width: Width) -> State:
    key = stream(seed, 1, posterior.peaks)
    return init(posterior, key, found.members, found.energy_range, width)


class _Integrated(Background):
    """Holds the place of a term that `Baseline` stands for."""

    has_level = True

    def curve(self, axis: Axis, peaks: Array) -> Array:
        return jnp.zeros_like(peaks)


def sampled_part(model: Model, integrated: Series | None) -> Model:
    terms = (_Integrated() if one is integrated else one for one in model.background or ())
    return model.replace(background=tuple(terms))


class Problem:
    """`constant` is the part of the free energy that the programs leave out.

    Args:
        weight: see `Likelihood`.
        integrated: the term of the background to integrate out.
        forward: that of the `sampled_part`, if that is at hand.
    """

    def __init__(
        self,
        spectrum: Spectrum,
        model: Model,
        scales: Scales,
        weight: np.ndarray | None = None,
        integrated: Series | None = None,
        forward: Forward | None = None,
    ):
        assert model.background and model.noise
        self.spectrum, self.model, self.integrated = spectrum, model, integrated
        sampled = sampled_part(model, integrated)
        likelihood, self.constant = Likelihood.of(sampled, spectrum, scales, forward)
        self.forward = likelihood.forward
        if not self.forward.peak.free:
            raise InputError("every parameter of the peak is fixed or shared; free at least one")
        axis, measured = self.forward.axis, likelihood.measured
        if weight is not None:
            self.constant -= np.log(weight).sum() / 2
            weight = np.pad(weight, (0, len(measured) - len(weight)))
        baseline: Any = integrated and Baseline.of(
            integrated,
            axis.x / axis.half_span,
            model.noise,
            likelihood.data,
            measured if weight is None else weight,
            MOST_MODES,
        )
        likelihood = dataclasses.replace(likelihood, weight=weight, baseline=baseline)
        self.likelihood = jax.device_put(likelihood)
        is_spaced = model.separation or model.cut_lines
        self.spacing = Spacing.of(model, axis.half_span) if is_spaced else None

    @functools.cached_property
    def widths(self) -> tuple[float, float]:
        """The range of a line's fwhm under the prior, roughly."""
        assert self.model.peak
        low, high = np.sort(typical(self.model.peak, "fwhm", 256)[[0, -1]])
        return low, high

    def log_mass(self, peaks: int) -> float:
        """What `spacing` leaves of the prior, which the programs do not renormalise."""
        assert self.model.peak
        middle = float(self.forward.axis.middle)
        return self.spacing.log_mass(self.model.peak, middle, peaks) if self.spacing else 0.0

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
            self.spacing,
        )
        return Posterior(self.likelihood, *fields)

    def unfitted(self) -> np.ndarray:
        """Members for a pilot that starts from nothing."""
        return np.zeros((pilot.MEMBERS, self.dimension(0)))

    def widened(self, positions: Array | np.ndarray, slots: int) -> np.ndarray:
        return widened(self.forward, positions, slots)


def widened(forward: Forward, positions: Any, slots: int) -> Any:
    """`positions` with empty slots added."""
    xp, per_peak = namespace(positions), len(forward.peak.free)
    singles, rows = xp.split(xp.asarray(positions), [forward.singles], axis=-1)
    rows = rows.reshape(*(batch := rows.shape[:-1]), per_peak, rows.shape[-1] // per_peak)
    rows = xp.pad(rows, [(0, 0)] * (len(batch) + 1) + [(0, slots - rows.shape[-1])])
    return xp.concatenate([singles, rows.reshape(*batch, -1)], axis=-1)


def needs_float64(spectrum: Spectrum, scales: Scales, model: Model | None = None) -> bool:
    """Whether float32 rounding could shift the energy by more than a small part of a nat, or
    the numbers are too large or too small for it. Without a `model`, any formula is allowed for."""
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
    # The band round the fit is summed in squares, and narrows with the number of points.
    band = 10 * scales.scatter / np.sqrt(len(spectrum))
    x_sizes = scales.span, scales.spacing
    y_sizes = scales.amplitude, scales.scatter, band, noise.min(), noise.max()
    across, up = (np.abs(np.log10(sizes)).max() for sizes in (x_sizes, y_sizes))
    most = 17 if model and model.is_scale_free else 8
    # A counting model may take large counts to be far more precise than `noise` says.
    is_counted = spectrum.incident is not None or not (spectrum.y % 1).any()
    out_of_range = across > most or up > (8 if is_counted else most) or across + up > 30
    far_off = max(abs(scales.low), abs(scales.high)) > 3e4 * scales.span
    return bool(jitter > 0.1 or out_of_range or far_off)
