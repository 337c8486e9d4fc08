"""Values that an instrument cut off at its limit."""

import numpy as np

from binojax.model.spectrum import Range, ordered_bounds

# True finds the limits, False or None turns that off, a number is the upper limit.
Clip = bool | float | Range | None

_NEIGHBOUR_LEVELS = 5


def clip_limits(values: np.ndarray, clip: Clip) -> tuple[float, float]:
    """The lower and upper limit of `values`, which are in the order of x; infinite for none."""
    if clip is None or clip is False:
        return -np.inf, np.inf
    if clip is not True:
        return ordered_bounds((None, clip) if isinstance(clip, int | float | np.number) else clip)
    values = values[np.isfinite(values)]
    levels, ties = np.unique(values, return_counts=True)
    if len(levels) <= 2 * _NEIGHBOUR_LEVELS:
        return -np.inf, np.inf
    # Counting nothing is a measurement, however often it happens.
    empty_bins = levels[0] == 0 and (levels == np.round(levels)).all()
    return (
        levels[0] if not empty_bins and _is_limit(values, levels, ties) else -np.inf,
        levels[-1] if _is_limit(values, levels[::-1], ties[::-1]) else np.inf,
    )


def _is_limit(values: np.ndarray, levels: np.ndarray, ties: np.ndarray) -> bool:
    """Whether the extreme value `levels[0]` is a wall, rather than a tie due to rounding."""
    at_limit = values == levels[0]
    if ties[0] < 3 * ties[1 : 1 + _NEIGHBOUR_LEVELS].max():
        return False
    if not (at_limit[1:] & at_limit[:-1]).any():
        return False
    # Data run into a wall. A rounded summit or a noise-free baseline is reached by tiny steps.
    arrival = np.median(abs(np.diff(values))[at_limit[1:] != at_limit[:-1]])
    resolution = abs(np.diff(levels)).min()
    return bool(arrival > max(3.5 * resolution, 1e-3 * abs(levels[-1] - levels[0])))
