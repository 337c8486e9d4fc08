"""Residuals of least-squares fits whose model is right, or is known to be wrong."""

import numpy as np
import pytest

from binojax.deconvolution.summary.goodness import assess


def fitted(rng, points, lorentzian=0.0):
    """A Gaussian on a level, with its noise's size fitted, to a line 100 noise sds high."""
    z = np.linspace(-8, 8, points)
    line = np.exp2(-(z**2))
    design = np.stack([z**0, line, z * line, z**2 * line], 1)
    y = 100 * (line + lorentzian * (1 / (1 + z**2) - line)) + rng.normal(size=points)
    residual = y - design @ np.linalg.lstsq(design, y)[0]
    return assess(residual / np.sqrt(np.mean(residual**2)), line, 5, {"sigma"}, True)


@pytest.mark.parametrize("points", [12, 29, 300])
def test_a_right_model_with_fitted_noise_is_rarely_doubted(points):
    rng = np.random.default_rng(points)
    found = [fitted(rng, points) for _ in range(1000)]
    assert all(one.reduced_chi2 == pytest.approx(1) for one in found)
    # Three tests at 1e-4 each expect 0.3 of these, and four standard errors allow 2.
    assert sum(one.scatters or one.has_structure or one.misses_lines for one in found) <= 2


def test_a_wrong_shape_shows_although_the_noise_is_fitted():
    rng = np.random.default_rng(0)
    assert all(fitted(rng, 100, lorentzian=0.7).misfit == "lines" for _ in range(20))


def test_sparse_counts_are_no_misfit():
    rng, line = np.random.default_rng(0), 20 * np.exp2(-(np.linspace(-30, 30, 300) ** 2))
    for _ in range(200):
        residual = (rng.poisson(line + 1e-9) - line) / np.sqrt(line + 1e-9)
        assert assess(residual, line, 4, set(), True).misfit is None


def test_understated_errors_are_not_blamed_on_the_shape():
    residual = 3 * np.random.default_rng(0).normal(size=300)
    found = assess(residual, np.hanning(300), 4, set(), True)
    assert found.reduced_chi2 == pytest.approx(9, abs=4 * 9 * np.sqrt(2 / 300))
    assert found.misfit == "noise"
