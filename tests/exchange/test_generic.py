"""The generic target: its moves, its reading of numpyro models, and its refusals."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.contrib.control_flow import scan
from numpyro.distributions.transforms import AffineTransform, PowerTransform
from scipy import stats

import binojax as bj
from binojax.exchange.generic import GenericTarget
from binojax.exchange.joint import Joint

DRAWS = 8000


def counts():
    rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    numpyro.sample("count", dist.Poisson(3 * rate), obs=12)


class DrawsAmiss(Joint):
    """Redraws that do not come from the prior whose density they are taken to cancel."""

    def draw(self, key):
        return super().draw(key) + 0.5


@pytest.mark.parametrize("kind", [Joint, DrawsAmiss])
def test_sweeps_keep_each_tempered_density_and_broken_ones_do_not(kind):
    target = GenericTarget(kind.of(counts, (), {}), jnp.ones(1))

    @jax.jit
    @jax.vmap
    def sweep(key, position, beta):
        return target.explore(key, position, beta, target.initial_tuning(), True).position

    chances = []
    for beta in (0.0, 0.2, 1.0):
        tempered = stats.gamma(2 + 12 * beta, scale=1 / (1 + 3 * beta))
        before = np.log(tempered.rvs((DRAWS, 1), random_state=0))
        after = sweep(jax.random.split(jax.random.key(0), DRAWS), before, np.full(DRAWS, beta))
        assert np.corrcoef(before.T, np.asarray(after).T)[0, 1] < 0.7
        chances.append(stats.kstest(np.exp(np.ravel(after)), tempered.cdf).pvalue)
    assert min(chances) > 1e-3 if kind is Joint else min(chances) < 1e-6


def test_supports_that_move_and_arguments_read_by_numpy():
    def model(groups, *, seen):
        top = numpyro.sample("top", dist.Exponential(jnp.ones(len(np.unique(groups)))))
        edge = numpyro.sample("edge", dist.Uniform(0, top.sum()))
        numpyro.sample("seen", dist.Uniform(0, edge), obs=seen)

    joint = Joint.of(model, (np.array([0, 1, 1]),), {"seen": 0.9})
    densities = jax.jit(lambda position: joint.log_prior_and_energy(position))
    # Both tops are 1 and the edge is half their sum.
    np.testing.assert_allclose(densities(jnp.zeros(3)), [-2 + np.log(1 / 4), 0], atol=1e-6)
    assert densities(jnp.array([0, 0, -1.0]))[1] == np.inf


def drawn_and_weighed(model):
    """Prior draws of the sites' values, with each one's log prior and energy."""
    joint = Joint.of(model, (), {})

    def one(key):
        position = joint.draw(key)
        return joint.values(position), *joint.log_prior_and_energy(position)

    return jax.device_get(jax.jit(jax.vmap(one))(jax.random.split(jax.random.key(0), 1000)))


def test_composed_priors_keep_their_support_and_mass():
    def model():
        numpyro.sample("a", dist.TransformedDistribution(dist.HalfNormal(), AffineTransform(3, -2)))
        halves = dist.Categorical(jnp.array([0.5, 0.5]))
        numpyro.sample("b", dist.MixtureGeneral(halves, [dist.Uniform(0, 1), dist.Uniform(2, 3)]))

    values, log_prior, _ = drawn_and_weighed(model)
    size = (3 - values["a"].astype(float)) / 2
    assert stats.kstest(size, stats.halfnorm.cdf).pvalue > 1e-3
    assert stats.binomtest(np.count_nonzero(values["b"] > 2), 1000).pvalue > 1e-3
    # The coordinates are log(size) and b.
    np.testing.assert_allclose(np.exp(log_prior), stats.halfnorm.pdf(size) * size / 2, atol=1e-5)


def test_a_substituted_site_is_a_constant():
    def model():
        level, noise = (numpyro.sample(name, dist.HalfNormal()) for name in ("level", "noise"))
        numpyro.sample("seen", dist.Normal(level, noise), obs=1.0)

    values, log_prior, energy = drawn_and_weighed(numpyro.handlers.substitute(model, {"noise": 2}))
    (level,) = values.values()
    np.testing.assert_allclose(log_prior, stats.halfnorm.logpdf(level) + np.log(level), atol=1e-5)
    np.testing.assert_allclose(energy, -stats.norm(level, 2).logpdf(1), atol=1e-5)


@pytest.mark.filterwarnings("ignore:scan.reverse=True. stacks")
@pytest.mark.parametrize("reverse", [False, True])
def test_latent_sites_under_scan(reverse):
    seen, scales = np.array([0.5, -1, 2]), np.array([0.1, 1, 5])

    def step(before, given):
        state = numpyro.sample("state", dist.Normal(before, given[1]))
        numpyro.sample("seen", dist.Normal(state, 2), obs=given[0])
        return state, None

    values, log_prior, energy = drawn_and_weighed(
        lambda: scan(step, 0.0, (seen, scales), reverse=reverse)
    )
    order = slice(None, None, -1 if reverse else 1)
    steps = stats.norm(0, scales[order]), np.diff(values["state"], prepend=0)
    assert stats.kstest(steps[0].cdf(steps[1]).ravel(), "uniform").pvalue > 1e-3
    np.testing.assert_allclose(log_prior, steps[0].logpdf(steps[1]).sum(1), atol=1e-3)
    expected = -stats.norm(values["state"], 2).logpdf(seen[order]).sum(1)
    np.testing.assert_allclose(energy, expected, 1e-5)


def scanned(loop):
    return lambda: loop(lambda *_: (0, numpyro.sample("a", dist.Normal())), 0, None, length=2)


def flat(values):
    return 0.0


def subsampled():
    with numpyro.plate("points", 10, subsample_size=5):
        numpyro.sample("a", dist.Normal())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((dist.Normal(),), {}, "log-likelihood function"),
        ((counts, np.ones(3)), {}, "args="),
        ((counts,), {"args": np.ones(3)}, "must be a tuple"),
        (({"a": 1.0}, flat), {}, "holds a float"),
        (({}, flat), {}, "nothing to sample"),
        (({"a": dist.Poisson(1.0)}, flat), {}, "'a'.* is discrete"),
        ((dist.ImproperUniform(dist.constraints.real, (), ()), flat), {}, "improper"),
        ((dist.Normal(jnp.zeros(2)), lambda values: values), {}, "one number"),
        ((subsampled,), {}, "subsamples"),
        ((scanned(jax.lax.scan),), {}, "scan from numpyro"),
        ((numpyro.handlers.scale(scanned(scan), 2),), {}, "scaled"),
        ((numpyro.handlers.scope(scanned(scan), "outer"),), {}, "renamed"),
        ((dist.FoldedDistribution(dist.Normal().mask(False)), flat), {}, "integrate to 1"),
        (
            (
                dist.TransformedDistribution(
                    dist.Normal(), PowerTransform(0.5), validate_args=False
                ),
                flat,
            ),
            {},
            "integrate",
        ),
        ((counts,), {"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(bj.InputError, match=message):
        bj.exchange(*arguments, **options)


@pytest.mark.parametrize("first", ["import binojax.exchange", "binojax.exchange"])
def test_the_name_is_callable_and_a_package_in_any_order(first):
    code = f"import binojax; {first}; import binojax.exchange.settings; "
    code += "assert callable(binojax.exchange)"
    subprocess.run([sys.executable, "-c", code], check=True)
