"""What the point-to-point scatter says about the noise, whatever the fit misses at large scales."""

import math

import numpy as np

from binojax.errors import InputError
from binojax.model.scales import count_variance, roughness, smoothed
from binojax.model.spectrum import Spectrum

# A free dispersion gains 3 nats over its Occam factor at about this many standard errors.
_SIGNIFICANT = 3.5


def may_be_counts(spectrum: Spectrum) -> bool:
    try:
        if spectrum.quantity == "signal":
            spectrum.require_counts()
        else:
            spectrum.require_binomial()
    except InputError:
        return False
    return spectrum.quantity != "log_ratio" and spectrum.error is None and spectrum.censored is None


def low_counts(spectrum: Spectrum) -> float:
    """The variance, in counts, that a quarter of the points fall below."""
    variance = count_variance(spectrum, smoothed(spectrum.y))
    scale = 1 if spectrum.incident is None else spectrum.incident**2
    return float(np.quantile(variance * scale, 0.25))


def rough_dispersion(spectrum: Spectrum) -> float:
    """The scatter's variance over that of counts, with no fit. Sharp lines can only raise it."""
    variance = np.convolve(
        count_variance(spectrum, smoothed(spectrum.y)), [0.05, 0.45, 0.45, 0.05], "valid"
    )
    ratios = roughness(spectrum.y) ** 2 / variance
    return float(np.median(ratios) / 0.455)


def dispersion(spectrum: Spectrum, mean: np.ndarray) -> tuple[float, bool]:
    """The same from the residuals of a fit, and whether it clearly differs from 1."""
    variance = count_variance(spectrum, mean, least=0)
    expected = variance[1:] + variance[:-1]
    weight = 1 / (count_variance(spectrum, mean)[1:] + expected)
    terms = weight * np.diff(spectrum.y - mean) ** 2
    if not terms.any() or not spectrum.y.any():
        return 1.0, bool(spectrum.y.any())
    total = max(float(np.sum(weight * expected)), 1e-300)
    ratio = max(float(terms.sum()) / total, 1e-12)
    # Neighbouring differences share a point, which adds half to the variance, or doubles it when
    # counts are rare.
    spread = math.sqrt(2 * np.sum((terms - ratio * weight * expected) ** 2)) / (ratio * total)
    return ratio, abs(math.log(ratio)) > _SIGNIFICANT * min(spread, 1) * math.sqrt(0.75)


def correlation_shows_at_fine_scale(residual: np.ndarray, correlation: float) -> bool:
    """Whether periods of under eight points favour this correlation over white noise.

    Real correlation tilts the whole spectrum of the noise. Signal that the model misses is smooth
    and leaves these periods flat; taking it for noise would shrink the peaks.
    """
    # Differencing first keeps the strong slow part from leaking into the fine periods.
    residual = np.diff(residual)
    power = np.abs(np.fft.rfft(residual)) ** 2
    angle = 2 * np.pi * np.fft.rfftfreq(len(residual))
    power, angle = power[angle > np.pi / 4], angle[angle > np.pi / 4]
    power = power / (1 - np.cos(angle))
    shape = 1 / (1 + correlation**2 - 2 * correlation * np.cos(angle))
    return bool(np.mean(power / shape) * np.exp(np.log(shape).mean()) < power.mean())
