"""What is settled about the model without any fit."""

import types

import numpy as np
import numpyro.distributions as dist
import pytest

import binojax as bj
from binojax.deconvolution.selection import scatter
from binojax.deconvolution.selection.choose import settled
from binojax.deconvolution.summary.pressed import pressed_parameters
from binojax.model.scales import Scales

X = np.linspace(0, 10, 300)


def test_replicates_do_not_look_correlated_or_underdispersed():
    x = np.repeat(X, 10)
    spectrum = bj.Spectrum(x, np.random.default_rng(0).poisson(50, len(x)))
    assert abs(np.corrcoef(spectrum.y[1:], spectrum.y[:-1])[0, 1]) < 4 / np.sqrt(len(x))
    assert not scatter.dispersion(spectrum, np.full(len(x), 50.0))[1]
    np.testing.assert_array_equal(spectrum.window(0, 10).y, spectrum.y)


@pytest.mark.parametrize("mean", [0, 0.2, 3, 1e5])
def test_poisson_counts_are_seldom_rejected(mean):
    rng = np.random.default_rng(1)
    spectra = [bj.Spectrum(X, rng.poisson(mean, len(X))) for _ in range(100)]
    assert sum(scatter.dispersion(one, np.full(len(X), float(mean)))[1] for one in spectra) <= 2


@pytest.mark.parametrize("beam", [1, 1e-7, 12345.6])
def test_optical_depth_does_not_depend_on_the_units_of_the_beam(beam):
    depth = 2 * np.exp(-((X - 5) ** 2))
    spectrum = bj.Spectrum(X, incident=beam, absorbed=-beam * np.expm1(-depth))
    assert Scales.of(spectrum, "beer-lambert").amplitude == pytest.approx(2, rel=1e-3)


def test_an_exponential_may_carry_all_of_the_level_or_none():
    scales = Scales.of(bj.Spectrum(X, 1000 + 20 * np.exp(-X / 3)), "none")
    prior = bj.Exponential().default_priors(scales)["amplitude"]
    assert max(abs(one - prior.loc) / prior.scale for one in (4, 1004)) < 2


def test_count_noise_is_refused_where_it_would_ignore_part_of_the_data():
    clipped = bj.Spectrum(X, np.minimum(np.arange(300), 250), censored=np.arange(300) >= 250)
    with pytest.raises(bj.InputError, match="censored"):
        settled(clipped, bj.Model(noise="poisson"))
    with pytest.raises(bj.InputError, match="choose binomial"):
        settled(bj.Spectrum(X, incident=10, absorbed=np.ones(300)), bj.Model(noise="poisson"))


@pytest.mark.parametrize(("high", "remarks"), [(1.0, 0), (0.7, 1)])
def test_only_a_bound_that_could_be_widened_is_reported(high, remarks):
    peak = bj.PseudoVoigt(eta=dist.Uniform(0.0, high))
    eta = high - np.abs(np.random.default_rng(0).normal(0, 0.02, (4, 100, 1)))
    fit = types.SimpleNamespace(samples={"eta": eta})
    assert len(pressed_parameters(bj.Model(peak, "constant", "poisson"), fit)) == remarks
