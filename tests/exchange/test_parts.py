"""The estimators and bookkeeping of a run, each against an independent answer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import diagnostics as oracle
from scipy import signal, stats

from binojax.backend.linear_algebra import epsilon
from binojax.exchange import trips
from binojax.exchange.bridge import bridge
from binojax.exchange.diagnostics import effective_size, normal_scores, split_rhat
from binojax.exchange.ladder import Ladder, swap
from binojax.exchange.reference import TRIES, Offers, Reference, leap
from binojax.exchange.tally import SAMPLES, SWEEPS_PER_BLOCK, ColdRecord, empty_tally, record
from binojax.exchange.target import LocalGaussian


@pytest.mark.parametrize(("correlation", "offset"), [(0.3, 0), (0.9, 0), (0.5, 1)])
def test_diagnostics_match_numpyro(correlation, offset):
    noise = np.random.default_rng(0).normal(size=(4, 700))
    chains = signal.lfilter([1], [1, -correlation], noise) + offset * np.arange(4)[:, None]
    padded = jnp.asarray(np.pad(chains.T, ((0, 324), (0, 0)), constant_values=99))
    assert jax.jit(split_rhat)(padded, 700) == pytest.approx(
        oracle.split_gelman_rubin(chains), rel=1e-4
    )
    expected = oracle.effective_sample_size(chains)
    assert jax.jit(effective_size)(padded, 700) == pytest.approx(expected, rel=0.02)


def test_bridge_finds_a_known_ratio_with_an_honest_error():
    rng, scores = np.random.default_rng(0), []
    for _ in range(40):
        first, second = rng.normal(0, 1, (256, 4, 8)), rng.normal(3, 1, (256, 4, 1))
        found, error = jax.jit(bridge)(*(7 + 3 * one - 4.5 for one in (first, second)), 200)
        scores.append((found - 7) / error)
    assert abs(np.mean(scores)) < 4 / np.sqrt(40)
    assert 0.5 < np.std(scores) < 1.2


def test_bridge_refuses_densities_that_do_not_overlap():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 1, (256, 4, 8)), rng.normal(20, 1, (256, 4, 1))
    assert jax.jit(bridge)(*(20 * one - 200 for one in (first, second)), 200)[1] == np.inf


@pytest.mark.parametrize(("wrong_by", "invariant"), [(1, True), (-1, False)])
def test_swaps_keep_every_rung_in_equilibrium(wrong_by, invariant):
    rng, chains = np.random.default_rng(0), 20_000
    ladder = Ladder(jnp.array([0, 0.1, 0.4, 1, 1]), jnp.int32(4))
    # A standard normal prior with energy 5 x^2.
    spread = 1 / np.sqrt(1 + 10 * np.asarray(ladder.beta))[:, None]
    x = jnp.asarray(rng.normal(size=(5, chains)) * spread)
    for parity in (0, 1):
        (x,) = swap(ladder, wrong_by * 5 * x**2, parity, rng.uniform(size=x.shape), (x,))
    drift = np.abs(np.mean((x / spread) ** 2, axis=1) - 1) / np.sqrt(2 / chains)
    assert (drift.max() < 4) == invariant


@pytest.mark.parametrize(("power", "invariant"), [(1, True), (0, False)])
def test_leaps_keep_the_target(power, invariant):
    count, active = 20_000, jnp.array([True, True, False])
    factors = jnp.array([[[2, 0, 0], [1, 1, 0], [0, 0, 1]], np.eye(3)], float)
    reference = Reference.of(LocalGaussian(jnp.array([[1.0, 0, 0], [-1, 1, 0]]), factors))

    @jax.jit
    def run(key):
        def log_weight(points):
            return -jnp.sum(points[:, :2] ** 2, 1) / 2 - power * reference.log_density(
                points, active
            )

        keys = jax.random.split(key, 3)
        here, offered = (
            jax.random.normal(keys[0], (count, 3)),
            reference.draw(keys[1], count * TRIES, active),
        )
        weights = log_weight(offered).reshape(count, TRIES)
        offers = Offers(offered.reshape(count, TRIES, 3), weights, weights)
        gumbel = jax.random.gumbel(keys[2], (count, TRIES + 1))
        return jax.vmap(leap)(here, jnp.zeros(count), log_weight(here), offers, gumbel)[0]

    landed = np.asarray(run(jax.random.key(0)))
    assert (min(stats.kstest(one, "norm").pvalue for one in landed.T[:2]) > 1e-4) == invariant


def test_round_trips_are_counted_leg_by_leg():
    ladder = Ladder(jnp.linspace(0, 1, 32), jnp.int32(32))
    ends, step = trips.end_masks(ladder), jax.jit(trips.mark)

    def journey(rungs):
        own, total = np.zeros(2, np.uint32), 0
        for rung in rungs:
            marks = np.zeros((32, 1, 2), np.uint32)
            marks[rung, 0] = own
            marks, crossed = step(marks, ends)
            own, total = np.asarray(marks)[rung, 0], total + trips.count(crossed)
        return tuple(map(int, trips.round_trips(total, ladder)))

    there_and_back = [*range(32), *range(31, -1, -1)]
    assert journey(3 * there_and_back) == (3, 3)
    assert journey(3 * [min(rung, 29) for rung in there_and_back]) == (0, 0)


def test_a_full_tally_thins_and_keeps_its_sums():
    ladder, blocks = Ladder(jnp.array([0.0, 1.0]), jnp.int32(2)), 150
    tally, add = empty_tally(2, 1, 1, jnp.zeros(())), jax.jit(record)
    for block in range(blocks):
        sweep = np.arange(SWEEPS_PER_BLOCK)[:, None] + 1.0 + block * SWEEPS_PER_BLOCK
        cold = ColdRecord(sweep[..., None], sweep, np.zeros((SWEEPS_PER_BLOCK, 1, TRIES)))
        tally = add(
            tally, ladder, np.inf, cold, np.zeros((SWEEPS_PER_BLOCK, 2, 1)), tally.crossings
        )
    assert len(tally.cold.position) == SAMPLES
    np.testing.assert_array_equal(tally.cold.position[: tally.kept, 0, 0], np.arange(4, 2401, 4))
    assert np.exp(tally.log_weights[:, 0, 0]).sum() == pytest.approx(2400, rel=1e-5)


@pytest.mark.parametrize(("wide", "dtype"), [(False, np.float32), (True, np.float64)])
def test_rounding_allowances_follow_the_precision(wide, dtype):
    with jax.enable_x64(wide):
        assert epsilon() == np.finfo(dtype).eps


def test_normal_scores_match_scipy():
    series = np.random.default_rng(0).exponential(size=(64, 4)).astype(np.float32)
    expected = stats.norm.ppf((stats.rankdata(series[:50]) - 0.5) / 200).reshape(50, 4)
    np.testing.assert_allclose(normal_scores(series, 50)[:50], expected, atol=1e-4)
