"""The examples of gradient descent run as they stand, and reach answers known by other means."""

import runpy
from pathlib import Path

import numpy as np
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.long]


def run(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def test_the_learnt_prior_describes_the_true_centres():
    done = run("learn_prior")
    family, centers = done["family"], done["centers"]
    # Each centre is measured to 0.06 or better.
    error = 0.06 / np.sqrt(len(centers))
    assert abs(family.mean - centers.mean()) < 4 * error
    assert abs(np.exp(family.log_sd) - centers.std()) < 4 * error


def test_the_instruments_width_is_recovered():
    done = run("instrument_width")
    # The counts fix the seen width to 0.009, which is 0.014 in the resolution.
    assert abs(done["resolution"] - done["TRUE_RESOLUTION"]) < 4 * 0.014


def test_the_photon_plan_comes_near_the_cramer_rao_bound():
    done = run("photon_budget")
    x, fraction = done["x"], np.asarray(done["expected"])
    information = ((fraction - 0.1) * x / 0.7**2) ** 2 / (fraction * (1 - fraction))
    best = done["PHOTONS"] * information.max()
    assert done["PHOTONS"] * information.mean() < 0.4 * best
    assert np.asarray(done["plan"].photons) @ information > 0.9 * best
