"""What a spectrum holds that is neither signal nor noise: copied rows, spikes and rounding."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

from binojax.deconvolution.selection import scatter
from binojax.deconvolution.thresholds import FEW_COUNTS, SPIKE, SPIKE_FOOT
from binojax.model.scales import count_variance, point_scatter, roughness
from binojax.model.spectrum import Spectrum

_SIDE = 5  # points on each side of a spike that say what should have been there
_NEARBY = 41  # points whose scatter is the local noise
_CHANCE = special.ndtr(-SPIKE)


def without_copies(spectrum: Spectrum) -> Spectrum:
    """Rows that repeat exactly are one measurement, unless they agree as rarely as neighbouring
    points do: few counts often coincide."""
    replicate, equal = np.diff(spectrum.x) == 0, np.diff(spectrum.y) == 0
    copies = int(np.sum(replicate & equal))
    by_chance = (equal[~replicate].sum() + 0.5) / (np.sum(~replicate) + 1)
    is_exact = by_chance < 1 / len(spectrum) and (spectrum.y % 1).any()
    if not copies or not (
        is_exact or special.bdtrc(copies - 1, replicate.sum(), by_chance) < _CHANCE
    ):
        return spectrum
    first = np.unique(np.stack([spectrum.x, spectrum.y]), axis=1, return_index=True)[1]
    keep = np.isin(np.arange(len(spectrum)), first)
    return spectrum.subset(keep, [f"{np.sum(~keep)} rows repeat another exactly, and count once"])


def _noise(spectrum: Spectrum, level: np.ndarray) -> np.ndarray:
    """With no fit, and erring high."""
    rough = np.pad(np.abs(roughness(spectrum.y)), (1, 2), mode="edge")
    noise = np.maximum(ndimage.median_filter(rough, _NEARBY) / 0.6745, point_scatter(spectrum.y))
    if scatter.may_be_counts(spectrum):
        # Few counts have a long upper tail.
        unit = 1 if spectrum.incident is None else 1 / spectrum.incident
        noise = np.maximum(noise, np.sqrt(count_variance(spectrum, level)) + unit)
    return np.maximum(noise, quantum(spectrum) if spectrum.error is None else spectrum.error)


def _through(offsets: np.ndarray, at: np.ndarray, degree: int) -> np.ndarray:
    """The weights that give, `at` some places, the polynomial fitted at `offsets`."""
    return np.vander(at, degree + 1) @ np.linalg.pinv(np.vander(offsets, degree + 1))


def _holds_spike(windows: np.ndarray, noise: np.ndarray, start: int, run: tuple) -> np.ndarray:
    """Whether the points at `start` + `run` stand far off a smooth curve through the rest of each
    window, while their neighbours do not rise towards them as the feet of a line would."""
    places = np.arange(windows.shape[1]) - start
    inside = np.isin(places, run)
    feet = ndimage.binary_dilation(inside) & ~inside
    outer, smoothing = ~inside & ~feet, _through(places[~inside], places, 3)
    apart = windows - windows[:, ~inside] @ smoothing.T
    side = np.sign(apart[:, start])
    excess = (side[:, None] * apart[:, inside]).min(1)
    unrest = np.sqrt(np.sum(apart[:, ~inside] ** 2, axis=1) / (np.sum(~inside) - 4))
    # At an end of the spectrum the curve is extrapolated, and so less sure.
    doubt = max(np.linalg.norm(smoothing[inside], axis=1).max(), 1)
    lift = windows[:, feet] - windows[:, outer] @ _through(places[outer], places[feet], 3).T
    has_feet = side * lift.mean(1) > np.maximum(SPIKE_FOOT * excess, 2.5 * doubt * noise)
    if feet.sum() < 2:
        # The one side that there is could be a line's other flank.
        has_feet |= unrest > SPIKE * noise
    return (excess > SPIKE * doubt * np.maximum(noise, unrest)) & ~has_feet


def spikes(spectrum: Spectrum) -> np.ndarray:
    """Marks runs of one or two points that belong to no line."""
    y, found = spectrum.y, np.zeros(len(spectrum), bool)
    if len(y) < 4 * _SIDE:
        return found
    noise = _noise(spectrum, ndimage.median_filter(y, 5))
    # Two spikes in one window would each hide the other, so they are also tried together.
    for run in [(0,), *((0, gap) for gap in range(1, _SIDE + 1))]:
        windows = sliding_window_view(y, 2 * _SIDE + run[-1] + 1)
        for start in range(2 * _SIDE + 1) if run[-1] < 2 else [_SIDE]:
            # Only the first and the last window are judged off their middle.
            rows = np.arange(len(windows))
            rows = rows[:1] if start < _SIDE else rows[-1:] if start > _SIDE else rows
            firsts = rows[_holds_spike(windows[rows], noise[rows + start], start, run)]
            found[np.add.outer(firsts + start, run)] = True
    # Beside a clipped stretch, a step is the instrument's.
    return found if spectrum.censored is None else found & (spectrum.censored == 0)


def quantum(spectrum: Spectrum) -> float:
    """The step to which y was rounded, or 0."""
    steps = np.diff(np.unique(spectrum.y))
    if not len(steps):
        return 0.0
    multiples = steps / steps.min()
    return float(steps.min()) if np.allclose(multiples, multiples.round(), 0, 0.01) else 0.0


def is_coarsely_rounded(spectrum: Spectrum) -> bool:
    """More so than its noise, which leaves most neighbours equal. Few counts only look so."""
    if scatter.may_be_counts(spectrum) and scatter.low_counts(spectrum) < FEW_COUNTS:
        return False
    is_level = np.mean(np.diff(spectrum.y) == 0) > 0.5
    return bool(is_level and point_scatter(spectrum.y) < quantum(spectrum))


def rounding_error(spectrum: Spectrum) -> float:
    """Rounding's own, or more where the values flicker. It is not fitted, since a flat stretch has
    no residuals and would make it far too small. Above half a step, roughness is the signal's."""
    step, rough = quantum(spectrum), roughness(spectrum.y)
    changing = rough[np.abs(rough) > step / 100]
    seen = np.sqrt(np.sum(changing**2) / max(len(changing), 1))
    return float(np.clip(seen, step / np.sqrt(12), step / 2))
