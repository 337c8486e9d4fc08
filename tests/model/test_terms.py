"""Shapes, backgrounds and noise against SciPy and NumPy."""

import jax
import numpy as np
import pytest
from scipy import integrate, special, stats

import binojax as bj
from binojax.model.forward import axis_of
from binojax.model.scales import Scales


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


SHAPES = [
    (bj.Gaussian(), {}),
    (bj.Lorentzian(), {}),
    (bj.PseudoVoigt(), {"eta": 0.3}),
    (bj.Split(), {"eta": 0.6, "asymmetry": 0.4}),
    *((bj.Voigt(), {"eta": eta}) for eta in (0.0, 0.5, 1.0)),
]


@pytest.mark.parametrize(("shape", "extras"), SHAPES)
def test_height_width_and_area_mean_what_they_say(shape, extras):
    values = {"height": 2.0, "center": 3.0, "fwhm": 0.5, **extras}
    curve = jax.jit(lambda x: shape.curve(x, **values))
    halves = 3 + 0.25 * (np.array([-1, 1]) + extras.get("asymmetry", 0))
    np.testing.assert_allclose([curve(3.0), *map(curve, halves)], [2, 1, 1], rtol=1e-3)
    area = sum(integrate.quad(curve, *ends)[0] for ends in ((-np.inf, 3), (3, np.inf)))
    assert shape.area(**values) == pytest.approx(area, rel=1e-6)
    assert bj.Shape.unit_area(shape, **extras) == pytest.approx(area, rel=1e-4)


def test_voigt_is_the_convolution():
    gaussian, lorentzian, x = 1.0, 0.7, np.linspace(-6, 6, 41)
    fwhm = 0.5346 * lorentzian + np.sqrt(0.2166 * lorentzian**2 + gaussian**2)
    expected = special.voigt_profile(x, gaussian / np.sqrt(8 * np.log(2)), lorentzian / 2)
    found = bj.Voigt().curve(x, expected.max(), 0.0, fwhm, eta=lorentzian / fwhm)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_doniach_sunjic_is_the_complex_power_and_its_sign_picks_the_side():
    z, index = np.linspace(-30, 30, 60001), 0.2
    expected = np.real(np.exp(1j * np.pi * index / 2) * (1 + 1j * z) ** (index - 1))
    found = bj.DoniachSunjic().profile(z, index)
    np.testing.assert_allclose(found, expected / expected.max(), rtol=1e-6)
    assert found[-1] > 5 * found[0]
    np.testing.assert_allclose(bj.DoniachSunjic().profile(-z, -index), found)


def test_a_multiplet_is_the_sum_of_its_lines():
    x, line = np.linspace(0, 10, 50), bj.Lorentzian()
    values = {
        "height": 2.0,
        "center": 3.0,
        "fwhm": 0.5,
        "splitting": 2.0,
        "ratio": 0.5,
        "splitting3": -1.0,
        "ratio3": 0.25,
    }
    expected = sum(
        line.curve(x, height, center, 0.5) for height, center in ((2, 3), (1, 5), (0.5, 2))
    )
    np.testing.assert_allclose(bj.Multiplet(line, 3).curve(x, **values), expected)
    assert bj.Multiplet(line, 3).area(**values) == pytest.approx(3.5 * 0.5 * np.pi / 2)


def test_backgrounds():
    x = np.sort(np.random.default_rng(0).uniform(10, 20, 400))
    axis, peaks = axis_of(x, len(x)), np.exp(-((x - 15) ** 2))
    legendre = np.polynomial.Legendre([1, 2, 3, 4], domain=x[[0, -1]])
    np.testing.assert_allclose(
        bj.Polynomial(3).curve(axis, peaks, 1.0, c1=2, c2=3, c3=4), legendre(x)
    )
    edge = {"height": 2.0, "center": 14 - axis.middle, "width": 1.0}
    np.testing.assert_allclose(
        bj.Arctan().curve(axis, peaks, **edge), 2 * stats.cauchy.cdf(x, 14, 0.5)
    )
    np.testing.assert_allclose(
        bj.Erf().curve(axis, peaks, **edge), 2 * stats.norm.cdf(x, 14, 0.42466), atol=1e-5
    )
    below = np.sqrt(np.pi) * stats.norm.cdf(x, 15, np.sqrt(0.5))
    np.testing.assert_allclose(bj.Shirley().curve(axis, peaks, 3.0), 3 * below, atol=0.01)
    decay = {"amplitude": 2.0, "rate": 0.3}
    intercept = bj.Exponential().derived(axis, **decay)["intercept"]
    np.testing.assert_allclose(
        bj.Exponential().curve(axis, peaks, **decay), intercept * np.exp(-0.3 * x)
    )


