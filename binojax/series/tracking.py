"""Which peak of one spectrum is which peak of the next.

Spectra are visited along the line, or row by row. Each track foretells its centre from the trend of
its nearest sightings, and the peaks are dealt to the tracks at the least total surprise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from binojax.deconvolution.thresholds import SEPARATION

# The squared standard scores at which a peak is rather a new one: about 1.5 widths off its trend.
_BIRTH = 20.0
# How far a centre may stray: in widths, and as a share of the move that its trend foretells.
_STRAY, _TREND_ERROR = 0.35, 0.33
# A peak seen once has no trend yet, so next door it may be this share of the window away.
_FIRST_MOVE = 0.05
# In widths: the jitter of a centre, and the bend of its path over one step.
_JITTER, _BEND = 0.05, 0.01
_NEAREST = 12
# The usual change between neighbours in the logarithms of the fwhm and of the height.
_LIKENESS = np.array([0.2, 0.5])
_FEWEST_TO_HIDE = 3
_FLEETING = 0.02


class Peaks(NamedTuple):
    """Those of one spectrum."""

    center: np.ndarray
    center_sd: np.ndarray
    fwhm: np.ndarray
    height: np.ndarray

    def rows(self) -> np.ndarray:
        sizes = np.log(np.abs([self.fwhm, self.height]) + np.finfo(float).tiny)
        return np.column_stack([self.center, self.center_sd, *sizes])


class _Forecast(NamedTuple):
    """It `is_current` if the track is established, and was seen not far from here."""

    center: float
    variance: float
    sizes: np.ndarray
    handicap: float
    is_current: bool


class _Track:
    def __init__(self, memory: int):
        self.memory, self.spectra = memory, set[int]()
        self._sightings = np.zeros((0, 0))

    def see(self, cell: np.ndarray, peak: np.ndarray) -> None:
        row = np.r_[peak, cell][None]
        self._sightings = (
            np.r_[self._sightings[-self.memory :], row] if self._sightings.size else row
        )

    def forecast(self, cell: np.ndarray, window: float) -> _Forecast:
        distances = np.linalg.norm(self._sightings[:, 4:] - cell, axis=1)
        nearest = distances.argsort(stable=True)[:_NEAREST]
        seen, gap = self._sightings[nearest], distances[nearest[0]]
        steps, ahead = seen[:, 4:] - seen[0, 4:], cell - seen[0, 4:]
        width, squares = math.exp(np.median(seen[:3, 2])), (steps**2).sum(1)
        weights = 1 / (seen[:, 1] ** 2 + width**2 * (_JITTER**2 + (_BEND * squares) ** 2))
        # A weighted plane, whose slopes stay near zero where the sightings do not tell them.
        design = np.column_stack([np.ones(len(seen)), steps])
        ridge = np.diag([0, *[width**-2] * len(cell)])
        covariance = np.linalg.inv(design.T * weights @ design + ridge)
        level, *slopes = covariance @ (design.T * weights @ seen[:, 0])
        # A trend is trusted for twice as far as it has been seen.
        reach = 2 * math.sqrt(squares.max())
        move = float(ahead @ slopes) * min(1, reach / gap)
        variance, handicap = covariance[0, 0] + (_TREND_ERROR * move) ** 2, math.log(min(gap, 20))
        if len(seen) == 1 and gap < 2:
            variance, handicap = variance + max(width, _FIRST_MOVE * window) ** 2, 3.0
        sizes = np.average(seen[:, 2:4], 0, weights / (1 + squares))
        is_current = len(seen) >= _FEWEST_TO_HIDE and gap <= reach
        return _Forecast(level + move, variance, sizes, handicap, is_current)


def _surprise(peaks: np.ndarray, forecast: _Forecast) -> np.ndarray:
    """Sizes only settle close calls, since a peak keeps its name however it grows."""
    width = np.exp(np.minimum(peaks[:, 2], forecast.sizes[0]))
    variance = forecast.variance + peaks[:, 1] ** 2 + (_STRAY * width) ** 2
    unlike = np.log1p(((peaks[:, 2:] - forecast.sizes) / _LIKENESS) ** 2).sum(1)
    return (peaks[:, 0] - forecast.center) ** 2 / variance + unlike + forecast.handicap


def _hides(peak: np.ndarray, forecast: _Forecast) -> bool:
    width = math.exp(max(peak[2], forecast.sizes[0]))
    return forecast.is_current and abs(peak[0] - forecast.center) < SEPARATION * width


def track(spectra: Sequence[Peaks], cells: np.ndarray, window: float) -> list[np.ndarray]:
    """For each spectrum, the track of each of its peaks, counted from 0.

    `cells` has a row of indices for each spectrum, and `window` is the length of x.
    """
    memory = max(_NEAREST, 4 * math.prod((cells.max(0) + 1)[1:].tolist()))
    tracks: list[_Track] = []
    found = [np.zeros(len(one.center), int) for one in spectra]
    rivals: dict[tuple[int, int], None] = {}
    for index in np.lexsort(cells.T[::-1]):
        if not len(peaks := spectra[index].rows()):
            continue
        forecasts = [one.forecast(cells[index], window) for one in tracks]
        births = np.where(np.eye(len(peaks)), _BIRTH, np.inf)
        costs = np.column_stack([*(_surprise(peaks, one) for one in forecasts), births])
        dealt = linear_sum_assignment(costs)[1]
        unseen = np.setdiff1d(np.arange(len(forecasts)), dealt)
        for row, (peak, number) in enumerate(zip(peaks, dealt, strict=True)):
            if is_new := number >= len(forecasts):
                number = len(tracks)
                tracks.append(_Track(memory))
            # Two peaks that cross are one for a while, and that one shows the trend of neither.
            if is_new or not any(_hides(peak, forecasts[other]) for other in unseen):
                tracks[number].see(cells[index], peak)
            tracks[number].spectra.add(index)
            found[index][row] = number
            for other in unseen:
                if costs[row, other] < _BIRTH and forecasts[other].is_current:
                    rivals[other, number] = None
    joined = _joined([one.spectra for one in tracks], list(rivals))
    return _renumbered([joined[one] for one in found], spectra)


def _joined(members: list[set[int]], rivals: list[tuple[int, int]]) -> np.ndarray:
    """Two tracks that meet, and share no spectrum, are the arms of one region of a map."""
    owner = np.arange(len(members))
    for pair in rivals:
        first, second = owner[list(pair)]
        if members[first].isdisjoint(members[second]):
            members[first] |= members[second]
            owner[owner == second] = first
    return owner


def _renumbered(found: list[np.ndarray], spectra: Sequence[Peaks]) -> list[np.ndarray]:
    """By rising centre. Fleeting tracks come last, so that a stray peak renames no other."""
    numbers, centers = np.concatenate(found), np.concatenate([one.center for one in spectra])
    used, counts = np.unique(numbers, return_counts=True)
    middles = np.array([np.median(centers[numbers == one]) for one in used])
    is_fleeting = counts <= max(1, _FLEETING * len(spectra))
    ranks = np.lexsort([middles, is_fleeting]).argsort()
    return [ranks[used.searchsorted(one)] for one in found]
