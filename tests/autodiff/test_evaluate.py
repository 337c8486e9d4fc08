"""The public curve and log-likelihood, against SciPy and finite differences."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import binojax as bj
from binojax.model.spec import from_spec

X = np.linspace(0, 1, 21)
VALUES = {
    "height": np.array([0.3, 1.2]),
    "center": np.array([0.2, 0.7]),
    "sigma": 0.1,
    "constant.level": 0.05,
}
CURVE = 0.05 + np.exp(-(((X[:, None] - VALUES["center"]) / 0.1) ** 2) / 2) @ VALUES["height"]
FRACTION = np.minimum(CURVE, 1)
ABSORBED = np.random.default_rng(0).binomial(20, FRACTION).astype(float)
COUNTS = bj.Data(X, incident=20.0, absorbed=ABSORBED)
SEEN = bj.Data(X, ABSORBED / 20, error=0.05 + X / 10)


def test_the_curve_follows_x_in_any_order_under_jit_and_vmap():
    np.testing.assert_allclose(bj.predict(bj.Model(), X, VALUES), CURVE, rtol=1e-5)
    batch = jax.jit(jax.vmap(lambda x: bj.predict(bj.Model(noise="binomial"), x, VALUES)))
    curves = batch(np.stack([X, np.roll(X, 5)]))
    np.testing.assert_allclose(curves, [FRACTION, np.roll(FRACTION, 5)], rtol=1e-5)


@pytest.mark.parametrize(
    ("noise", "data", "expected"),
    [
        ("binomial", COUNTS, stats.binom(20, FRACTION).logpmf(ABSORBED)),
        ("poisson", bj.Data(X, ABSORBED), stats.poisson(CURVE).logpmf(ABSORBED)),
        ("gaussian", SEEN, stats.norm(CURVE, SEEN.error).logpdf(SEEN.y)),
    ],
)
def test_plain_and_traced_data_give_scipys_log_likelihood(noise, data, expected):
    def evaluate(data):
        return bj.log_likelihood(bj.Model(noise=noise), data, VALUES)

    np.testing.assert_allclose([evaluate(data), jax.jit(evaluate)(data)], expected.sum(), rtol=1e-5)


@pytest.mark.parametrize("noise", [bj.Binomial(), bj.BetaBinomial(dispersion=2.0)])
def test_gradients_are_right_at_saturation_and_at_none_or_all_absorbed(noise):
    assert (ABSORBED == 0).any() and (ABSORBED[CURVE > 1] == 20).sum() > 1

    def evaluate(values):
        return bj.log_likelihood(bj.Model(noise=noise), COUNTS, values)

    gradient = jax.jit(jax.grad(evaluate))
    with jax.enable_x64():
        steps = [{name: one + step for name, one in VALUES.items()} for step in (1e-6, -1e-6)]
        slope = float(evaluate(steps[0]) - evaluate(steps[1])) / 2e-6
    assert sum(one.sum() for one in gradient(VALUES).values()) == pytest.approx(slope, rel=1e-3)

    impossible = VALUES | {"constant.level": 0.9}
    assert evaluate(impossible) == -np.inf
    assert all(np.isfinite(one).all() for one in gradient(impossible).values())


def test_data_have_derivatives_and_counts_refuse_them():
    with jax.enable_x64():
        slopes = jax.jit(jax.grad(lambda data: bj.log_likelihood(bj.Model(), data, VALUES)))(SEEN)
    z = (SEEN.y - CURVE) / SEEN.error
    np.testing.assert_allclose(slopes.y, -z / SEEN.error, rtol=1e-8)
    np.testing.assert_allclose(slopes.error, (z**2 - 1) / SEEN.error, rtol=1e-8)
    with pytest.raises(bj.InputError, match="whole numbers"):
        jax.grad(lambda data: bj.log_likelihood(bj.Model(), data, VALUES))(COUNTS)


def test_correlated_noise_takes_a_traced_axis():
    model = bj.Model(noise=bj.CorrelatedNoise(sigma=0.1, correlation=0.6))
    lags = np.abs(np.arange(len(X))[:, None] - np.arange(len(X)))
    expected = stats.multivariate_normal(CURVE, 0.01 / (1 - 0.36) * 0.6**lags).logpdf(SEEN.y)
    value = jax.jit(lambda data: bj.log_likelihood(model, data, VALUES))(bj.Data(X, SEEN.y))
    assert value == pytest.approx(expected, rel=1e-5)


def test_invalid_traced_input_gives_nan():
    evaluate = jax.jit(lambda data, values: bj.log_likelihood(bj.Model(), data, values))
    assert jnp.isfinite(evaluate(COUNTS, VALUES))
    for absorbed in (ABSORBED + 1, ABSORBED / 3, ABSORBED - 1):
        assert jnp.isnan(evaluate(COUNTS._replace(absorbed=absorbed), VALUES))
    assert jnp.isnan(evaluate(COUNTS, VALUES | {"sigma": -0.1}))


def test_a_simulations_truth_can_be_passed_as_it_is():
    model = bj.Model("lorentzian", "linear+shirley", bj.GaussianNoise(sigma=1e-9))
    truth = VALUES | {"linear.level": 0.1, "linear.slope": 0.2, "shirley.strength": 0.5}
    del truth["constant.level"]
    spectrum = bj.simulate(model, X, truth=truth)
    np.testing.assert_allclose(bj.predict(model, X, spectrum.truth), spectrum.y, rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"centre": 1.0}, "no parameter 'centre'"),
        ({"fwhm": 1.0}, "one value for fwhm or sigma"),
        ({"height": np.ones(3)}, "one for each peak"),
        ({"constant.level": np.ones(2)}, "must be one number"),
        ({"sigma": np.array([0.1, -0.1])}, "sigma must lie between"),
        ({"window.low": 0.0}, "give all of window.low"),
        ({"window.low": 1, "window.high": 0, "window.points": 9}, "must lie above"),
    ],
)
def test_bad_values_are_named(changes, message):
    with pytest.raises(bj.InputError, match=message):
        bj.predict(bj.Model(), X, VALUES | changes)


SLOPING = bj.Model("lorentzian", "polynomial2+exponential+shirley", bj.GaussianNoise(sigma=1e-9))
ON_WINDOW = {"height": [1.0, 2.0], "center": [0.2, 0.7], "fwhm": 0.2, "shirley.strength": 0.5}
ON_WINDOW |= {"polynomial.level": 1.0, "polynomial.c1": 0.3, "polynomial.c2": -0.2}
ON_WINDOW |= {"exponential.amplitude": 0.4, "exponential.rate": 2.0}


def test_values_mean_the_same_curve_on_part_of_their_grid():
    whole, rows = bj.simulate(SLOPING, X, truth=ON_WINDOW), [12, 13, 15, 16, 19]
    x, y, truth = X[rows], whole.y[rows], whole.truth
    traced = jax.jit(lambda x, values: bj.predict(SLOPING, x, values))
    for curve in (bj.predict(SLOPING, x, truth), traced(x, truth)):
        np.testing.assert_allclose(curve, y, rtol=1e-5)
    slope = jax.grad(lambda values: traced(x, values)[-1])(jax.tree.map(jnp.float32, truth))
    assert slope["polynomial.c1"] == pytest.approx(2 * x[-1] - 1)
    again = bj.simulate(SLOPING, x, truth={k: one for k, one in truth.items() if k != "area"})
    np.testing.assert_allclose(again.y, y, rtol=1e-7)
    found = bj.log_likelihood(SLOPING, bj.Data(x, y + 0.1), truth | {"noise.sigma": 0.1})
    assert found == pytest.approx(5 * stats.norm(0, 0.1).logpdf(0.1), rel=1e-4)


def test_values_mean_their_formula_between_and_beyond_the_points():
    truth = bj.simulate(SLOPING, np.linspace(0, 1, 501), truth=ON_WINDOW).truth
    x = np.array([-0.777, 0.2503, 1.9])
    z, at_start = ((one[:, None] - truth["center"]) / 0.1 for one in (x, 0 * x))
    lines = 1 / (1 + z**2) + 0.5 * 0.1 * (np.arctan(z) - np.arctan(at_start))
    smooth = np.polynomial.legendre.legval(2 * x - 1, [1, 0.3, -0.2]) + 0.4 * np.exp(1 - 2 * x)
    expected = lines @ truth["height"] + smooth
    np.testing.assert_allclose(bj.predict(SLOPING, x, truth), expected, atol=5e-5)


def test_a_stored_fit_means_the_same_curve_on_part_of_its_grid():
    result = bj.load(Path(__file__).parents[1] / "data" / "results" / "dips_v1.nc")
    model, x = from_spec(result.model), result.spectrum.x
    found = bj.predict(model, x[-30:], result.best.map)
    np.testing.assert_allclose(found, result.best.curves.fit[-30:], rtol=1e-4)