def log_likelihood(noise, spectrum, mean, **values):
    data = noise.observe(spectrum, Scales.of(spectrum, "none"))
    return -float(noise.energy(mean, data, **values).sum()) - noise.constant(data)


@pytest.mark.parametrize("photons", [3, 50, 10**6])
@pytest.mark.parametrize("dispersion", [None, 1.5, 40.0])
def test_count_likelihoods(photons, dispersion):
    rng = np.random.default_rng(photons)
    incident, chance = rng.integers(1, 2 * photons, 40), rng.uniform(0.02, 0.98, 40)
    counts, mean = rng.binomial(incident, chance), incident * chance
    values = {} if dispersion is None else {"dispersion": dispersion}
    if dispersion is None:
        pairs = (bj.Poisson(), stats.poisson(mean)), (bj.Binomial(), stats.binom(incident, chance))
    else:
        size = mean / (dispersion - 1)
        # A beta-binomial's variance ratio is 1 + (n - 1) / (a + b + 1), and stays below n.
        total = np.maximum(incident - dispersion, 1e-3 * incident) / (dispersion - 1)
        pairs = (
            (bj.NegativeBinomial(), stats.nbinom(size, 1 / dispersion)),
            (bj.BetaBinomial(), stats.betabinom(incident, chance * total, (1 - chance) * total)),
        )
    spectra = (
        bj.Spectrum(np.arange(40), counts),
        bj.Spectrum(np.arange(40), incident=incident, absorbed=counts),
    )
    for (noise, exact), spectrum, curve in zip(pairs, spectra, (mean, chance), strict=True):
        assert log_likelihood(noise, spectrum, curve, **values) == pytest.approx(
            exact.logpmf(counts).sum(), abs=1e-3
        )
        draws = np.array([noise.draw(rng, curve, incident, **values) for _ in range(400)])
        scores = (draws - exact.mean()) / np.maximum(exact.std(), 1e-9)
        assert abs(scores.mean()) < 4 / np.sqrt(scores.size)
        assert abs(np.mean(scores**2) - 1) < 4 * np.std(scores**2) / np.sqrt(scores.size)


@pytest.mark.parametrize(
    ("photons", "dispersion"), [(10, 3), (10, 10), (10, 1e4), (1, 5), (400, 9)]
)
def test_a_beta_binomials_dispersion_is_its_variance_ratio(photons, dispersion):
    counts, noise = np.resize(np.arange(photons + 1), 401), bj.BetaBinomial()
    spectrum = bj.Spectrum(np.arange(401), incident=photons, absorbed=counts)
    data = noise.observe(spectrum, Scales.of(spectrum, "none"))
    energies = noise.energy(np.full(401, 0.3), data, dispersion=dispersion)
    chances = np.exp(-np.asarray(energies)) * stats.binom.pmf(counts, photons, counts / photons)
    chances, counts = chances[: photons + 1], counts[: photons + 1]
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    ratio = chances @ (counts - 0.3 * photons) ** 2 / (0.21 * photons)
    assert ratio == pytest.approx(min(dispersion, photons), rel=2e-3)


def test_saturation_costs_nothing_unless_a_photon_got_through():
    noise, x = bj.Binomial(), np.arange(8)
    dark = bj.Spectrum(x, incident=5, absorbed=np.full(8, 5))
    assert log_likelihood(noise, dark, np.full(8, 1.3)) == pytest.approx(0, abs=1e-12)
    leaky = bj.Spectrum(x, incident=5, absorbed=[5] * 7 + [4])
    assert np.exp(log_likelihood(noise, leaky, np.full(8, 1.0))) == 0


def test_gaussian_likelihoods():
    rng = np.random.default_rng(0)
    x, mean, error = np.r_[0:20, 40:50], rng.normal(size=30), rng.uniform(1, 2, 30)
    y = mean + error * rng.normal(size=30)
    # The gap in x ends the correlation.
    lags = np.where((x[:, None] < 30) == (x < 30), np.abs(x[:, None] - x), np.inf)
    covariance = 0.6**lags * np.outer(error, error) * 0.8**2 / (1 - 0.6**2)
    found = log_likelihood(
        bj.CorrelatedNoise(), bj.Spectrum(x, y, error=error), mean, sigma=0.8, correlation=0.6
    )
    assert found == pytest.approx(stats.multivariate_normal(mean, covariance).logpdf(y))

    clipped = bj.Spectrum(x, np.clip(y, -1, 1), censored=np.sign(y) * (abs(y) > 1))
    exact = stats.norm(mean, 0.8)
    expected = np.select([y > 1, y < -1], [exact.logsf(1), exact.logcdf(-1)], exact.logpdf(y)).sum()
    assert log_likelihood(bj.GaussianNoise(), clipped, mean, sigma=0.8) == pytest.approx(expected)
