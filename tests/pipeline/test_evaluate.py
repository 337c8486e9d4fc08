"""The public curve and log-likelihood, against SciPy and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import binojax as bj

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
    ],
)
def test_bad_values_are_named(changes, message):
    with pytest.raises(bj.InputError, match=message):
        bj.predict(bj.Model(), X, VALUES | changes)
