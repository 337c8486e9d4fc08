"""Calls of one program from many fits, gathered as the rows of one launch.

Rows have no fixed place. Every launch takes those that are waiting, so a finished one makes room,
and no row's numbers depend on which others it ran with.
"""

import asyncio
import collections
import functools
import itertools
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from binojax.backend.compilation import make_room_for, options_for
from binojax.backend.packing import Form, Packed, pack, unpack

_LAUNCHES_AT_ONCE = 2  # on a device, so that it does not wait while the host sorts the rows


class Kind(NamedTuple):
    """What the rows of a launch share. Each argument is `held` on a device or comes with the call.
    The results `stay` there, or go to the host."""

    function: Callable[..., Any]
    forms: tuple[Form, ...]
    held: tuple[bool, ...]
    rows: int
    stays: bool
    x64: bool


class Launcher:
    """The compiled program of one kind on one device."""

    def __init__(self, kind: Kind, device: Any):
        self._kind, self._device = kind, device
        make_room_for((kind, device))

        def words(form: Form, held: bool) -> Any:
            size = len(jax.eval_shape(lambda: pack(_blank(form), jnp).words))
            row = jax.ShapeDtypeStruct((size,), np.uint32)
            return [row] * kind.rows if held else row.update(shape=(kind.rows, size))

        def rows(*columns: Any) -> Any:
            # The barriers keep a row's work from being fused into each of its slices.
            tables = lax.optimization_barrier([jnp.asarray(one) for one in columns])
            if kind.rows == 1:
                table = self._row(*(one[0] for one in tables))[None]
            else:
                table = jax.vmap(self._row)(*tables)
            return list(lax.optimization_barrier(table)) if kind.stays else table

        rows.__name__ = f"rows_of_{kind.function.__name__}"
        with jax.enable_x64(kind.x64), jax.default_device(device):
            traced = jax.jit(rows).trace(*map(words, kind.forms, kind.held, strict=False))
            self.program = traced.lower().compile(options_for(device, traced))

    def _row(self, *words: Any) -> Any:
        arguments = map(unpack, words, self._kind.forms, strict=False)
        result, self._form = pack(self._kind.function(*arguments), jnp)
        return result

    def __call__(self, calls: Sequence[Sequence[Any]]) -> list[Any]:
        kind = self._kind
        padded = itertools.islice(itertools.cycle(calls), kind.rows)
        columns = [
            list(one) if held else jax.device_put(np.stack(one), self._device)
            for one, held in zip(zip(*padded, strict=True), kind.held, strict=True)
        ]
        with jax.enable_x64(kind.x64):
            found = self.program(*columns)
        if kind.stays:
            found[0].block_until_ready()
            return [Packed(words, self._form) for words in found[: len(calls)]]
        return [unpack(words, self._form) for words in jax.device_get(found)[: len(calls)]]


def _blank(form: Form) -> Any:
    return [jnp.zeros(shape, dtype or np.uint32) for shape, dtype in form.leaves]


launcher = functools.lru_cache(256)(Launcher)


class _Row(NamedTuple):
    words: list[Any]
    turn: int
    result: asyncio.Future[Any]


class Table:
    """Of one device. It lives on one event loop."""

    def __init__(self, device: Any, memory: int):
        self.device, self._memory = device, memory
        self._launchers: dict[Kind, asyncio.Future[Launcher]] = {}
        self._waiting: dict[Kind, list[_Row]] = collections.defaultdict(list)
        self._running: set[asyncio.Task[None] | None] = set()
        self._turn = self._held = 0
        self._freed = asyncio.Condition()

    @asynccontextmanager
    async def room(self, size: int) -> AsyncIterator[None]:
        """Wait until the device can hold `size` more bytes between launches."""
        async with self._freed:
            await self._freed.wait_for(lambda: not self._held or self._held + size <= self._memory)
            self._held += size
        try:
            yield
        finally:
            self._held -= size
            async with self._freed:
                self._freed.notify_all()

    def prepare(self, kind: Kind) -> asyncio.Future[Launcher]:
        """Compile on another thread, while the programs that are ready go on."""
        if kind not in self._launchers:
            compiling = asyncio.to_thread(launcher, kind, self.device)
            self._launchers[kind] = asyncio.ensure_future(compiling)
        return self._launchers[kind]

    async def call(self, kind: Kind, words: list[Any]) -> Any:
        await asyncio.shield(self.prepare(kind))
        loop = asyncio.get_running_loop()
        self._waiting[kind].append(row := _Row(words, self._turn, loop.create_future()))
        # By then, the rows that woke together with this one are waiting too.
        if len(self._waiting[kind]) % kind.rows in (0, 1):
            loop.call_soon(self._deal)
        return await row.result

    def _deal(self) -> None:
        """The kind with the most waiting goes first, by number and age, so that none starves.
        Only a full launch may queue behind another."""
        while len(self._running) < _LAUNCHES_AT_ONCE:
            ages = {
                kind: sum(self._turn + 1 - row.turn for row in rows[: kind.rows])
                for kind, rows in self._waiting.items()
                if len(rows) >= (kind.rows if self._running else 1)
            }
            if not ages:
                return
            kind, self._turn = max(ages, key=ages.__getitem__), self._turn + 1
            waiting = self._waiting[kind]
            rows, self._waiting[kind] = waiting[: kind.rows], waiting[kind.rows :]
            self._running.add(asyncio.create_task(self._launch(kind, rows)))

    async def _launch(self, kind: Kind, rows: list[_Row]) -> None:
        launch = self._launchers[kind].result()
        try:
            outcomes = await asyncio.to_thread(launch, [row.words for row in rows])
            settle: Any = asyncio.Future.set_result
        except Exception as error:  # raised again in each fit that asked
            outcomes, settle = [error] * len(rows), asyncio.Future.set_exception
        for row, outcome in zip(rows, outcomes, strict=True):
            if not row.result.cancelled():
                settle(row.result, outcome)
        await asyncio.sleep(0)  # for these rows to ask again
        self._running.discard(asyncio.current_task())
        self._deal()
