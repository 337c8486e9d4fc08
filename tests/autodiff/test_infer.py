"""Shapes and refusals of the pure fit. They show while tracing, so nothing here is compiled."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

import binojax as bj

pytestmark = pytest.mark.slow

X = np.linspace(0, 1, 24)
DATA = bj.Data(X, np.sin(3 * X), error=0.1)
KEY = jax.random.key(0)


class Box(bj.Shape):
    def profile(self, z):
        return jnp.where(jnp.abs(z) < 1, 1.0, 0.0)


def fit(width, shape=bj.Gaussian, height=None, background=None, **options):
    peak = shape(height=height or dist.Normal(1, 1), center=0.5, fwhm=width)
    return bj.infer(bj.Model(peak, background), DATA, 1, KEY, **options)


SHIFTED = dist.TransformedDistribution(dist.Uniform(0, 1), dist.transforms.AffineTransform(1, 2))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda width: fit(width).samples["height"].mean(), "samples have no derivative"),
        (jax.grad(lambda width: fit(width).free_energy), "first derivatives only"),
        (jax.grad(lambda width: fit(width).map["height"][0]), "first derivatives only"),
        (lambda width: fit(width, Box).free_energy, "Box had a jump"),
        (lambda width: fit(width, height=SHIFTED).free_energy, "TransformedDistribution had a"),
    ],
)
def test_a_derivative_that_could_be_wrong_is_refused(function, message):
    with pytest.raises(bj.InputError, match=message):
        jax.eval_shape(jax.grad(function), 0.3)


def test_a_batch_of_results_gives_a_batch_of_samples_and_maxima():
    def outputs(widths):
        batch = jax.vmap(lambda width: fit(width, background="linear", sweeps=70))(widths)
        return batch.samples, batch.map, batch.mean, batch.sd

    samples, *others = jax.eval_shape(outputs, np.ones(3))
    assert (samples["center"].shape, samples["window.low"].shape) == ((3, 4, 80, 1), (3, 4, 80))
    assert all(one["linear.level"].shape == one["window.low"].shape == (3,) for one in others)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y: bj.infer(bj.Model(), DATA._replace(y=y), 1, KEY), "needs a prior or a value"),
        (lambda y: bj.infer(bj.Model(), DATA._replace(y=y[1:]), 1, KEY), "one value for each"),
        (lambda y: bj.infer(bj.Model(), (X, y), 1, KEY), "must be a Data or a Spectrum"),
        (lambda y: bj.infer(bj.Model(), DATA, y[0], KEY), "peaks must be a whole number"),
        (lambda y: bj.infer(bj.Model(), DATA, 1, 0), "jax.random.key"),
        (lambda y: bj.infer(bj.Model(), DATA, 1, KEY, sweeps=3), "sweeps must be"),
    ],
)
def test_bad_input_is_named(function, message):
    with pytest.raises(bj.InputError, match=message):
        jax.eval_shape(function, DATA.y)


def test_grad_goes_outside_vmap_too():
    def total(widths):
        batch = jax.vmap(fit)(widths)
        return (batch.free_energy + batch.sd["constant.level"] + batch.map["height"][:, 0]).sum()

    assert jax.eval_shape(jax.grad(total), np.ones(3)).shape == (3,)
