import jax
import numpy as np
import pytest

from binojax.maxent import covariance, integrals, resample, solve


def test_covariance_and_integrals_match_the_inverse_curvature(small):
    matrix, _, sigma, _ = small.arrays
    solution = solve(*small.arrays)
    rho, white = np.asarray(solution.rho), matrix / sigma[:, None]
    expected = np.linalg.inv(np.diag(float(solution.alpha) / rho) + white.T @ white)
    np.testing.assert_allclose(covariance(matrix, solution), expected, atol=1e-12)
    weights = np.tri(24)
    found = integrals(matrix, solution, weights)
    np.testing.assert_allclose(found.value, np.cumsum(rho))
    np.testing.assert_allclose(found.sd**2, np.diag(weights @ expected @ weights.T))
    # The bias is measured by how rho moves with log alpha.
    low, high = (solve(*small.arrays, solution.alpha * np.exp(h)).rho for h in (-1e-3, 1e-3))
    bias = weights @ np.asarray(high - low) / 2e-3
    np.testing.assert_allclose(found.error, np.hypot(found.sd, 1.5 * bias), rtol=1e-5)


def test_the_band_is_the_least_squares_interval_where_the_data_dominate(small):
    random = np.random.default_rng(1)
    matrix, sigma = random.standard_normal((30, 24)), np.full(30, 1e-4)
    solution = solve(matrix, matrix @ np.ones(24), sigma, np.ones(24) / 2)
    band = resample(matrix, solution._replace(alpha=solution.alpha / 1e6), jax.random.key(0), 1000)
    least_squares_sd = 1e-4 * np.sqrt(np.diag(np.linalg.inv(matrix.T @ matrix)))
    # From 1,000 draws, the 95% point of |z| is 1.96 ± 0.06, and three times |mean z| 0.08 ± 0.06.
    reach = np.asarray(band.high - band.low) / 2 / least_squares_sd
    assert reach == pytest.approx(2.04, abs=4 * 0.085)


def test_no_error_bar_is_claimed_for_the_default_itself(small):
    matrix, _, sigma, default = small.arrays
    solution = solve(matrix, matrix @ default, sigma, default)
    assert np.isnan(covariance(matrix, solution)).all()
