"""The coarse scale of a spectrum, which is all that automatic priors may know of it."""

import dataclasses
import math

import numpy as np

from binojax.model.spectrum import Spectrum

_DIFFERENCE_ORDER = 3


@dataclasses.dataclass(frozen=True)
class Scales:
    """`low`, `high` and `spacing` describe x. `level` and `amplitude` are the middle and the range
    of the signal, `height` the tallest peak's, roughly, and `scatter` the point-to-point noise."""

    low: float
    high: float
    spacing: float
    level: float
    amplitude: float
    height: float
    scatter: float

    @property
    def span(self) -> float:
        return self.high - self.low

    @classmethod
    def of(cls, spectrum: Spectrum, absorption: str) -> "Scales":
        signal = spectrum.y
        if absorption == "beer-lambert":
            incident = spectrum.incident
            counted = incident is not None and incident.min() > 1 and not (incident % 1).any()
            darkest = 0.5 / incident if incident is not None and counted else 1e-3
            signal = -np.log(np.maximum(1 - signal, darkest))
        amplitude = float(np.ptp(signal)) or float(np.abs(signal).max()) or 1.0
        scatter = max(point_scatter(signal), 1e-9 * amplitude)
        clipped = spectrum.censored is not None and spectrum.censored.any()
        saturated = clipped or (absorption != "none" and spectrum.y.max() >= 1)
        return cls(
            low=float(spectrum.x[0]),
            high=float(spectrum.x[-1]),
            spacing=float(np.quantile(np.diff(np.unique(spectrum.x)), 0.25)),
            level=float(np.median(signal)),
            amplitude=amplitude,
            height=amplitude * (2 if saturated else 1),
            scatter=scatter,
        )


def roughness(values: np.ndarray) -> np.ndarray:
    """High-order differences, scaled so that white noise keeps its size and smooth signal goes."""
    gain = math.comb(2 * _DIFFERENCE_ORDER, _DIFFERENCE_ORDER) ** 0.5
    return np.diff(values, _DIFFERENCE_ORDER) / gain


def smoothed(values: np.ndarray) -> np.ndarray:
    return np.convolve(np.pad(values, 2, mode="reflect"), np.array([1, 2, 2, 2, 1]) / 8, "valid")


def count_variance(spectrum: Spectrum, mean: np.ndarray, least: float = 0.5) -> np.ndarray:
    """The variance of y if it came from counts, and no smaller than that of `least` counts."""
    if spectrum.incident is None:
        # Rates and normalised signals have no unit count, so their floor follows their size.
        is_whole = not (spectrum.y % 1).any()
        return np.maximum(mean, least * (1 if is_whole else 1e-3 * float(np.abs(mean).max())))
    return np.maximum(mean * (1 - mean), least / spectrum.incident) / spectrum.incident


def point_scatter(values: np.ndarray) -> float:
    """The noise's standard deviation, robust to the few points where a sharp peak shows through."""
    rough = np.abs(roughness(values))
    return float(np.median(rough) / 0.6745 or np.sqrt(np.mean(rough**2)))
