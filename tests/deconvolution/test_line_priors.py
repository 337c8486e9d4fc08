"""The pieces that make K count lines, each against a direct calculation."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import integrate, interpolate, stats

import binojax as bj
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.problem import Problem
from binojax.deconvolution.spacing import Spacing, distances
from binojax.model.scales import Scales


@pytest.mark.parametrize("correlation", [0.0, 0.6])
def test_an_integrated_baseline_gives_the_marginal_likelihood(correlation):
    rng, x = np.random.default_rng(0), np.sort(np.random.default_rng(1).uniform(0, 0.1, 50))
    x += np.arange(50)
    spectrum = bj.Spectrum(x, np.sin(x / 9) + 0.1 * rng.standard_normal(50), error=1 + x / 50)
    peak = bj.Gaussian(height=dist.Uniform(0.0, 1.0), center=20.0, fwhm=5.0)
    noise = bj.CorrelatedNoise(sigma=0.1, correlation=correlation)
    scales, weight = Scales.of(spectrum, "none"), rng.uniform(0.1, 1, 50) ** (correlation == 0)
    model = bj.Model(peak, bj.Spline(6), noise, absorption="none").completed(scales)
    (spline,) = model.background
    problem = Problem(spectrum, model, scales, weight, spline)
    position, used = np.zeros(1, np.float32), np.ones(1, bool)
    energy, rest = jax.jit(
        lambda one: (one.energy_at(position, used), one.mean_at(position, used))
    )(problem.likelihood)

    rows = np.array([np.ones(50), *spline.rows(np.interp(x, x[[0, -1]], [-1, 1]))])
    mean, sd = np.array(
        [(one.loc, one.scale) for one in map(spline.settings.get, spline.parameters)]
    ).T
    errors = 0.1 * spectrum.error / np.sqrt(weight * (1 - correlation**2))
    apart = np.abs(np.arange(50)[:, None] - np.arange(50))
    covariance = np.outer(errors, errors) * correlation**apart + (rows.T * sd**2) @ rows
    exact = stats.multivariate_normal.logpdf(spectrum.y, rest[:50] + mean @ rows, covariance)
    assert float(energy) + problem.constant == pytest.approx(-exact, abs=2e-3)


@pytest.mark.parametrize("knots", [2, 5, 30])
def test_a_spline_spans_the_cubic_splines_on_its_knots(knots):
    t, rng = np.linspace(-1, 1, 400), np.random.default_rng(0)
    curve = interpolate.CubicSpline(np.linspace(-1, 1, knots), rng.normal(size=knots))(t)
    rows = np.array([np.ones_like(t), *bj.Spline(knots).rows(t)]).T
    assert np.linalg.matrix_rank(rows) == knots + 2
    np.testing.assert_allclose(rows @ np.linalg.lstsq(rows, curve)[0], curve, atol=1e-9)


def test_the_flexible_shape_keeps_its_height_and_width_and_knows_its_area():
    rng, shape = np.random.default_rng(0), bj.Flexible()
    z = np.sinh(np.linspace(-9, 9, 20_001))
    profile = jax.jit(shape.profile)
    for _ in range(20):
        numbers = rng.uniform([0, -0.7, -0.9, 0], [1, 0.7, 0.9, 0.8])
        values = dict(zip(("eta", "asymmetry", "tail", "squareness"), numbers, strict=True))
        halves = np.resize([0, numbers[1] - 1, numbers[1] + 1], len(z))
        np.testing.assert_allclose(profile(halves, **values)[:3], [1, 0.5, 0.5], atol=1e-5)
        curve = np.asarray(profile(z, **values))
        assert (np.diff(curve) * z[1:] < 1e-6).all()
        area = integrate.trapezoid(curve, z / 2)
        assert shape.unit_area(**values) == pytest.approx(area, rel=1e-3)


def test_the_start_density_of_anchored_peaks_is_normalised():
    rng, count = np.random.default_rng(0), 400_000
    anchors = Anchors(np.array([[-1.0], [0.8], [0.0]]), np.full((3, 1), 0.08), np.arange(3) < 2)
    rows = rng.normal(size=(count, 4, 1))
    exchange = jax.jit(jax.vmap(anchors.exchange, (0, 0, None)))
    ratios = np.exp(exchange(rows, stats.norm.logpdf(rows[..., 0]), np.arange(4) < 3))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(count) < 0.05


@pytest.mark.parametrize("shared", [False, True])
def test_the_mass_that_spacing_leaves(shared):
    rng, count, peaks = np.random.default_rng(1), 4000, 4
    widths = dist.Uniform(0.05, 0.3)
    shape = bj.Gaussian(
        height=dist.Uniform(0.2, 1.0),
        center=dist.Uniform(3.7, 6.3),
        fwhm=bj.Shared(widths) if shared else widths,
    )
    spacing, used, left = Spacing(150.0, 150.0, 1.0, 0.85), np.ones(peaks, bool), []
    for _ in range(count):
        fwhm = np.resize(rng.uniform(0.05, 0.3, 1 if shared else peaks), peaks)
        lines = {"center": rng.uniform(-1.3, 1.3, peaks), "height": rng.uniform(0.2, 1, peaks)}
        left.append(np.exp(-spacing.penalty(lines | {"fwhm": fwhm}, used)))
    error = np.sqrt(2) * np.std(left) / np.sqrt(count)
    assert abs(np.exp(spacing.log_mass(shape, 5.0, peaks)) - np.mean(left)) < 4 * error
    assert np.mean(left) < 0.5


def test_a_low_broad_peak_hides_on_a_flank_but_a_narrow_line_or_a_band_does_not():
    main = {"center": 0.0, "fwhm": 1.0, "height": 1.0}
    assert distances(main, {"center": 1.4, "fwhm": 2.0, "height": 0.04}) < 0.6
    assert distances(main, {"center": 3.0, "fwhm": 1.0, "height": 0.01}) > 0.85
    assert distances(main, {"center": 2.0, "fwhm": 10.0, "height": 0.3}) > 0.85
