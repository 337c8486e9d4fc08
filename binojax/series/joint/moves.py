"""Metropolis moves of the common parameters, on the host and for all chains at once.

A state keeps the estimate of its density that it came with. The chains then have the exact
posterior as their target, however noisy the estimates (Andrieu and Roberts's pseudo-marginal
method). Only states with their peaks in order count.
"""

from collections.abc import Callable

import numpy as np

from binojax.series.joint.marginal import Marginal, Points, times

Evaluate = Callable[[np.ndarray], Points]

# Steps of every size down to this, in local standard deviations, serve a ridge as well as a peak.
_LEAST_STEP = 0.15
_HEIGHT_STEP, _REBIRTH_SD = 0.7, 1.1  # coordinates


@np.errstate(invalid="ignore")
def metropolis(rng: np.random.Generator, here: Points, there: Points, factor: np.ndarray) -> Points:
    """`factor` is the log of the way back's density over that of the way there."""
    log_ratio = there.log_density - here.log_density + factor
    return here.updated(-rng.exponential(size=len(factor)) < log_ratio, there)


def langevin(
    rng: np.random.Generator, marginal: Marginal, evaluate: Evaluate, here: Points
) -> Points:
    """A step of size 1 draws afresh from the local Gaussian."""
    size = _LEAST_STEP ** (rng.random((len(here.position), 1)) ** 2)
    drift, noise = 1 - np.sqrt(1 - size**2), rng.normal(size=here.position.shape)
    there = evaluate(here.moved(drift * here.pull + size * noise))
    back = (times(there.factor.mT, here.position - there.position) - drift * there.pull) / size
    factor = there.log_determinant - here.log_determinant + np.sum(noise**2 - back**2, 1) / 2
    return metropolis(
        rng, here, there, np.where(marginal.is_ordered(there.position), factor, -np.inf)
    )


def rebirth(
    rng: np.random.Generator, marginal: Marginal, evaluate: Evaluate, here: Points
) -> Points:
    """Draw the lowest peak anew, anywhere and at about its height. It must stay the lowest."""
    position, chains = here.position.copy(), np.arange(len(here.position))
    rows = marginal.rows(position)
    lowest = rows[..., 0].argmin(1)
    old, new = rows[chains, lowest], _REBIRTH_SD * rng.normal(size=rows[:, 0].shape)
    new[:, 0] = old[:, 0] + _HEIGHT_STEP * rng.normal(size=len(chains))
    rows[chains, lowest] = new
    factor = np.sum(new[:, 1:] ** 2 - old[:, 1:] ** 2, 1) / (2 * _REBIRTH_SD**2)
    factor = np.where(rows[..., 0].argmin(1) == lowest, factor, -np.inf)
    return metropolis(rng, here, evaluate(marginal.ordered(position)), factor)
