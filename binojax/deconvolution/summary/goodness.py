"""Whether a fit's whitened residuals look like its noise."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr

from binojax.model.scales import roughness

# A point is on the lines where they reach this share of their greatest height.
_ON_LINES = 0.05
# Neighbouring third differences overlap, so this many carry one degree of freedom.
_DIFFERENCES_PER_DEGREE = 2.31
# How often a right model may fail each test.
_FALSE_ALARMS = 1e-4
# Beyond this ratio of variances the residuals hold more misfit than noise.
_PLAIN = 2.0
# One stray count where next to none are expected is thousands of variances off, and no misfit.
_MOST_OF_ONE_POINT = 25.0


class Goodness(NamedTuple):
    """Three measures, and whether each is too high to be chance.

    `line_misfit` is the residuals' mean square on the lines over the noise's variance. A fitted
    noise grows to cover any misfit, so its variance is taken from the scatter between neighbouring
    residuals instead. It is NaN without lines. `misfit` names what is plainly wrong, if anything.
    """

    reduced_chi2: float
    residual_correlation: float
    line_misfit: float
    scatters: bool
    has_structure: bool
    misses_lines: bool
    misfit: str | None


def assess(
    residual: np.ndarray, lines: np.ndarray, parameters: int, fitted: set[str], is_exact: bool
) -> Goodness:
    """`lines` is the sum of the components, and `fitted` names the noise's free parameters.

    Unless the shape `is_exact`, smooth residuals on the lines are allowed for, and no fault.
    """
    count, total = len(residual), max(float(residual @ residual), 1e-300)
    # At the MAP a fitted size of the noise has already shrunk by what the parameters took up.
    degrees = count if fitted - {"correlation"} else max(count - parameters, 1)
    correlation = float(residual[1:] @ residual[:-1]) / total

    on_lines, rough = residual[lines > _ON_LINES * lines.max(initial=0)], roughness(residual)
    ratio, misses_lines = math.nan, False
    if len(on_lines) and len(rough):
        # Sparse counts may not scatter at all between the lines, so a known noise is a floor.
        noise = max(float(np.mean(rough**2)), 1e-300 if "sigma" in fitted else 1.0)
        ratio = float(np.mean(on_lines**2)) / noise
        chance = fdtrc(len(on_lines), len(rough) / _DIFFERENCES_PER_DEGREE, ratio)
        misses_lines = is_exact and bool(chance < _FALSE_ALARMS)

    # Against all the points, since a parameter that its prior holds takes up none.
    scatters = bool(chdtrc(count, total) < _FALSE_ALARMS)
    has_structure = is_exact and bool(ndtr(-correlation * math.sqrt(count)) < _FALSE_ALARMS)
    misfit = None
    if misses_lines and ratio > _PLAIN:
        misfit = "lines"
    elif scatters and np.minimum(residual**2, _MOST_OF_ONE_POINT).mean() > _PLAIN:
        misfit = "noise"
    return Goodness(
        total / degrees, correlation, ratio, scatters, has_structure, misses_lines, misfit
    )
