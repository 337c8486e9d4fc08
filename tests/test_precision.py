"""What accelerators would round or refuse, seen in programs that are lowered for a TPU."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import binojax as bj
from binojax import maxent
from binojax.deconvolution.problem import Problem
from binojax.deconvolution.summary.conclusion import named_values
from binojax.exchange.diagnostics import variance_of_mean
from binojax.exchange.generic import GenericTarget
from binojax.exchange.joint import Joint
from binojax.exchange.target import Effort
from binojax.model.scales import Scales

X = np.linspace(0, 1, 12)


def lowered(function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=("tpu",)).as_text()


def require_full_precision(text):
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    assert [one for one in products if one.count("HIGHEST") != 2] == []


def mixed(values):
    """Any numbers, passed through a product and a convolution."""
    flat = jnp.ravel(values) @ jnp.eye(jnp.size(values))
    return jnp.convolve(flat, jnp.ones(1)).reshape(jnp.shape(values))


@jax.custom_vjp
def with_own_rule(values):
    return mixed(values)


with_own_rule.defvjp(lambda values: (mixed(values), None), lambda _, pull: (mixed(pull),))


class Prior(dist.Normal):
    def log_prob(self, value):
        return mixed(super().log_prob(value))


class Profile:
    """Not a term itself."""

    profile = staticmethod(lambda z: mixed(1 / (1 + z * z)))


class Line(Profile, bj.Shape):
    pass


class Level(bj.Constant):
    def curve(self, axis, peaks, level):
        return mixed(level + peaks)

    def derived(self, axis, level):
        return {"same": mixed(level)}


class Scatter(bj.GaussianNoise):
    def _decorrelate(self, change, data, **values):
        return mixed(change)


MODEL = bj.Model(Line(height=Prior(1.0, 0.1)), Level(), Scatter(), absorption="none")
VALUES = {"height": 1.0, "center": 0.5, "fwhm": 0.2, "constant.level": 0.1, "noise.sigma": 0.1}
SPECTRUM = bj.Spectrum(X, np.sin(9 * X))


def test_a_fit_of_a_users_terms_keeps_every_digit():
    scales = Scales.of(SPECTRUM, "none")
    posterior = Problem(SPECTRUM, MODEL.completed(scales), scales).posterior(1, 1)

    def uses(position):
        named = named_values(posterior.forward, position)
        return posterior.surface(position, 1.0), jax.grad(posterior.energy)(position), named

    require_full_precision(lowered(jax.vmap(uses), np.zeros((2, len(posterior.free)))))


def test_a_users_terms_keep_every_digit_under_their_own_grad():
    def total(values):
        return bj.log_likelihood(MODEL, SPECTRUM, values) + bj.predict(MODEL, X, values).sum()

    require_full_precision(lowered(jax.value_and_grad(total), VALUES))


def test_exchange_keeps_every_digit_of_a_users_model():
    def model():
        means = numpyro.sample("means", dist.MultivariateNormal(jnp.zeros(2), jnp.eye(2)))
        numpyro.deterministic("same", mixed(means) + numpyro.sample("level", Prior(0.0, 1.0)))
        numpyro.sample("data", Prior(with_own_rule(means), 1.0), obs=jnp.ones(2))

    target = GenericTarget(Joint.of(model, (), {}), jnp.ones(3))

    def uses(key, positions, news, rate):
        tuning = target.adapt(target.initial_tuning(), positions, news, rate)
        effort = Effort._make(True for _ in Effort._fields)
        sweep = target.explore(key, positions[0], rate, tuning, effort)
        return sweep, target.joint.values(sweep.position)

    require_full_precision(lowered(uses, jax.random.key(0), np.zeros((2, 3)), np.ones((2, 2)), 1.0))


@pytest.mark.parametrize(
    ("sigma", "rule", "wide"), [(np.eye(12) + 0.1, "bryan", False), (None, "guarded", True)]
)
def test_maxent_keeps_every_digit_and_needs_no_complex_numbers(sigma, rule, wide):
    def total(fwhm, data):
        matrix = maxent.kernels.blur(X, fwhm)
        solution = maxent.solve(matrix, data, sigma, rule=rule)
        band = maxent.resample(matrix, jax.lax.stop_gradient(solution), jax.random.key(0), 2)
        errors = maxent.covariance(matrix, solution), maxent.integrals(matrix, solution, X).error
        return sum(one.sum() for one in errors), band

    with jax.enable_x64(wide):
        text = lowered(jax.value_and_grad(total, (0, 1), has_aux=True), 0.2, 1 + X)
    require_full_precision(text)
    assert "complex" not in text


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_float64_diagnostics_need_no_wide_fft(unit):
    series = np.random.default_rng(0).normal(size=(64, 4)).cumsum(0)
    series -= series.mean(0)  # so that the autocorrelation decides, and not the chains' spread
    expected = float(jax.jit(variance_of_mean)(series, 64)) * unit**2
    with jax.enable_x64():
        assert "complex<f64>" not in lowered(variance_of_mean, series, 64)
        found = float(jax.jit(variance_of_mean)(unit * series, 64))
    assert found == pytest.approx(expected, rel=1e-4, abs=0)
