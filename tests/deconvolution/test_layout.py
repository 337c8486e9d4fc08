"""The accelerator's layout, on whichever device there is."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import binojax as bj
from binojax.backend.layout import Layout
from binojax.deconvolution.problem import Problem, scout, width_of
from binojax.deconvolution.selection.search import Search
from binojax.exchange.estimate import estimate
from binojax.exchange.step import Moves, advance, init
from binojax.model.scales import Scales

pytestmark = pytest.mark.slow

H100 = Layout("accelerator", chains=16, rows=8, memory=15 * 2**30)


def problem_of(spectrum, model):
    scales = Scales.of(spectrum, "clipped")
    return Problem(spectrum, model.replace(absorption="clipped").completed(scales), scales)


def test_a_fit_is_right_and_only_estimates_reach_the_host(reference, monkeypatch):
    monkeypatch.setenv("BINOJAX_LAYOUT", "accelerator")
    rounds, fetch, refine = [], jax.device_get, Search._refine
    fetched = []

    def counted(tree):
        fetched.append(sum(np.size(one) * 4 for one in jax.tree.leaves(tree)))
        return fetch(tree)

    async def guarded(search):
        fetched.clear()
        jax.config.update("jax_transfer_guard_device_to_host", "disallow")
        try:
            return await refine(search)
        finally:
            jax.config.update("jax_transfer_guard_device_to_host", "allow")
            rounds.append(sum(fetched) / len(search.runs))

    monkeypatch.setattr(jax, "device_get", counted)
    monkeypatch.setattr(Search, "_refine", guarded)
    spectrum, model, answer = reference("observable_100")
    result = bj.fit(spectrum, model, [1, 2], tolerance=0.004)
    assert result.converged and result.settings["layout"] == "accelerator"
    for peaks, fit in result.fits.items():
        expected, error = answer["free_energy"][str(peaks)]
        assert abs(fit.free_energy - expected) < 4 * np.hypot(error, fit.free_energy_error)
    assert 0 < max(rounds) < 10_000


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_it_lowers_with_fixed_loops_and_without_float64(reference, platform, monkeypatch):
    problem = problem_of(*reference("saturated_1000")[:2])
    posterior, members = problem.posterior(3), np.float32(problem.widened(problem.unfitted(), 5))
    monkeypatch.setattr(jax, "default_backend", lambda: platform)

    def block(peaks, seed, members):
        own = dataclasses.replace(posterior, peaks=peaks)
        state = init(own, jax.random.wrap_key_data(seed), members, 1e3, width_of(own, H100))
        return advance(own, state, peaks > 1, Moves())

    def whole(peaks, seed, members):
        found = scout(posterior, seed, members, np.int32(-1), np.int32(2))
        return tuple(estimate(posterior, block(peaks, seed, found.members)))

    arguments = np.int32(3), np.zeros(2, np.uint32), members
    assert " while[" not in str(jax.make_jaxpr(block)(*arguments))
    text = jax.export.export(jax.jit(whole), platforms=[platform])(*arguments).mlir_module()
    text = re.sub(r"#loc.*", "", text)
    assert "stablehlo.while" in text
    assert not any(word in text for word in ("callback", "f64", "lapack"))


@pytest.mark.parametrize("points", [300, 3_000, 30_000, 200_000])
def test_wider_problems_take_fewer_replicas_at_once(reference, points):
    """benchmarks/operations.py has the compiler's own account."""
    spectrum = bj.Spectrum(np.linspace(0.5, 1, points), incident=9, absorbed=np.arange(points) % 5)
    posterior = problem_of(spectrum, reference("observable_10")[1]).posterior(10)
    width = width_of(posterior, H100)
    jacobians = jnp.float32(0).nbytes * len(posterior.free) * points * width.tile * width.chains
    assert H100.memory / 100 < 4 * jacobians * width.rows < H100.memory
