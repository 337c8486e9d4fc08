"""Fits with no options. All use 256 points, so that they share their compiled programs."""

import numpy as np
import pytest
from scipy import special, stats

import binojax as bj
from binojax.deconvolution.problem import needs_float64
from binojax.deconvolution.selection.choose import choose
from binojax.model.scales import Scales

pytestmark = pytest.mark.slow

X = np.linspace(0, 100, 256)
WHITE = bj.Model("gaussian", "constant", "gaussian")
TWO = {"center": [35, 60], "height": [1, 0.6], "fwhm": [6, 8]}


def white(truth, sigma, seed=0, peaks=None):
    return bj.simulate(
        WHITE, X, peaks, truth={**truth, "constant.level": 0.2, "noise.sigma": sigma}, seed=seed
    )


def chosen(spectrum):
    model = choose(spectrum, bj.Model(), 8).model
    return model.peak.kind, "+".join(term.label for term in model.background), model.noise.kind


def test_a_flat_spectrum_has_no_peaks_and_the_exact_evidence():
    spectrum = white({}, 0.05, peaks=0)
    result = bj.fit(spectrum)
    assert result.converged and result.best_peaks == 0 and result.peaks == result.bands == []

    level_prior, sigma_prior = (
        result.model["background"][0]["level"],
        result.model["noise"]["sigma"],
    )
    level, sigma = np.linspace(0.17, 0.23, 201), np.linspace(0.035, 0.07, 201)
    log_joint = (
        stats.norm.logpdf(spectrum.y, level[:, None, None], sigma[:, None]).sum(-1)
        + stats.norm.logpdf(level, level_prior["mean"], level_prior["sd"])[:, None]
        + stats.loguniform.logpdf(sigma, sigma_prior["low"], sigma_prior["high"])
    )
    exact = -special.logsumexp(log_joint) - np.log(np.diff(level)[0] * np.diff(sigma)[0])
    ladder = result.best.diagnostics
    assert abs(result.free_energy[0] - exact) < 4 * result.free_energy_error[0]
    assert abs(ladder["stepping_stone"] - exact) < 4 * ladder["stepping_stone_error"]


@pytest.mark.long
def test_eight_clear_peaks():
    rng = np.random.default_rng(3)
    truth = {
        "center": np.linspace(8, 92, 8),
        "height": rng.uniform(0.5, 1, 8),
        "fwhm": rng.uniform(2, 4, 8),
    }
    spectrum = white(truth, 0.03)
    result = bj.fit(spectrum)
    assert result.converged and result.best_peaks == len(result.bands) == 8
    for name in ("center", "height", "fwhm", "area"):
        for peak, true in zip(result.peaks, spectrum.truth[name], strict=True):
            assert abs(peak[name].mean - true) < 4 * peak[name].sd
    assert abs(result.goodness["reduced_chi2"] - 1) < 4 * np.sqrt(2 / len(X))
    assert min(result.fits) == 7 and not result.imperfection
    # The lines start the ladder in place, which the bridge knows nothing of.
    ladder = result.best.diagnostics
    assert ladder["rungs"] <= 12
    error = np.hypot(ladder["stepping_stone_error"], ladder["bridge_error"])
    assert abs(ladder["stepping_stone"] - ladder["bridge"]) < 4 * error < 2


@pytest.mark.long
def test_the_units_and_offset_of_x_leave_the_evidence_alone():
    spectrum = white(TWO, 0.15)
    plain = bj.fit(spectrum, WHITE, [1, 2, 3])
    moved = bj.fit(bj.Spectrum(7112 + 0.013 * spectrum.x, spectrum.y), WHITE, [1, 2, 3], seed=1)
    for peaks in plain.fits:
        error = np.hypot(plain.free_energy_error[peaks], moved.free_energy_error[peaks])
        assert abs(plain.free_energy[peaks] - moved.free_energy[peaks]) < 4 * error
    center, shifted = plain.peaks[0]["center"], moved.peaks[0]["center"]
    assert abs((shifted.mean - 7112) / 0.013 - center.mean) < 4 * center.sd * np.sqrt(2 / 400)


def widens(x, y, model, **more):
    spectrum = bj.Spectrum(x, y, **more)
    return needs_float64(spectrum, Scales.of(spectrum, "none"), model)


