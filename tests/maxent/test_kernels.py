import jax
import numpy as np
import pytest
from scipy import special, stats

from binojax import InputError
from binojax.maxent import kernels

X = np.linspace(-12, 12, 481)
FWHM_PER_SD = 2 * np.sqrt(2 * np.log(2))


@pytest.mark.parametrize(
    ("shape", "fwhm", "expected"),
    [
        ("gaussian", FWHM_PER_SD, stats.norm.pdf(X, scale=np.sqrt(2))),
        ("lorentzian", 1.0, special.voigt_profile(X, 1, 0.5)),
    ],
)
def test_blur_convolves_on_an_offset_axis_in_float32(shape, fwhm, expected):
    with jax.enable_x64(False):
        matrix = np.asarray(kernels.blur(X + 1e7, fwhm, shape))
    np.testing.assert_allclose(matrix @ stats.norm.pdf(X), expected, atol=1e-4)
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-5)


def test_a_blur_has_a_derivative_by_its_width():
    def peak(fwhm):
        return kernels.blur(X, fwhm)[240] @ stats.norm.pdf(X)

    exact = -(2**-1.5) / np.sqrt(2 * np.pi) / FWHM_PER_SD
    assert jax.jit(jax.grad(peak))(FWHM_PER_SD) == pytest.approx(exact, rel=1e-3)


def test_a_measured_response_keeps_its_side_and_finds_its_centre():
    line = np.where(X == 0, 20.0, 0.0)
    shifted = stats.norm.pdf(X, loc=2)
    np.testing.assert_allclose(kernels.response(X, X, 7 * shifted) @ line, shifted, atol=1e-9)
    centred = kernels.response(X, X + 532, shifted) @ line
    np.testing.assert_allclose(centred, stats.norm.pdf(X), atol=1e-9)


def test_abel_projects_a_gaussian():
    radii = np.arange(0.005, 6, 0.01)
    projected = kernels.abel(X, radii) @ np.exp(-(radii**2))
    np.testing.assert_allclose(projected, np.sqrt(np.pi) * np.exp(-(X**2)), atol=1e-3)


def test_laplace_and_library_columns():
    np.testing.assert_allclose(kernels.laplace([0, 2], [2, 4]), [[1, 1], np.exp([-1, -0.5])])
    columns = kernels.library([1, 2], [([4, 0], [8, 0]), ([1, 2], [5, 7])])
    np.testing.assert_allclose(columns, [[2, 5], [4, 7]])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: kernels.blur(X, 0), "fwhm must be positive"),
        (lambda: kernels.blur(X[::-1], 1), "must rise"),
        (lambda: kernels.blur(np.arange(50_000), 1), "past the limit"),
        (lambda: kernels.response(X, X, 0 * X), "positive area"),
        (lambda: kernels.laplace(X, [1]), "from zero on"),
        (lambda: kernels.library(X, [([0, 1], [1, 1])]), "covers 0 to 1"),
    ],
)
def test_bad_grids_are_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
