"""Where the residuals of a whole series show one more peak, by a matched filter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from binojax.deconvolution.summary.result import Curves
from binojax.model.shapes import FWHM_PER_SIGMA
from binojax.series.joint.problem import JointProblem

_MOST_CELLS = 2048
_WIDTH_STEP = 1.7
_WIDTH_RATIO = 3.0  # between two sightings at one place
_WITHIN_PRIOR = np.array([-4.0, 4.0])  # coordinates


def _smoothed(transform: np.ndarray, sigma: float) -> np.ndarray:
    """With a Gaussian of height 1, from the transform of cells padded to twice their number."""
    cells = transform.shape[1] - 1
    offsets = np.fft.fftfreq(2 * cells, 1 / (2 * cells))
    return np.fft.irfft(transform * np.fft.rfft(np.exp(-((offsets / sigma) ** 2) / 2)))[:, :cells]


def _judged(push: np.ndarray, stiffness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each cell: the nats that heights with a mean and a spread could gain, and their size."""
    stiffness = np.maximum(stiffness, 1e-9 * stiffness.max())
    total, rising = stiffness.sum(0), np.maximum(push, 0) ** 2 / stiffness
    excess = np.maximum(2 * rising.mean(0), 1)
    gain = np.maximum(push.sum(0), 0) ** 2 / total + len(push) * (excess - 1 - np.log(excess))
    return gain / 2, np.maximum(push.sum(0) / total, np.sqrt((1 + rising.sum(0) / 4) / total))


def sightings(
    problem: JointProblem, curves: Sequence[Curves], count: int
) -> list[dict[str, float]]:
    """The `height`, `center` and `fwhm` of up to `count` peaks, the most promising first."""
    scales, chart = problem.scales, problem.chart
    cells = min(round(scales.span / scales.spacing) + 1, _MOST_CELLS)
    step, sign = scales.span / (cells - 1), float(problem.forward.sign)
    binned = np.zeros((2, len(curves), cells))
    for index, (spectrum, one) in enumerate(zip(problem.spectra, curves, strict=True)):
        cell, weight = np.rint((spectrum.x - scales.low) / step).astype(int), 1 / one.noise
        binned[:, index] = [np.bincount(cell, w * weight, cells) for w in (one.residual, weight)]
    push, stiffness = np.fft.rfft(np.nan_to_num(binned), 2 * cells)

    def allowed(name: str, low: float, high: float) -> np.ndarray:
        return np.sort(chart.value(name, _WITHIN_PRIOR) if name in chart.names else [low, high])

    centers = step * np.arange(cells) - scales.span / 2
    narrowest, widest = allowed("fwhm", 2 * step, scales.span / 2)
    widest = max(min(widest, scales.span), narrowest)
    widths = np.geomspace(narrowest, widest, 2 + int(math.log(widest / narrowest, _WIDTH_STEP)))
    gains, heights = np.stack(
        [
            _judged(sign * _smoothed(push, sigma), _smoothed(stiffness, sigma / math.sqrt(2)))
            for sigma in widths / (FWHM_PER_SIGMA * step)
        ],
        1,
    )
    low, high = allowed("center", *centers[[0, -1]])
    gains[:, (centers < low - step) | (centers > high + step)] = -np.inf
    found: list[Any] = []
    while len(found) < count and gains.max() > -np.inf:
        width, cell = np.unravel_index(gains.argmax(), gains.shape)
        found.append(
            {"height": heights[width, cell], "center": centers[cell], "fwhm": widths[width]}
        )
        is_alike = np.abs(np.log(widths / widths[width])) < math.log(_WIDTH_RATIO)
        gains[np.outer(is_alike, np.abs(centers - centers[cell]) < widths[width])] = -np.inf
    return found
