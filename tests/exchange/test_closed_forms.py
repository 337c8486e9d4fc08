"""The engine against exact answers. One model with traced numbers serves the first three cases."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from jax.scipy.special import logsumexp
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from scipy import special, stats

import binojax as bj

pytestmark = pytest.mark.slow

PRIOR_SD = 3.0
PRIOR = {"a": dist.Normal(0.0, PRIOR_SD), "rest": [dist.Normal(jnp.zeros(2), PRIOR_SD)]}
SHAPE = np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 25]])
# Weights, centres and widths of two Gaussian bumps, and the last coordinate's least allowed value.
CASES = {
    "conjugate": ([0.5, 0.5], [[1, -2, 0.5]] * 2, [0.02, 0.02], -np.inf),
    "two modes": ([0.25, 0.75], [[-3, -3, 0], [4, 2, 1]], [0.03, 0.09], -np.inf),
    "wall": ([0.5, 0.5], [[1, -2, 3.9]] * 2, [0.05, 0.05], 4.0),
}


def log_likelihood(values, weights, centres, covariances, least):
    point = jnp.append(values["a"], values["rest"][0])
    bumps = dist.MultivariateNormal(centres, covariances).log_prob(point[None])
    return jnp.where(point[-1] > least, logsumexp(bumps + jnp.log(weights)), -jnp.inf)


def arguments(case):
    weights, centres, widths, least = (np.array(one, float) for one in CASES[case])
    return weights, centres, widths[:, None, None] ** 2 * SHAPE, least


def exact(case):
    """Each bump's evidence, and the posterior mean of the last coordinate."""
    weights, centres, covariances, least = arguments(case)
    evidences, means = [], []
    for weight, centre, covariance in zip(weights, centres, covariances, strict=True):
        whole = stats.multivariate_normal(centre, covariance + PRIOR_SD**2 * np.eye(3)).pdf([0] * 3)
        variance = 1 / (1 / covariance[2, 2] + 1 / PRIOR_SD**2)
        mean, sd = variance * centre[2] / covariance[2, 2], variance**0.5
        evidences.append(weight * whole * stats.norm(mean, sd).sf(least))
        means.append(stats.truncnorm((least - mean) / sd, np.inf, mean, sd).mean())
    return np.array(evidences), np.average(means, weights=evidences)


def assert_mean(series, expected):
    error = series.std() / np.sqrt(min(effective_sample_size(series.astype(float)), series.size))
    assert abs(series.mean() - expected) < 4 * error


@pytest.fixture(scope="module", params=CASES)
def solved(request):
    args = arguments(request.param)
    return request.param, bj.exchange(PRIOR, log_likelihood, args=args, tolerance=0.01)


def test_every_estimate_of_the_free_energy_is_exact(solved):
    case, result = solved
    expected, own = -np.log(exact(case)[0].sum()), result.diagnostics
    assert result.converged
    assert result.free_energy_error < 0.01 and own.stepping_stone_error < 0.25
    assert abs(result.free_energy - expected) < 4 * result.free_energy_error
    assert abs(own.stepping_stone - expected) < 4 * own.stepping_stone_error
    # Quadrature sums the same energies, so it shares that error.
    assert abs(own.quadrature - expected) < 4 * own.stepping_stone_error


def test_samples_have_the_priors_structure_and_the_exact_moments(solved):
    case, result = solved
    evidences, mean = exact(case)
    last = result.samples["rest"][0][..., 1]
    assert last.shape == result.samples["a"].shape
    assert last.min() > CASES[case][-1]
    assert_mean(last, mean)
    if case == "two modes":
        assert_mean(result.samples["a"] < 0, evidences[0] / evidences.sum())


def test_errors_match_the_scatter_between_seeds():
    expected = -np.log(exact("two modes")[0].sum())
    runs = [
        bj.exchange(PRIOR, log_likelihood, args=arguments("two modes"), seed=seed).diagnostics
        for seed in range(10)
    ]
    low, high = stats.chi2(len(runs)).ppf([1e-4, 1 - 1e-4])
    for value, error in [("free_energy", "error"), ("stepping_stone", "stepping_stone_error")]:
        scores = [(getattr(run, value) - expected) / getattr(run, error) for run in runs]
        assert low < np.sum(np.square(scores)) < high


def test_a_run_that_is_cut_short_says_so():
    args = arguments("two modes")
    result = bj.exchange(PRIOR, log_likelihood, args=args, tolerance=1e-5, max_sweeps=1)
    assert not result.converged and result.status != bj.Status.CONVERGED


def test_impossible_data_are_refused():
    with pytest.raises(bj.InputError, match="zero or NaN at all"):
        bj.exchange(PRIOR, log_likelihood, args=(*arguments("wall")[:3], np.array(100.0)))


def mixture(data):
    means = numpyro.sample("means", dist.Normal(jnp.array([-0.5, 0.5]), 3).to_event(1))
    weight = numpyro.sample("weight", dist.Beta(2, 3))
    numpyro.deterministic("gap", means[1] - means[0])
    shares = dist.Categorical(jnp.stack([weight, 1 - weight]))
    with numpyro.plate("points", len(data)):
        numpyro.sample("data", dist.MixtureSameFamily(shares, dist.Normal(means, 0.3)), obs=data)


@jax.numpy_rank_promotion("allow")  # numpyro's mixtures rely on it
def test_a_mixture_that_traps_nuts_gets_its_mode_weights_and_evidence():
    rng = np.random.default_rng(0)
    clusters = rng.normal(-4, 0.3, 18), rng.normal(4, 0.3, 12)
    # The clusters are 27 sd apart, so only two assignments of the points count.
    log_evidences = [
        special.betaln(2 + len(first), 3 + len(second))
        - special.betaln(2, 3)
        + sum(
            stats.multivariate_normal(np.full(len(one), mean), 0.09 * np.eye(len(one)) + 9).logpdf(
                one
            )
            for one, mean in [(first, -0.5), (second, 0.5)]
        )
        for first, second in (clusters, clusters[::-1])
    ]
    rising, data = special.softmax(log_evidences)[0], np.concatenate(clusters)
    assert 0.2 < rising < 0.8

    @jax.jit
    def nuts_gaps(key):
        nuts = MCMC(NUTS(mixture), num_warmup=300, num_samples=1000, progress_bar=False)
        nuts.run(key, data)
        return nuts.get_samples()["gap"]

    assert np.mean(np.asarray(nuts_gaps(jax.random.key(0))) > 0) in (0, 1)

    result = bj.exchange(mixture, args=(data,), tolerance=0.01)
    assert result.converged
    assert abs(result.free_energy + special.logsumexp(log_evidences)) < 4 * result.free_energy_error
    assert_mean(result.samples["gap"] > 0, rising)
