import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import binojax as bj


def variant(result, energies, noise="binomial", **changes):
    fits = {
        peaks: replace(result.best, peaks=peaks, free_energy=energy, free_energy_error=0.1)
        for peaks, energy in energies.items()
    }
    return replace(result, fits=fits, model=result.model | {"noise": {"kind": noise}}, **changes)


def test_evidence_is_summed_over_k(peaks):
    one, two = variant(peaks, {3: 1000.0}), variant(peaks, {2: math.inf, 3: 1000.0, 4: 1000.0})
    comparison = bj.compare({"one": one, "[b]two": two})
    assert comparison.best is two
    assert comparison.probability == pytest.approx({"[b]two": 2 / 3, "one": 1 / 3})
    assert comparison.ranking[0][2:4] == pytest.approx((1000 - math.log(2), 0.1))
    for part in ("[b]two", "999.31 ± 0.10", "No model wins clearly"):
        assert part in str(comparison)


def test_unnamed_results_are_told_apart(peaks):
    comparison = bj.compare([peaks, peaks, variant(peaks, {3: 0.0}, "beta-binomial")])
    assert list(comparison.results) == [
        "gaussian, constant, binomial (1)",
        "gaussian, constant, binomial (2)",
        "gaussian, constant, beta-binomial",
    ]


@pytest.mark.parametrize("quantity", ["absorbed", "log_ratio"])
def test_a_density_is_converted_to_a_probability_of_counts(peaks, quantity):
    """A Gaussian that matches the binomial must tie with it, though F differs by 2000 nats."""
    counts, share = peaks.spectrum, peaks.best.curves.fit
    seen = bj.Spectrum(counts.x, None, counts.incident, counts.absorbed, quantity=quantity)
    mean, sd = share, np.sqrt(share * (1 - share) / counts.incident)
    if quantity == "log_ratio":
        mean, sd = -np.log1p(-share), sd / (1 - share)
    exact = -stats.binom.logpmf(counts.absorbed, counts.incident, share).sum()
    density = -stats.norm.logpdf(seen.y, mean, sd).sum()
    comparison = bj.compare(
        {
            "counts": variant(peaks, {3: exact}),
            "density": variant(peaks, {3: density}, "gaussian", spectrum=seen),
        }
    )
    assert exact - density > 2000
    assert [one.free_energy for one in comparison.ranking] == pytest.approx([exact] * 2, abs=2)
    assert comparison.converted == ("density",)


def test_like_measures_are_left_alone(peaks):
    densities = [variant(peaks, {3: 5.0}, noise) for noise in ("gaussian", "correlated")]
    counts = bj.Spectrum(peaks.spectrum.x, peaks.spectrum.absorbed)
    loud = replace(peaks.best, curves=peaks.best.curves._replace(noise=np.full(301, 10.0)))
    whole = replace(peaks, fits={3: loud}, spectrum=counts)
    unit_steps = [variant(whole, {3: 5.0}, noise) for noise in ("gaussian", "poisson")]
    for results in (densities, unit_steps):
        assert [one.free_energy for one in bj.compare(results).ranking] == [5, 5]


def test_what_cannot_be_compared_is_refused(peaks, dips):
    spectrum, energies = peaks.spectrum, {3: 0.0}
    clipped = replace(peaks, spectrum=replace(spectrum, censored=spectrum.y > 0.25))
    sparse = replace(peaks, spectrum=bj.Spectrum(spectrum.x, spectrum.y > 0.25))
    fractions = bj.Spectrum(spectrum.x, spectrum.y)
    for results, cause in [
        ([peaks], "two or more"),
        (peaks, "two or more"),
        ([peaks, "fit.nc"], "two or more"),
        ([peaks, dips], "not fits of the same data"),
        ([peaks, replace(peaks, spectrum=spectrum.window(0.6, 1))], "not fits of the same data"),
        ([peaks, clipped], "not fits of the same data"),
        ([clipped, variant(clipped, energies, "gaussian")], "censored"),
        ([peaks, variant(peaks, energies, "Student")], "of your own"),
        ([peaks, variant(peaks, energies, "gaussian", spectrum=fractions)], "without the incident"),
        ([variant(sparse, energies, noise) for noise in ("poisson", "gaussian")], "under 0.5"),
    ]:
        with pytest.raises(bj.InputError, match=cause):
            bj.compare(results)


def test_a_far_losers_unknown_error_is_not_the_models(peaks):
    loser = replace(
        peaks.fits[0], free_energy=peaks.best.free_energy + 30, free_energy_error=np.inf
    )
    short = replace(peaks, fits=peaks.fits | {0: loser})
    errors = [one.free_energy_error for one in bj.compare([peaks, short]).ranking]
    assert errors[0] == pytest.approx(errors[1])


def test_fits_that_left_out_different_points_are_refused(peaks):
    with pytest.raises(bj.InputError, match="different outliers"):
        bj.compare([peaks, replace(peaks, outliers=({"x": 0.6, "y": 9.0},))])
