"""The places of a line whose centre does not stay in one."""

from collections.abc import Iterator

import numpy as np

# A place ends where the samples thin out to this share of its densest part.
_THIN = 0.1
_LEAST_PROBABILITY = 0.02
# One place is the whole story if it holds this much, and the rest does not double the spread.
_SETTLED = 0.95


def places_of(center: np.ndarray, fwhm: np.ndarray) -> list[np.ndarray] | None:
    """The indices of the samples at each place, the most probable first. None if the line is
    settled in one. Samples that are scattered too thinly belong to no place."""
    if not (np.isfinite(center).all() and np.ptp(center) > 0):
        return None
    found = sorted(_clusters(center, float(np.median(fwhm)) / 2), key=len, reverse=True)
    held = center[found[0]] if found else center[:0]
    is_settled = len(held) >= _SETTLED * len(center) and center.std() <= 2 * held.std()
    return None if is_settled else found


def _clusters(center: np.ndarray, reach: float) -> Iterator[np.ndarray]:
    """Centres within `reach` of each other are in the same place."""
    left = center.argsort()
    while len(left):
        at = center[left]
        density = at.searchsorted(at + reach, "right") - at.searchsorted(at - reach)
        top = density.argmax()
        thin = density < _THIN * density[top]
        stretch = np.cumsum(np.append(False, (np.diff(at) > reach) | thin[1:] | thin[:-1]))
        inside = stretch == stretch[top]
        if inside.sum() < _LEAST_PROBABILITY * len(center):
            return
        yield left[inside]
        left = left[~inside]
