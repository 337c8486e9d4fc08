"""Executors that many fits share. Each fit is plain code on a thread of its own."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from binojax.backend.compilation import on_cpu
from binojax.backend.executor import Executor, Item, usable_cores
from binojax.study.batched import Batched

_JOBS_PER_DEVICE, _MOST_JOBS = 256, 1024
_JOBS_PER_CPU_DEVICE = 4
_CPU_DEVICE_BYTES = 2**30
# Long enough for a thread that has just been started or woken to say that it is running.
_QUIET_SECONDS = 0.005


class SharedExecutor(Executor):
    """Serves `width` jobs at once, and runs each of their programs as it comes."""

    def __init__(self, width: int, threads: int = 1):
        super().__init__(threads)
        self.width, self._closed = width, False

    def run(self, task: Callable[[Item, Executor], Any], item: Item) -> Any:
        return task(item, self)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._closed:
            raise CancelledError
        return super().call(function, *arguments)

    def close(self) -> None:
        """Make unfinished jobs give up at their next call."""
        self._closed = True


class _Call(NamedTuple):
    arguments: tuple[Any, ...]
    turn: int
    result: Future[Any]


class GatheringExecutor(SharedExecutor):
    """Holds calls until every job waits, then runs those of one program as one batch.

    Batches form anew at every call, so a finished spectrum drops out and a new one takes its
    place. `memory` is the bytes that a batch may take on each device.
    """

    def __init__(self, width: int, memory: int | None = None, vectorise: bool | None = None):
        super().__init__(width, threads=64)
        devices = jax.local_devices()
        self._mesh = Mesh(np.array(devices), ("rows",))
        self._memory = memory or min(
            (one.memory_stats() or {}).get("bytes_limit", 2 * _CPU_DEVICE_BYTES) // 2
            for one in devices
        )
        self._vectorise = not on_cpu() if vectorise is None else vectorise
        self.batched: dict[Hashable, Batched] = {}
        self._waiting: dict[Any, list[_Call]] = {}
        self._running = self._turn = 0
        self._changed = threading.Condition()
        self._dispatcher = threading.Thread(target=self._dispatch, daemon=True)
        self._dispatcher.start()

    def _count(self, change: int) -> None:
        with self._changed:
            self._running += change
            self._changed.notify()

    @contextmanager
    def _counted(self, change: int) -> Iterator[None]:
        self._count(change)
        try:
            yield
        finally:
            self._count(-change)

    def run(self, task: Callable[[Item, Executor], Any], item: Item) -> Any:
        with self._counted(+1):
            return task(item, self)

    def map(self, task: Callable[[Item], Any], items: Iterable[Item]) -> list[Any]:
        with self._counted(-1):
            return super().map(self._counted(+1)(task), items)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        types = tuple((one.shape, one.dtype) for one in map(jax.typeof, leaves))
        program = function, jax.enable_x64.value, structure, types
        with self._changed:
            if self._closed:
                raise CancelledError
            call = _Call(arguments, self._turn, Future())
            self._waiting.setdefault(program, []).append(call)
            self._count(-1)
        return call.result.result()

    def close(self) -> None:
        with self._changed:
            super().close()
            self._changed.notify()
        self._dispatcher.join()
        while self._waiting:
            for call in self._waiting.popitem()[1]:
                call.result.cancel()

    def _next_program(self) -> Any:
        """The one with the most waiting, by number and age, so that a rare one is not starved."""
        with self._changed:
            while not self._closed:
                if self._running > 0 or not self._waiting:
                    self._changed.wait()
                elif not self._changed.wait(_QUIET_SECONDS) and self._running <= 0:
                    self._turn += 1
                    return max(
                        self._waiting,
                        key=lambda one: sum(self._turn - call.turn for call in self._waiting[one]),
                    )
        return None

    def _dispatch(self) -> None:
        while program := self._next_program():
            calls = list(self._waiting[program])
            try:
                outcomes = self._run_batch(program, [call.arguments for call in calls])
                settle: Any = Future.set_result
            except Exception as error:  # raised again in each job that asked
                outcomes, settle = [error] * len(calls), Future.set_exception
            with self._changed:
                del self._waiting[program][: len(outcomes)]
                if not self._waiting[program]:
                    del self._waiting[program]
                self._running += len(outcomes)
            for call, outcome in zip(calls, outcomes, strict=False):
                settle(call.result, outcome)

    def _run_batch(self, program: Any, calls: list[tuple[Any, ...]]) -> list[Any]:
        function, x64, *_ = program
        with jax.enable_x64(x64):
            if program not in self.batched:
                self.batched[program] = Batched(
                    function, calls[0], self._mesh, self._memory, self._vectorise
                )
            return self.batched[program](calls)


def executor_for(jobs: int | None = None) -> SharedExecutor:
    """The fastest for this machine, given how many `jobs` there are."""
    devices, cores = jax.local_device_count(), usable_cores()
    if not on_cpu():
        return GatheringExecutor(min(_JOBS_PER_DEVICE * devices, _MOST_JOBS))
    if devices > 1:
        return GatheringExecutor(_JOBS_PER_CPU_DEVICE * devices)
    # A core gains nothing from a wide batch. Cores that no job needs help within the fits.
    return SharedExecutor(cores, threads=-(-cores // (jobs or cores)))
