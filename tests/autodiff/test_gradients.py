"""Derivatives of a fit against exact answers. A Monte Carlo error is the scatter between keys."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.stats import multivariate_normal
from scipy import special, stats

import binojax as bj

pytestmark = pytest.mark.slow

KEYS = 12
LIMIT = stats.t(KEYS - 1).ppf(1 - 1e-4)  # in standard errors
X = np.linspace(0, 1, 24)
# JAX 0.10 remembers the precision in which it first saw an array, so float32 gets its own copy.
X32 = X.astype(np.float32)


def assert_unbiased(runs, expected, sharpness):
    """The mean over keys is right, and the test has teeth: the error is small beside the answer."""
    runs, expected = np.asarray(runs), np.asarray(expected)
    error = runs.std(0, ddof=1) / np.sqrt(len(runs))
    np.testing.assert_array_less(np.abs(runs.mean(0) - expected), LIMIT * error + 1e-5)
    np.testing.assert_array_less(error, sharpness * (np.abs(expected) + 1))


def keys():
    return jax.random.split(jax.random.key(0), KEYS)


def bump(x, center, sigma):
    return jnp.exp(-(((x - center) / sigma) ** 2) / 2)


# Peaks of known place and width on an unknown level make a linear model with Gaussian priors.
# Two in one place trade labels all the time, and the data see only the sum of their heights.
Y = 0.2 + np.exp(-(((X - 0.5) / 0.1) ** 2) / 2) + np.random.default_rng(0).normal(0, 0.1, len(X))
LINEAR = {"mean": 0.7, "sd": 0.5, "width": 0.12, "shift": 0.02, "noise": 0.11, "y": np.float32(Y)}


def linear_fit(inputs, key):
    peak = bj.Gaussian(
        height=dist.Normal(inputs["mean"], inputs["sd"]), center=0.5, sigma=inputs["width"]
    )
    noise = bj.GaussianNoise(sigma=inputs["noise"])
    model = bj.Model(peak, bj.Constant(level=dist.Normal(0.0, 1.0)), noise)
    return bj.infer(model, bj.Data(X32 + inputs["shift"], inputs["y"]), 2, key)


def linear_exact(inputs):
    design = jnp.stack([bump(X + inputs["shift"], 0.5, inputs["width"]), jnp.ones(len(X))], 1)
    mean = jnp.array([2 * inputs["mean"], 0])
    variance = jnp.diag(jnp.array([2 * inputs["sd"] ** 2, 1]))
    covariance = design @ variance @ design.T + inputs["noise"] ** 2 * jnp.eye(len(X))
    gain = jnp.linalg.solve(covariance, design @ variance).T
    total = (mean + gain @ (inputs["y"] - design @ mean))[0]
    # The lower peak has half the total, less a half-normal part of the prior.
    lower = total / 2 - inputs["sd"] / np.sqrt(np.pi)
    spread = (variance - gain @ design @ variance)[0, 0] / 4 + inputs["sd"] ** 2 * (0.5 - 1 / np.pi)
    free_energy = -multivariate_normal.logpdf(inputs["y"], design @ mean, covariance)
    return jnp.stack([free_energy, lower, jnp.sqrt(spread), total / 2])


def test_a_conjugate_model_has_the_closed_forms_derivatives_in_float32():
    def outputs(inputs, key):
        fit = linear_fit(inputs, key)
        heights = [one["height"][0] for one in (fit.mean, fit.sd, fit.map)]
        values = jnp.stack([fit.free_energy, *heights])
        return values, (values, fit.status)

    run = jax.jit(jax.vmap(jax.jacrev(outputs, has_aux=True), (None, 0)))
    slopes, (values, status) = run(LINEAR, keys())
    assert (status == bj.Status.CONVERGED).all()
    with jax.enable_x64():
        exact, exact_slopes = jax.device_get(
            jax.jit(lambda one: (linear_exact(one), jax.jacrev(linear_exact)(one)))(
                LINEAR | {"y": Y}
            )
        )
    assert_unbiased(values[:, :3], exact[:3], 0.005)
    for name, expected in exact_slopes.items():
        assert_unbiased(slopes[name][:, :3], expected[:3], 0.12)
        np.testing.assert_allclose(slopes[name][0, 3], expected[3], rtol=1e-3, atol=1e-5)

    for fault in ({"sd": -0.5}, {"width": -0.1}, {"y": np.where(X > 0.9, np.nan, LINEAR["y"])}):
        slopes, (values, status) = run(LINEAR | fault, keys())
        assert (status == bj.Status.BAD_INPUT).all()
        assert np.isnan(values).all() and np.isnan(slopes["mean"]).all()


# One peak with a free height and centre. The inputs are the height's prior shape and upper bound,
# the centre's lower bound, the width, the level and a stretch of x.
INCIDENT = 12
CASES = {
    "inside": ([2.0, 0.8, 0.2, 0.1, 0.1, 1.0], 0.5),
    "against its bounds": ([1.0, 0.42, 0.53, 0.1, 0.1, 1.0], 0.5),
    "against the wall": ([2.0, 1.6, 0.2, 0.1, 0.1, 1.0], 0.95),
}


class Rising(dist.Distribution):
    """A density in proportion to value ** (shape - 1), from 0 to `top`."""

    arg_constraints = dict.fromkeys(("shape_", "top"), dist.constraints.positive)
    continuous = True

    def __init__(self, shape_, top):
        self.shape_, self.top = shape_, top
        super().__init__(validate_args=False)

    @property
    def support(self):
        return dist.constraints.interval(0.0, self.top)

    def sample(self, key, sample_shape=()):
        return self.top * jax.random.uniform(key, sample_shape) ** (1 / self.shape_)

    def log_prob(self, value):
        return jnp.log(self.shape_ / self.top) + (self.shape_ - 1) * jnp.log(value / self.top)


def counts(case):
    fraction = np.minimum(0.1 + CASES[case][1] * np.exp(-(((X - 0.5) / 0.1) ** 2) / 2), 1)
    return np.random.default_rng(1).binomial(INCIDENT, fraction).astype(float)


def binomial_fit(inputs, absorbed, key):
    shape, top, least, width, level, stretch = inputs
    peak = bj.Gaussian(height=Rising(shape, top), center=dist.Uniform(least, 0.8), sigma=width)
    data = bj.Data(stretch * X, incident=INCIDENT, absorbed=absorbed)
    return bj.infer(bj.Model(peak, bj.Constant(level=level)), data, 1, key, sweeps=160)


@jax.jit
@functools.partial(jax.vmap, in_axes=(0, None, 0))
@functools.partial(jax.jacfwd, has_aux=True)
def _binomial_slopes(inputs, absorbed, key):
    fit = binomial_fit(inputs, absorbed, key)
    named = [one[name][0] for one in (fit.mean, fit.map) for name in ("height", "center")]
    values = jnp.stack([fit.free_energy, *named])
    return values, values


def binomial_slopes(*arguments):
    with jax.enable_x64():
        return jax.device_get(_binomial_slopes(*arguments))


def quadrature(inputs, absorbed):
    """F and the two means, by Gauss-Legendre rules whose upper end follows the wall."""
    shape, top, least, width, level, stretch = inputs
    (places, shares), (nodes, weights) = map(special.roots_sh_legendre, (600, 80))
    # The posterior has no mass outside this range, and kinks that need many nodes inside it.
    low, high = max(least, 0.37 * stretch), 0.68 * stretch
    center = low + (high - low) * places[:, None]
    profile = np.exp(-(((stretch * X - center[..., None]) / width) ** 2) / 2)
    end = np.minimum(top, (1 - level) / profile[..., absorbed < INCIDENT].max(-1))
    height = end * nodes
    fraction = np.minimum(level + height[..., None] * profile, 1)
    terms = special.xlogy(absorbed, fraction) + special.xlog1py(INCIDENT - absorbed, -fraction)
    likelihood = np.exp(terms.sum(-1)) * special.comb(INCIDENT, absorbed).prod()
    prior = shape * height ** (shape - 1) / top**shape / (0.8 - least)
    mass = likelihood * prior * end * (high - low) * np.outer(shares, weights)
    means = [(mass * one).sum() / mass.sum() for one in (height, center)]
    return np.array([-np.log(mass.sum()), *means])


def differences(function, inputs, step):
    steps = step * np.eye(len(inputs))
    return (
        np.stack([function(inputs + one) - function(inputs - one) for one in steps], -1) / step / 2
    )


@functools.cache
def solved(case):
    inputs, absorbed = np.array(CASES[case][0]), counts(case)
    return inputs, absorbed, *binomial_slopes(np.tile(inputs, (KEYS, 1)), absorbed, keys())


@pytest.mark.parametrize("case", CASES)
def test_a_binomial_peak_has_the_derivatives_of_quadrature(case):
    inputs, absorbed, slopes, values = solved(case)
    assert_unbiased(values[:, :3], quadrature(inputs, absorbed), 0.005)
    expected = differences(lambda inputs: quadrature(inputs, absorbed), inputs, 5e-4)
    assert_unbiased(slopes[:, :3], expected, 0.1)


@pytest.mark.parametrize("case", ["inside", "against its bounds"])
def test_the_map_has_the_derivatives_of_finite_differences(case):
    (inputs, absorbed, slopes, values), step = solved(case), 1e-6
    if case == "against its bounds":
        assert values[0, 4] == pytest.approx(inputs[2], rel=1e-12)
    moved = inputs + step * np.concatenate([np.eye(6), -np.eye(6)])
    up, down = np.split(np.asarray(binomial_slopes(moved, absorbed, keys())[1][:, 3:]), 2)
    np.testing.assert_allclose(slopes[0, 3:], (up - down).T / (2 * step), rtol=1e-5, atol=1e-8)


def test_a_map_on_the_likelihoods_kink_refuses_its_derivative():
    inputs = np.array(CASES["against the wall"][0])
    absorbed = np.round(INCIDENT * (0.1 + 0.85 * np.exp(-(((X - 0.5) / 0.1) ** 2) / 2)))
    absorbed[absorbed == absorbed.max()] = INCIDENT
    slopes, values = binomial_slopes(np.tile(inputs, (KEYS, 1)), absorbed, keys())
    height, center = np.asarray(values[0, 3:])
    curve = 0.1 + height * np.exp(-(((X - center) / 0.1) ** 2) / 2)
    assert np.abs(curve - 1).min() < 1e-3
    assert np.isnan(slopes[:, 3:]).all() and np.isfinite(slopes[:, :3]).all()


def test_impossible_data_have_an_infinite_free_energy_and_no_derivative():
    inputs = np.tile([2.0, 0.8, 0.2, 0.1, 1.5, 1.0], (KEYS, 1))
    slopes, values = binomial_slopes(inputs, counts("inside"), keys())
    assert (values[:, 0] == np.inf).all() and np.isnan(values[:, 1:]).all()
    assert np.isnan(slopes).all()