@pytest.mark.parametrize(("across", "up"), [(1e-12, 1e-15), (1e12, 1e15)])
def test_float32_serves_in_any_ordinary_units(across, up):
    y = white(TWO, 0.15).y
    assert not widens(across * X, up * y, bj.Model())
    plain, scaled = (
        bj.fit(bj.Spectrum(a * X, b * y), peaks=[1, 2, 3], precision="float32")
        for a, b in ((1, 1), (across, up))
    )
    assert scaled.converged
    for peaks in plain.fits:
        error = np.hypot(plain.free_energy_error[peaks], scaled.free_energy_error[peaks])
        shifted = scaled.free_energy[peaks] - len(X) * np.log(up)
        assert abs(shifted - plain.free_energy[peaks]) < 4 * error
    units = {"center": across, "fwhm": across, "height": up, "area": across * up}
    for one, other in zip(plain.peaks, scaled.peaks, strict=True):
        for name, unit in units.items():
            assert abs(other[name].mean / unit - one[name].mean) < 0.3 * one[name].sd
            assert other[name].sd / unit == pytest.approx(one[name].sd, rel=0.25)
    curves, others = plain.fits[2].curves, scaled.fits[2].curves
    assert (others.high - others.low) / up == pytest.approx(curves.high - curves.low, rel=0.3)
    assert others.noise / up == pytest.approx(curves.noise, rel=0.01)


def test_float64_is_kept_where_digits_or_range_are_lacking():
    class Own(bj.GaussianNoise):
        pass

    y = white(TWO, 0.15).y
    assert not widens(1e-12 * X, np.round(1e3 * y), WHITE)
    assert not widens(X, y, WHITE.replace(noise=Own()))
    assert widens(X, 1e-12 * y, WHITE.replace(noise=Own()))
    assert widens(1e-12 * X, y, WHITE.replace(peak=bj.Gaussian(precision=1e23)))
    assert widens(X, np.round(1e12 * y), WHITE)
    assert widens(X, white(TWO, 1e-6).y, WHITE, error=np.full(len(X), 1e-6))
    for across, up in ((1e-20, 1), (1, 1e-18), (1e14, 1e-15)):
        assert widens(across * X, up * y, WHITE)
    assert widens(X + 1e8, y, WHITE)


def test_the_simplest_family_is_kept():
    assert chosen(white(TWO, 0.03)) == ("gaussian", "constant", "gaussian")


def test_a_richer_family_is_found():
    truth = TWO | {"eta": 0.5, "noise.sigma": 0.004, "noise.correlation": 0.6}
    truth |= {"polynomial.level": 0.3, "polynomial.c1": 0.1, "polynomial.c2": -0.15}
    spectrum = bj.simulate(bj.Model("pseudo-voigt", "polynomial2", "correlated"), X, truth=truth)
    assert chosen(spectrum) == ("pseudo-voigt", "polynomial2", "correlated")


def test_curvature_is_not_taken_for_a_broad_peak():
    truth = {"center": [50], "height": [0.6], "fwhm": [5], "eta": 0.5}
    truth |= {"polynomial.level": 0.5, "polynomial.c1": 0, "polynomial.c2": -0.09}
    truth |= {"noise.sigma": 0.015, "noise.correlation": 0.6}
    model = bj.Model("pseudo-voigt", "polynomial2", "correlated")
    found = [chosen(bj.simulate(model, X, truth=truth, seed=seed))[1] for seed in range(3)]
    assert found == ["polynomial2"] * 3


@pytest.mark.parametrize(
    ("noise", "extra"),
    [
        ("poisson", {}),
        ("negative-binomial", {"noise.dispersion": 8}),
        ("gaussian", {"noise.sigma": 2}),
    ],
)
def test_whole_numbers_are_counts_only_if_they_scatter_like_counts(noise, extra):
    truth = TWO | {"height": [5000, 3000], "constant.level": 500} | extra
    spectrum = bj.simulate(bj.Model(noise=noise), X, truth=truth)
    assert chosen(bj.Spectrum(X, np.round(spectrum.y)))[2] == noise


def test_smooth_misfit_is_not_taken_for_correlated_noise():
    from binojax.deconvolution.selection.scatter import correlation_shows_at_fine_scale

    rng = np.random.default_rng(0)
    for _ in range(10):
        misfit = rng.normal(size=256) + 4 * np.sin(X / 3 + rng.uniform(0, 6))
        assert not correlation_shows_at_fine_scale(misfit, 0.85)
        correlated = bj.CorrelatedNoise().draw(
            rng, np.zeros(256), None, sigma=1.0, correlation=0.85
        )
        assert correlation_shows_at_fine_scale(correlated, 0.85)
