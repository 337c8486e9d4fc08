"""Fits of the paper's two cases against answers computed without this package."""

import dataclasses
import re

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import optimize, stats

import binojax as bj

pytestmark = pytest.mark.slow

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


@pytest.mark.parametrize("photons", [10, 100, 1000, 10000])
@pytest.mark.parametrize("case", ["observable", "saturated"])
def test_free_energies_and_posteriors(reference, case, photons):
    spectrum, model, answer = reference(f"{case}_{photons}")
    result = bj.fit(spectrum, model, range(1, 6))
    assert result.converged
    assert result.best_peaks == answer["best_peaks"]
    for peaks, fit in result.fits.items():
        expected, error = answer["free_energy"][str(peaks)]
        assert abs(fit.free_energy - expected) < 4 * np.hypot(error, fit.free_energy_error)
        assert result.probability[peaks] * fit.free_energy_error < 0.2 * max(
            result.probability[peaks], 0.15
        )
    ladder = result.best.diagnostics
    assert ladder["effective_size"] >= 400
    assert (
        abs(ladder["stepping_stone"] - result.best.free_energy) < 5 * ladder["stepping_stone_error"]
    )
    for found, expected in zip(result.peaks, answer.get("peaks", []), strict=False):
        for name, key, unit in (
            ("center",) * 2 + (1,),
            ("height",) * 2 + (1,),
            ("fwhm", "sigma", FWHM_PER_SIGMA),
        ):
            mean, sd = np.array(expected[key]) * unit
            assert abs(found[name].mean - mean) < 4 * sd / np.sqrt(400)
            assert abs(found[name].sd - sd) < 4 * sd / np.sqrt(2 * 400)


def test_the_hard_case_alone(reference):
    spectrum, model, answer = reference("saturated_1000")
    result = bj.fit(spectrum, model, 4)
    expected, error = answer["free_energy"]["4"]
    assert result.converged
    assert abs(result.free_energy[4] - expected) < 4 * np.hypot(error, result.free_energy_error[4])


def test_map_is_the_maximum_in_the_stated_coordinates(reference):
    spectrum, model, _ = reference("observable_10")
    fit = bj.fit(spectrum, model, 1).best

    def cost(values):
        height, center, precision, level = values
        curve = level + height * np.exp(-precision * (spectrum.x - center) ** 2 / 2)
        return -(
            stats.binom.logpmf(spectrum.absorbed, spectrum.incident, curve).sum()
            + stats.beta.logpdf(height, 2, 5)
            + stats.gamma.logpdf(precision, 10, scale=160)
            + stats.norm.logpdf(level, 0.1, 0.01)
        )

    precision = (FWHM_PER_SIGMA / fit.map["fwhm"][0]) ** 2
    found = [fit.map["height"][0], fit.map["center"][0], precision, fit.map["constant.level"]]
    assert cost(found) - optimize.minimize(cost, found, method="Nelder-Mead").fun < 2e-3


def test_a_seed_fixes_the_result_and_a_new_spectrum_compiles_nothing(reference):
    spectrum, model, _ = reference("observable_10")
    first = bj.fit(spectrum, model, [1, 2], seed=5)
    compiled = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        again = bj.fit(dataclasses.replace(spectrum, name="another"), model, [1, 2], seed=5)
        other = bj.fit(spectrum, model, [1, 2], seed=6)
        shorter = reference("observable_100")[0].window(0.52, 1)
        bj.fit(shorter, model.replace(background=bj.Constant(level=dist.Normal(0.11, 0.02))), 3)
        assert compiled == []
        jax.jit(lambda value: value + 0.123)(1.0)
        assert compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert again.free_energy == first.free_energy != other.free_energy
    np.testing.assert_array_equal(again.best.samples["center"], first.best.samples["center"])


def test_a_spent_budget_is_marked_and_its_advice_works(reference):
    spectrum, model, _ = reference("observable_100")
    result = bj.fit(spectrum, model, 1, tolerance=3e-3, max_sweeps=300)
    assert not result.converged
    assert any("error of F" in fault for fault in result.faults)
    assert result.best.diagnostics["total_sweeps"] <= 300
    advised = int(re.search(r"--max-sweeps (\d+)", str(result.summary()))[1])
    assert bj.fit(spectrum, model, 1, tolerance=3e-3, max_sweeps=advised).converged


