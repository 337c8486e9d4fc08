"""The vectorised functions against NumPy and SciPy, values and derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import wofz

from binojax.backend.compilation import compiled
from binojax.model.shapes import Voigt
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
    found, expected = compiled(faddeeva)(X, np.full_like(X, y)), wofz(X + 1j * y).real
    assert np.abs(found - expected).max() < 50 * rounding * expected.max()
    assert found.min() >= 0


@pytest.mark.parametrize("eta", [0.01, 0.5, 0.99, 0.999, 0.9997])
def test_the_voigt_profile_has_true_slopes_up_to_the_lorentzian(eta):
    def exact(z, eta):
        stretch = np.sqrt(np.log(2) / ((1 - 0.5346 * eta) ** 2 - 0.2166 * eta**2))
        return wofz(stretch * (z + 1j * eta)).real / wofz(1j * stretch * eta).real

    z, step = np.linspace(-6, 6, 49), 1e-6
    by_z, by_eta = jax.vmap(jax.grad(Voigt().profile, (0, 1)), (0, None))(z, eta)
    across = exact(z + step, eta) - exact(z - step, eta)
    np.testing.assert_allclose(by_z, across / (2 * step), atol=1e-4)
    along = exact(z, eta + step) - exact(z, eta - step)
    np.testing.assert_allclose(by_eta, along / (2 * step), atol=1e-3)
