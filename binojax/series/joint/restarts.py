"""Other modes of a spectrum's own parameters than the one that its descent has found.

With a centre of its own in each spectrum, a peak can be lost where it has moved far, or trade
places with its neighbour. The draws round one mode would notice neither.
"""

import numpy as np

from binojax.series.joint.marginal import POINTS, Marginal, Points

_STEPS = 10
_MOST_TRADES = POINTS // 2


def _centers(marginal: Marginal, coordinates: np.ndarray) -> np.ndarray:
    return marginal.own_rows(coordinates)[..., marginal.names.index("center")]


def _can_trade(marginal: Marginal) -> bool:
    return marginal.peaks > 1 and "center" in marginal.own_names


def _restarted(marginal: Marginal, mode: Points, rng: np.random.Generator) -> Points:
    """The `mode`, and then each spectrum started from the peaks of its two neighbours, from those
    of any other, and from its own with two close ones traded."""
    known, spectra = marginal.own_rows(mode.modes), np.arange(len(mode.modes))
    lenders = rng.integers(len(spectra), size=(POINTS, len(spectra)))
    lenders[:3] = spectra, np.roll(spectra, 1), np.roll(spectra, -1)
    starts = np.tile(mode.modes, (POINTS, 1, 1))
    rows = marginal.own_rows(starts)
    rows[:] = known[lenders]
    if _can_trade(marginal):
        centers = _centers(marginal, mode.modes)
        order, closest = centers.argsort(), np.diff(np.sort(centers)).argsort().T
        for traded, rank in zip(rows[::-1], closest[:_MOST_TRADES], strict=False):
            pair = order[spectra, [rank, rank + 1]]
            traded[:] = known
            traded[spectra, pair] = known[spectra, pair[::-1]]
    return marginal.evaluate(np.tile(mode.position, (POINTS, 1)), starts, _STEPS)


def better_modes(
    marginal: Marginal, mode: Points, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each spectrum's best coordinates for this `mode`'s population, and the nats they gain."""
    tried = _restarted(marginal, mode, rng)
    best = tried.each.argmax(0), np.arange(len(mode.modes))
    with np.errstate(invalid="ignore"):
        return tried.modes[best], float(np.nansum(tried.each[best] - tried.each[0]))


def unseen(marginal: Marginal, mode: Points, rng: np.random.Generator) -> float:
    """By Laplace's approximation, the nats of evidence in other orders of a spectrum's peaks."""
    if not (_can_trade(marginal) and np.isfinite(mode.laplace)):
        return 0.0
    tried = _restarted(marginal, mode, rng)
    orders = _centers(marginal, tried.modes).argsort()
    alike = (orders[:, None] == orders).all(-1)
    # Starts that end in one order share the mass of the best of them.
    masses = np.where(alike, tried.each, -np.inf).max(1) - np.log(alike.sum(1))
    return float(np.sum(np.logaddexp.reduce(masses) - masses[0] - np.log(alike[0].sum(0))))
