"""Gathering calls into batches, on programs small enough to check exactly."""

import itertools
from contextlib import closing

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from binojax.backend.executor import Executor
from binojax.study.batched import Batched
from binojax.study.executors import GatheringExecutor, SharedExecutor
from binojax.study.pool import on_this_machine


def walk(key, position, steps):
    def step(index, position):
        return position + jax.random.normal(jax.random.fold_in(key, index), position.shape)

    return jax.random.split(key)[0], jax.lax.fori_loop(0, steps, step, position)


def wander(number, executor):
    """Jobs differ in their shapes, precision, loop lengths and numbers of calls."""

    def branch(steps):
        key, position = jax.random.key(number), np.zeros(2 + number % 2)
        for _ in range(1 + number % 3):
            key, position = executor.call(walk, key, position, np.int32(steps))
        return np.asarray(position)

    with jax.enable_x64(number % 5 == 0):
        return np.stack(executor.map(branch, [1, number]))


@pytest.fixture
def batches(monkeypatch):
    """How many calls each batch served."""
    sizes, run = [], Batched.__call__

    def counted(self, calls):
        results = run(self, calls)
        sizes.append(len(results))
        return results

    monkeypatch.setattr(Batched, "__call__", counted)
    return sizes


@pytest.mark.parametrize("vectorise", [True, False])
def test_batched_calls_give_what_single_calls_do(vectorise, batches):
    found = dict(on_this_machine(wander, range(20), GatheringExecutor(12, vectorise=vectorise)))
    assert sorted(found) == list(range(20))
    for number, value in found.items():
        expected = wander(number, Executor(1))
        assert value.dtype == expected.dtype
        np.testing.assert_allclose(value, expected, atol=1e-5)
    assert sum(batches) == sum(2 * (1 + number % 3) for number in range(20))
    assert max(batches) > 4


def outer_sum(vector):
    return jnp.sort(jnp.outer(vector, vector), axis=0).sum()


def test_a_batch_shrinks_to_fit_the_memory(batches):
    """The arguments are tiny, so only the compiler knows that a call needs over 40,000 bytes."""

    def task(number, executor):
        return executor.call(outer_sum, np.full(100, number, np.float32))

    executor = GatheringExecutor(16, memory=250_000, vectorise=True)
    found = dict(on_this_machine(task, range(16), executor))
    assert found == {number: (100 * number) ** 2 for number in range(16)}
    assert 1 < max(batches) <= 6


@pytest.mark.parametrize("kind", [SharedExecutor, GatheringExecutor])
def test_an_endless_job_holds_up_no_other_and_stops_when_asked(kind):
    taken = itertools.count()

    def task(number, executor):
        while number == 0:
            executor.call(jnp.negative, np.ones(3))
        return executor.call(jnp.square, np.float32(number))

    with closing(on_this_machine(task, taken, kind(3))) as stream:
        found = dict(itertools.islice(stream, 30))
    assert all(value == number**2 for number, value in found.items())
    assert len(found) == 30
    assert next(taken) <= 36


def test_a_programs_error_reaches_the_caller():
    def task(number, executor):
        return executor.call(jnp.dot, np.ones(2), np.ones(3))

    with pytest.raises(TypeError, match="dot_general"):
        list(on_this_machine(task, range(5), GatheringExecutor(3)))
