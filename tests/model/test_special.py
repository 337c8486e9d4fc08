"""The vectorised functions against NumPy and SciPy, values and derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import wofz

from binojax.compilation import compiled
from binojax.model.special import arctan, cosine, faddeeva, running_sum

POSITIVE = np.concatenate([np.linspace(0, 12, 601), np.geomspace(1e-9, 1e9, 167)])
X = np.concatenate([-POSITIVE, POSITIVE])


@pytest.fixture(params=[False, True], ids=["float32", "float64"])
def rounding(request):
    with jax.enable_x64(request.param):
        yield float(jnp.finfo(jnp.zeros(()).dtype).eps)


@pytest.mark.parametrize("points", [1, 16, 301])
def test_running_sum(rounding, points):
    values = np.random.default_rng(points).uniform(size=points)
    np.testing.assert_allclose(running_sum(values), np.cumsum(values), rtol=20 * rounding)


def test_arctan(rounding):
    np.testing.assert_allclose(compiled(arctan)(X), np.arctan(X), rtol=100 * rounding)
    slopes = jax.vmap(jax.grad(arctan))(X)
    np.testing.assert_allclose(slopes, 1 / (1 + X**2), rtol=4 * rounding)


def test_cosine(rounding):
    angle = np.linspace(-np.pi / 2, np.pi / 2, 512)
    np.testing.assert_allclose(compiled(cosine)(angle), np.cos(angle), atol=20 * rounding)
    np.testing.assert_allclose(jax.vmap(jax.grad(cosine))(angle), -np.sin(angle), atol=1e-6)


@pytest.mark.parametrize("y", [0.0, 1e-3, 0.3, 2.0, 83.0])
def test_faddeeva(rounding, y):
    re, im = compiled(faddeeva)(X, np.full_like(X, y))
    expected = wofz(X + 1j * y)
    assert np.abs(re + 1j * np.asarray(im) - expected).max() < 50 * rounding * expected.real.max()
    assert re.min() >= 0

    x, step = np.linspace(-6, 6, 49), 1e-6
    slopes = jax.vmap(jax.grad(lambda x, y: faddeeva(x, y)[0], (0, 1)), (0, None))(x, y)
    for slope, way in zip(slopes, (step, 1j * step), strict=True):
        apart = wofz(x + 1j * y + way) - wofz(x + 1j * y - way)
        np.testing.assert_allclose(slope, apart.real / (2 * step), atol=1e-8 + 100 * rounding)
