"""The driver, on small programs whose results are known."""

import asyncio
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from binojax.backend import table
from binojax.backend.packing import pack, unpack
from binojax.backend.threads import call, side_by_side
from binojax.errors import InputError
from binojax.exchange.driver import alone, drive, jobs_at_once


@pytest.fixture(params=["cpu", "accelerator"])
def layout(request, monkeypatch):
    monkeypatch.setenv("BINOJAX_LAYOUT", request.param)
    return request.param


def walk(state, size):
    key, step = jax.random.split(state[0])
    return key, state[1] + size * jax.random.normal(step, (3,))


def position(state):
    return state[1]


def beginning(number):
    return jax.random.key(number), np.zeros(3)


async def wander(number, driver):
    state = driver.keep(await driver.work(beginning, number))
    for _ in range(number % 5):
        state = await driver.hold(4, walk, state, np.float32(number))
    return await driver.ask(4, position, state)


def test_each_job_gets_its_own_result_whatever_it_runs_with(layout):
    found = dict(drive(wander, range(20)))
    for number in range(20):
        state = beginning(number)
        for _ in range(number % 5):
            state = walk(state, number)
        np.testing.assert_allclose(found[number], state[1], rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(dict(drive(wander, [7]))[7], found[7])


def test_waiting_rows_share_a_launch_and_make_room(monkeypatch):
    monkeypatch.setenv("BINOJAX_LAYOUT", "accelerator")
    sizes, launch = [], table.Launcher.__call__
    monkeypatch.setattr(
        table.Launcher, "__call__", lambda own, rows: sizes.append(len(rows)) or launch(own, rows)
    )

    async def job(driver):
        return await asyncio.gather(*(driver.ask(4, jnp.square, np.float32(k)) for k in range(10)))

    assert alone(job) == [k * k for k in range(10)]
    assert sorted(sizes) == [2, 4, 4]


def test_items_are_taken_as_room_frees_up(layout):
    taken = []
    stream = drive(wander, (taken.append(number) or number for number in range(10**6)))
    next(stream)
    stream.close()
    assert len(taken) == jobs_at_once()


def test_a_programs_error_reaches_the_caller(layout):
    with pytest.raises(TypeError, match="dot_general"):
        alone(lambda driver: driver.ask(2, jnp.dot, np.ones(2), np.ones(3)))


def test_the_callers_precision_reaches_every_thread(layout):
    async def job(driver):
        sides = await driver.work(side_by_side, lambda one: call(jnp.sqrt, one), [2.0] * 8)
        return [*sides, await driver.ask(2, jnp.sqrt, np.float64(2))]

    with jax.enable_x64():
        assert list(map(float, alone(job))) == [np.sqrt(2)] * 9


def test_ctrl_c_stops_host_work_and_keeps_what_the_job_has(layout):
    def interrupt():
        assert threading.current_thread() is threading.main_thread() or not main
        raise KeyboardInterrupt

    def forever(driver):
        driver.tell(interrupt)
        while True:
            call(jnp.negative, 1.0)

    async def job(driver):
        try:
            await driver.work(forever, driver)
        except asyncio.CancelledError:
            return await driver.ask(2, jnp.square, np.float32(3))

    main = threading.current_thread() is threading.main_thread()
    with pytest.raises(KeyboardInterrupt) as caught:
        alone(job)
    assert caught.value.result == 9


def test_it_runs_inside_a_notebooks_event_loop():
    async def cell():
        return alone(lambda driver: driver.ask(1, jnp.square, np.float32(3)))

    assert asyncio.run(cell()) == 9


def test_an_unknown_layout_is_named(monkeypatch):
    monkeypatch.setenv("BINOJAX_LAYOUT", "gpu")
    with pytest.raises(InputError, match="BINOJAX_LAYOUT must be cpu or accelerator, not 'gpu'"):
        alone(lambda driver: driver.work(int))


@pytest.mark.parametrize("float64", [False, True])
def test_packing_keeps_every_bit(float64):
    rng = np.random.default_rng(0)
    with jax.enable_x64(float64):
        numbers = rng.normal(size=(2, 3)), [np.nan, -np.inf], -7, [True, False], np.zeros((0, 2))
        tree = {"numbers": list(map(jnp.asarray, numbers)), "key": jax.random.key(5), "none": None}
        words, form = pack(tree)
        again = jax.jit(lambda words: pack(unpack(words, form), jnp).words)(words)
        back = unpack(np.asarray(again), form)
        assert back["key"] == tree["key"]
        for one, other in zip(back["numbers"], tree["numbers"], strict=True):
            np.testing.assert_array_equal(one, other, strict=True)


def test_an_error_in_one_job_loses_none_that_has_finished():
    async def job(number, driver):
        await asyncio.sleep(0.05 * number)
        return 1 / (number - 1)

    found = {}
    with pytest.raises(ZeroDivisionError):
        for number, value in drive(job, range(min(4, jobs_at_once()))):
            found[number] = value
            time.sleep(0.5)  # as writing a report would
    assert found == {k: 1 / (k - 1) for k in range(min(4, jobs_at_once())) if k != 1}


def test_jobs_wait_for_room_on_the_device():
    async def peak():
        held, rows = [0], table.Table(None, memory=10)

        async def job(size):
            async with rows.room(size):
                held.append(held[-1] + size)
                await asyncio.sleep(0)
                held.append(held[-1] - size)

        await asyncio.gather(*map(job, [4, 4, 4, 12, 4]))
        return set(held)

    assert asyncio.run(peak()) == {0, 4, 8, 12}