def test_a_trailing_k_is_not_held_to_the_tolerance(reference):
    spectrum, model, answer = reference("observable_1000")
    result = bj.fit(spectrum, model, [2, 3], tolerance=0.01)
    assert result.converged and result.free_energy_error[3] < 0.01
    assert answer["free_energy"]["2"][0] > answer["free_energy"]["3"][0] + 8
    assert result.fits[2].diagnostics["total_sweeps"] <= 224


def test_float32_agrees_with_float64_at_1e8_photons_near_7112():
    model = bj.Model(
        bj.Gaussian(
            height=dist.Gamma(5.0, 25.0),
            center=dist.Uniform(7097.1, 7127.1),
            precision=dist.Gamma(10.0, 10.0),
        ),
        bj.Constant(level=dist.Normal(0.2, 0.05)),
        "binomial",
    )
    truth = {"center": [7111.3, 7113.9], "height": [0.2, 0.1], "sigma": [0.9, 1.1]}
    spectrum = bj.simulate(model, 7097.1 + 0.1 * np.arange(301), truth=truth, incident=10**8)
    single, double = (bj.fit(spectrum, model, 2, precision=one) for one in ("float32", "float64"))
    assert single.converged and double.converged
    error = np.hypot(single.free_energy_error[2], double.free_energy_error[2])
    assert abs(single.free_energy[2] - double.free_energy[2]) < 4 * error
    for narrow, wide, center in zip(single.peaks, double.peaks, truth["center"], strict=True):
        assert abs(narrow["center"].mean - center) < 4 * wide["center"].sd < 5e-3
        for name in ("center", "height", "fwhm"):
            assert abs(narrow[name].mean - wide[name].mean) < 4 * wide[name].sd * np.sqrt(2 / 400)
            assert abs(narrow[name].sd / wide[name].sd - 1) < 4 / np.sqrt(400)


def test_an_allowed_region_that_prior_draws_never_hit(reference):
    """Only level < 1 is allowed, which this prior gives a chance of 3e-7."""
    spectrum, model, _ = reference("saturated_10")
    model = model.replace(background=bj.Constant(level=dist.Normal(1.5, 0.1)))
    fit = bj.fit(spectrum, model, 0).best
    level = np.linspace(0.4, 0.8, 2001)
    log_joint = stats.binom.logpmf(spectrum.absorbed, spectrum.incident, level[:, None]).sum(1)
    log_joint += stats.norm.logpdf(level, 1.5, 0.1)
    exact = -log_joint.max() - np.log(np.trapezoid(np.exp(log_joint - log_joint.max()), level))
    assert abs(fit.free_energy - exact) < 4 * fit.free_energy_error
    assert (
        abs(fit.diagnostics["stepping_stone"] - exact) < 4 * fit.diagnostics["stepping_stone_error"]
    )


def test_a_prior_under_which_the_data_are_impossible(reference):
    spectrum, model, _ = reference("saturated_10")
    model = model.replace(background=bj.Constant(level=dist.Uniform(1.2, 1.5)))
    with pytest.raises(bj.InputError, match="impossible under this prior"):
        bj.fit(spectrum, model, [0, 1])


@pytest.mark.parametrize(
    ("points", "settings", "cause"),
    [
        (5, {}, "too few points"),
        (20, {"peaks": 10}, "too few points"),
        (300, {"peaks": 41}, "limit of 40"),
        (300, {"peaks": range(10**12)}, "limit of 40"),
        (300, {"peaks": 2.5}, "whole numbers"),
        (300, {"peaks": []}, "whole numbers"),
        (300, {"tolerance": float("nan")}, "tolerance"),
        (300, {"seed": -1}, "seed"),
        (200_001, {}, "limit of 200,000"),
    ],
)
def test_refusals(points, settings, cause):
    with pytest.raises(bj.InputError, match=cause):
        bj.fit(bj.Spectrum(np.arange(points), np.sin(np.arange(points))), **settings)


def test_fractional_absorbed_counts_are_refused():
    spectrum = bj.Spectrum(np.arange(20), incident=10, absorbed=np.full(20, 2.5))
    with pytest.raises(bj.InputError, match="fractional"):
        bj.fit(spectrum)
