"""A prior is used with its true support and mass, or refused."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.distributions import transforms
from scipy import integrate, stats

import binojax as bj
from binojax.model.parameter import Alias, Parameter, bounds

HALVES = dist.Categorical(np.array([0.5, 0.5]))


def moved(base, loc, scale):
    return dist.TransformedDistribution(base, transforms.AffineTransform(loc, scale))


def windows(x):
    return (stats.uniform.cdf(x, 1, 1) + stats.uniform.cdf(x, 4, 2)) / 2


class Unnormalised(dist.Normal):
    def log_prob(self, value):
        return super().log_prob(value) + 0.1


@pytest.mark.parametrize(
    ("prior", "ends", "cdf"),
    [
        (moved(dist.Uniform(0, 1), 2, 4), (2, 6), stats.uniform(2, 4).cdf),
        (moved(dist.HalfNormal(1), 3, -2), (None, 3), lambda x: stats.halfnorm.sf(3 - x, 0, 2)),
        (
            dist.TransformedDistribution(dist.Exponential(3), transforms.ExpTransform()),
            (1, None),
            stats.pareto(3).cdf,
        ),
        (dist.FoldedDistribution(dist.Uniform(-3, -1)), (1, 3), stats.uniform(1, 2).cdf),
        (dist.MixtureGeneral(HALVES, [dist.Uniform(1, 2), dist.Uniform(4, 6)]), (1, 6), windows),
    ],
)
@jax.numpy_rank_promotion("allow")  # numpyro's mixtures rely on it
def test_a_composed_prior_keeps_its_bounds_and_mass(prior, ends, cdf):
    bj.Gaussian(center=prior)
    assert bounds(prior) == ends
    parameter, grid = Parameter.of(Alias("center"), prior, 0.0), np.linspace(-12, 12, 20001)
    density, values = jax.jit(lambda one: (one.log_density(grid), one.value(grid)))(parameter)
    mass = integrate.cumulative_trapezoid(np.exp(density), grid, initial=0)
    expected = cdf(np.asarray(values, float))
    np.testing.assert_allclose(mass, np.abs(expected - expected[0]), atol=2e-3)
    assert mass[-1] == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    "prior",
    [
        Unnormalised(),
        dist.TransformedDistribution(dist.Normal(), transforms.AbsTransform()),
        dist.TransformedDistribution(
            dist.Uniform(-1, 2), transforms.PowerTransform(2), validate_args=False
        ),
        moved(dist.Uniform(0, 1), 2, 0),
    ],
)
def test_a_prior_without_unit_mass_is_refused(prior):
    with pytest.raises(bj.InputError, match="center: the prior's density does not integrate to 1"):
        bj.Gaussian(center=prior)


def test_a_traced_prior_has_its_bound_or_spoils_the_result():
    @jax.jit
    def lowest(scale):
        prior = moved(dist.HalfNormal(1), 3, scale)
        return Parameter.of(Alias("center"), prior, 0.0).value(jnp.array(-40.0))

    assert lowest(2.0) == 3
    assert np.isnan(lowest(-2.0))
