"""A joint fit against answers that share no code with it, from benchmarks/joint.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from binojax.exchange.stopping import MIN_EFFECTIVE_SIZE
from binojax.series.joint.proposal import PAIRS, propose

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(scope="module")
def benchmark():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        return SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "joint.py")))


@pytest.mark.slow
def test_a_joint_fit_agrees_with_independent_answers(benchmark):
    """Twenty spectra on three grids: a full tile and part of another."""
    spectra, model, shared = benchmark.long_case()
    found = benchmark.joint(spectra, model, shared, peaks=1)
    assert found.faults == ()

    answer, error, moments = benchmark.long_answer(4000)
    assert (
        abs(found.free_energy[1] - answer) < 4 * np.hypot(error, found.free_energy_error[1]) < 0.3
    )
    for name, (mean, sd) in moments.items():
        drawn, allowed = found.samples[name][..., 0], 4 * sd / MIN_EFFECTIVE_SIZE**0.5
        assert np.ptp(drawn, 1).max() < 1e-5
        assert abs(drawn.mean() - mean) < allowed and abs(drawn.std() - sd) < allowed

    # The heights' own prior is seven times as wide as their errors, so least squares comes close.
    for index, spectrum in enumerate(spectra):
        bell = benchmark.bell(spectrum.x, moments["center"][0], moments["fwhm"][0])
        (height, level), covariance = np.polyfit(bell, spectrum.y, 1, cov=True)
        drawn, sd = found.samples["height"][:, index, 0], covariance[0, 0] ** 0.5
        assert abs(drawn.mean() - height) < 0.6 * sd and 0.8 < drawn.std() / sd < 1.25
        assert np.abs(found.curves[index].fit - level - height * bell).max() < sd


@pytest.mark.slow
def test_the_search_counts_the_peaks_and_reports_a_budget_too_small(benchmark):
    spectra, model, shared = benchmark.linear_case()
    found = benchmark.joint(spectra, model, shared, tolerance=0.01, max_sweeps=1)
    assert (found.best_peaks, list(found.free_energy)) == (1, [0, 1, 2])
    assert found.faults[0].startswith("K=1: the error of F is")
    empty = -benchmark.linear_likelihoods(spectra, 0, np.random.default_rng(0), 1)[0]
    assert abs(found.free_energy[0] - empty) < 4 * found.free_energy_error[0] < 0.05


@pytest.mark.parametrize("faint", [np.zeros((0, 6)), [[0, 1, 0, 1, 0, 0], [0, 0, 1, 0, 1, 0]]])
def test_the_draws_for_own_parameters_have_their_stated_density(faint):
    """So they integrate a Gaussian that is wider than they are, in five of six coordinates."""
    faint, rounds, count, sd = np.array(faint, bool), 3, 12_000, 1.3
    uniforms = np.random.default_rng(0).uniform(1e-7, 1 - 1e-7, (count, PAIRS, 7 + len(faint)))
    draws, density = jax.jit(jax.vmap(propose, (0, None, None, 0, None)))(
        uniforms, np.arange(6) < 5, faint, np.arange(count) % rounds, rounds
    )
    logs = -np.sum(np.square(np.asarray(draws) / sd), -1) / 2 - 5 * np.log(sd) - np.asarray(density)
    estimates = np.exp(logs).reshape(count // rounds, -1).mean(1)
    assert abs(estimates.mean() - 1) < 4 * estimates.std() / len(estimates) ** 0.5 < 0.02
