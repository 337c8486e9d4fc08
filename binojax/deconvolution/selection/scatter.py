"""What the scatter of the data, and of a fit's residuals, says about the noise."""

import math

import numpy as np
from scipy import ndimage, special

from binojax.deconvolution.thresholds import COUNTLIKE, FEW_COUNTS, SIGNIFICANT
from binojax.errors import InputError
from binojax.model.scales import count_variance, point_scatter, roughness, smoothed
from binojax.model.spectrum import Spectrum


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


def may_scatter_as_counts(spectrum: Spectrum) -> bool:
    return COUNTLIKE[0] < rough_dispersion(spectrum) < COUNTLIKE[1]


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
    return ratio, abs(math.log(ratio)) > SIGNIFICANT * min(spread, 1) * math.sqrt(0.75)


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


def rough_variance(spectrum: Spectrum) -> np.ndarray:
    """Of each point, with no fit."""
    if spectrum.error is not None:
        return spectrum.error**2
    if may_be_counts(spectrum):
        ratio = max(rough_dispersion(spectrum), float(low_counts(spectrum) < FEW_COUNTS))
        if ratio > COUNTLIKE[0]:
            return ratio * count_variance(spectrum, smoothed(spectrum.y))
    least = 1e-7 * (np.ptp(spectrum.y) or np.abs(spectrum.y).max() or 1)
    return np.full(len(spectrum), max(point_scatter(spectrum.y), least) ** 2)


def size(values: np.ndarray, weights: np.ndarray) -> float:
    """A standard deviation that a few wild values do not move."""
    middle = np.quantile(np.abs(values), 0.5, weights=weights, method="inverted_cdf") / 0.6745
    return float(np.sqrt(np.average(np.minimum(values**2, (3 * middle) ** 2), weights=weights)))


def at_scale(
    spectrum: Spectrum, residual: np.ndarray, sd: np.ndarray, added: np.ndarray, across: int
) -> np.ndarray:
    """`sd` rescaled to the white noise that a line `across` so many points has to stand out of.

    Smoothing and ripples make that more than the scatter between neighbours. It is measured where
    the noise outweighs the variance that the lines have `added`.
    """
    least = np.sqrt(rough_variance(spectrum) / sd**2).mean() / 2
    z, factor = residual / sd, 1.0
    for _ in range(3):
        quiet = (1 + added / (factor * sd) ** 2) ** -2 + 1e-300
        factor = max(size(z, quiet), least)
        slow = size(ndimage.uniform_filter1d(z, across) * math.sqrt(across), quiet)
        blocks = max(quiet.sum() ** 2 / np.sum(quiet**2) / across, 1)
        factor = slow if slow > factor * (1 + 1 / math.sqrt(blocks)) else factor
    return factor * sd


def fine_energy(residual: np.ndarray, shape: np.ndarray, weights: np.ndarray) -> float:
    """-log p of the steps between residuals, if the noise follows `shape`, up to a constant."""
    steps, shape, weights = np.diff(residual), np.hypot(shape[1:], shape[:-1]), weights[1:]
    power = np.average((steps / shape) ** 2, weights=weights)
    return float(weights @ (np.log(shape) + np.log(power + 1e-300) / 2))


def correlation(residual: np.ndarray, weights: np.ndarray) -> float:
    """Of neighbours, or 0 if it is not significant or not the noise's."""
    weighed = residual * np.sqrt(weights)
    found = float(weighed[1:] @ weighed[:-1] / (weighed @ weighed + 1e-300))
    is_clear = found * weights.sum() / np.linalg.norm(weights) > SIGNIFICANT - 1
    return found if is_clear and correlation_shows_at_fine_scale(weighed, found) else 0.0


def has_structure(residual: np.ndarray, correlation: float, where: np.ndarray, across: int) -> bool:
    """Whether standardised residuals are too large `where` asked, on a third of a line's width."""
    fresh = (residual[1:] - correlation * residual[:-1]) / math.sqrt(1 - correlation**2)
    fresh, block = fresh[where[1:]], max(round(across / 3), 1)
    count = len(fresh) // block
    power = np.sum(fresh[: count * block].reshape(count, block).sum(1) ** 2) / block
    return bool(count and special.chdtrc(count, power) < special.ndtr(-SIGNIFICANT))
