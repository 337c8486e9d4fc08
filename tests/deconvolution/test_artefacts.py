"""Copied rows, spikes, rounding and gaps, which need no fit to be seen."""

import numpy as np
import pytest

import binojax as bj
from binojax.deconvolution.selection import artefacts
from binojax.model.noise import gaps

X = np.arange(300.0)


def line(center, fwhm, height=1.0):
    return height * np.exp(-4 * np.log(2) * ((X - center) / fwhm) ** 2)


@pytest.mark.parametrize("width", [1, 2])
def test_spikes_are_found_anywhere_and_either_way(width):
    rng = np.random.default_rng(width)
    for place in [0, 1, 300 - width, *rng.integers(2, 297, 40)]:
        y = line(150, 30) + X / 500 + 0.01 * rng.standard_normal(300)
        y[place : place + width] += rng.choice([-1, 1]) * rng.uniform(0.5, 3, width)
        found = np.flatnonzero(artefacts.spikes(bj.Spectrum(X, y)))
        assert found.tolist() == list(range(place, place + width))


@pytest.mark.parametrize("gap", [2, 3, 4, 5, 6])
def test_two_spikes_do_not_hide_each_other_but_two_narrow_lines_stay(gap):
    noise = np.random.default_rng(gap).standard_normal(300)
    spiked = noise + 80 * (X == 100) + 50 * (100 + gap == X)
    assert np.flatnonzero(artefacts.spikes(bj.Spectrum(X, spiked))).tolist() == [100, 100 + gap]
    doublet = noise + line(100, 2, 80) + line(100 + gap, 2, 50)
    assert not artefacts.spikes(bj.Spectrum(X, doublet)).any()


@pytest.mark.parametrize("fwhm", [2, 2.5, 3, 5])
def test_narrow_lines_are_no_spikes(fwhm):
    rng = np.random.default_rng(0)
    for _ in range(100):
        y = line(rng.uniform(0, 299), fwhm, 10 ** rng.uniform(1.5, 4)) + rng.standard_normal(300)
        assert not artefacts.spikes(bj.Spectrum(X, y)).any()


@pytest.mark.parametrize("mean", [0.02, 0.5, 5, 1000])
def test_counts_are_left_alone(mean):
    rng = np.random.default_rng(0)
    for _ in range(50):
        x = np.repeat(X[:100], 3)
        spectrum = bj.Spectrum(x, rng.poisson(mean, 300))
        assert not artefacts.spikes(spectrum).any()
        assert artefacts.without_copies(spectrum) is spectrum
        assert not artefacts.is_coarsely_rounded(spectrum)


@pytest.mark.parametrize("counted", [False, True])
def test_copied_rows_count_once(counted):
    rng = np.random.default_rng(0)
    y = rng.poisson(20, 300) if counted else rng.normal(size=300)
    times = rng.integers(1, 4, 300)
    once = artefacts.without_copies(bj.Spectrum(np.repeat(X, times), np.repeat(y, times)))
    np.testing.assert_array_equal([once.x, once.y], [X, y])
    assert f"{times.sum() - 300} rows repeat" in once.notes[-1]


def test_coarse_rounding_is_an_error_that_neighbours_share():
    rng, truth = np.random.default_rng(0), 0.203 + line(150, 40, 0.3)
    y = np.round(truth + 0.001 * rng.standard_normal(300), 2)
    assert artefacts.is_coarsely_rounded(bj.Spectrum(X, y))
    errors = 0.01 / np.sqrt(12) * bj.GaussianNoise("rounding").errors(bj.Spectrum(X, y))
    # The level that the flat part suggests is off by 0.003, and its error says so.
    flat = slice(0, 80)
    assert abs(np.mean((y - truth)[flat])) < 4 / np.sqrt(np.sum(errors[flat] ** -2.0))
    noisy = np.round(truth + 0.02 * rng.standard_normal(300), 2)
    assert not artefacts.is_coarsely_rounded(bj.Spectrum(X, noisy))


@pytest.mark.parametrize("missing", [[1], [1, 2], [100], [100, 101], [100, 102], [297, 298]])
def test_correlated_noise_starts_anew_after_any_gap(missing):
    x = np.delete(X, missing)
    np.testing.assert_array_equal(gaps(x), np.diff(x) > 1)


def test_a_change_of_spacing_and_a_rounded_axis_are_no_gaps():
    assert not gaps(np.concatenate([np.arange(0, 100, 5), np.arange(100, 120, 0.25)])).any()
    assert not gaps(np.round(X * 0.26, 1)).any()
