"""The one driver. A job is a coroutine that awaits host work and programs; many share one thread.

In the CPU's layout each call takes a core. In an accelerator's, the calls on runs become rows of a
`Table`, whose state stays on the device.
"""

import asyncio
import collections
import dataclasses
import functools
import itertools
import queue
import sys
import threading
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from typing import Any

import jax

from binojax.backend.compilation import bound
from binojax.backend.layout import Layout, device_of, host_beside, layout_for
from binojax.backend.packing import Packed, pack, unpack
from binojax.backend.table import Kind, Table
from binojax.backend.threads import Errand, call, callers_settings, usable_cores

type Task[Item] = Callable[[Item, Driver], Awaitable[Any]]
type Finished[Item] = Generator[tuple[Item, Any]]


@dataclasses.dataclass(frozen=True)
class Driver:
    """One job's view. Runs advance on `device`, and the job's other programs run on `aside`."""

    layout: Layout
    device: Any
    aside: Any
    x64: bool
    pool: ThreadPoolExecutor
    table: Table | None
    inbox: queue.SimpleQueue[Any]
    settings: tuple[Any, ...] = dataclasses.field(default_factory=callers_settings)
    interrupted: threading.Event = dataclasses.field(default_factory=threading.Event)
    expected: set[Any] = dataclasses.field(default_factory=set)

    def tell(self, callback: Callable[..., None], *arguments: Any) -> None:
        """Have the thread that started the jobs call this."""
        self.inbox.put(functools.partial(callback, *arguments))

    async def work(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Host code. If the job is cancelled, it stops at its next program."""
        errand = self._errand()
        try:
            return await asyncio.wrap_future(self.pool.submit(errand.run, function, *arguments))
        finally:
            errand.abandoned.set()

    async def despite_interruption(self, work: Awaitable[Any]) -> Any:
        """Only a second Ctrl-C stops this."""
        task = asyncio.ensure_future(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            if self.interrupted.is_set():
                return await task
            task.cancel()
            raise

    def room(self, size: int) -> AbstractAsyncContextManager[None]:
        """For a job that will keep about `size` bytes."""
        return self.table.room(size) if self.table else nullcontext()

    def keep(self, tree: Any) -> Any:
        """`tree` as the programs on runs take it. `fetch` brings it back."""
        if not self.table:
            return tree
        with jax.enable_x64(self.x64):
            words, form = pack(tree)
        return Packed(jax.device_put(words, self.device), form)

    def fetch(self, kept: Any) -> Any:
        return unpack(jax.device_get(kept.words), kept.form) if self.table else kept

    async def hold(self, rows: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a program on kept or plain arguments, up to `rows` at once, and keep its result."""
        if self.table:
            return await self.table.call(*self._row(rows, function, arguments, True))
        return await self.work(call, function, *arguments)

    async def ask(self, rows: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """The same, for a small result that the host needs."""
        if self.table:
            return await self.table.call(*self._row(rows, function, arguments, False))
        return jax.device_get(await self.work(call, function, *arguments))

    def expect(self, rows: int, function: Callable[..., Any], *arguments: Any) -> None:
        """Begin to compile what `ask` will want later."""
        if self.table:
            self.table.prepare(self._row(rows, function, arguments, False)[0])
        else:
            self.expect_aside(function, *arguments)

    def expect_aside(self, function: Callable[..., Any], *arguments: Any) -> None:
        """The same for host work. It takes no place in the pool, where all may be waiting."""
        key = function, jax.tree.structure(arguments), self.x64
        if key not in self.expected and usable_cores() > 1:
            self.expected.add(key)
            arguments = _compile, function, arguments
            threading.Thread(target=self._errand().run, args=arguments).start()

    def _errand(self) -> Errand:
        own = (jax.enable_x64, self.x64), (jax.default_device, self.aside)
        return Errand(self.pool, self.settings + own, threading.Event())

    def _row(self, rows: int, function: Any, arguments: tuple, stays: bool) -> tuple[Kind, list]:
        held = tuple(isinstance(one, Packed) for one in arguments)
        with jax.enable_x64(self.x64):
            words, forms = zip(
                *(one if isinstance(one, Packed) else pack(one) for one in arguments), strict=True
            )
        return Kind(function, forms, held, rows, stays, self.x64), list(words)


def _compile(function: Callable[..., Any], arguments: tuple) -> None:
    with suppress(Exception):  # the call itself will raise it
        program, arguments = bound(function, arguments)
        program.lower(*arguments).compile()


def _devices(device: Any) -> list[Any]:
    """All of its kind, unless one has been chosen."""
    is_chosen = isinstance(jax.default_device.value, jax.Device)
    return [device] if is_chosen else jax.local_devices(backend=device.platform)


def jobs_at_once() -> int:
    """Enough that the hardware has work while some jobs are on the host or being stored."""
    layout = layout_for(device := device_of(), many=True)
    return 2 * usable_cores() if layout.is_cpu else 3 * layout.rows * len(_devices(device))


def in_window[Item](
    submit: Callable[[Item], Any],
    items: Iterable[Item],
    width: Callable[[], int],
    inbox: queue.SimpleQueue[Any],
    interrupt: Callable[[], bool] = lambda: False,
) -> Finished[Item]:
    """Keep `width()` futures in flight, so that memory does not grow with the number of items.

    An error or Ctrl-C loses none that has finished. If `interrupt()` says so, the others wind up.
    """
    items, flying = iter(items), dict[Any, Item]()
    try:
        while True:
            for item in itertools.islice(items, max(width() - len(flying), 0)):
                flying[future := submit(item)] = item
                future.add_done_callback(inbox.put)
            if not flying:
                return
            if callable(news := inbox.get()):
                news()
            else:
                yield flying.pop(news), news.result()
    except (Exception, KeyboardInterrupt) as error:
        waits = isinstance(error, KeyboardInterrupt) and interrupt()
        for future, item in flying.items():
            with suppress(Exception):
                if waits or future.done():
                    yield item, future.result()
        raise


@contextmanager
def _threads() -> Iterator[tuple[asyncio.AbstractEventLoop, ThreadPoolExecutor]]:
    """The loop has its own: the caller's may have one already, and must stay open to Ctrl-C."""
    began, ended = Future[asyncio.AbstractEventLoop](), Future[None]()

    async def serve() -> None:
        began.set_result(asyncio.get_running_loop())
        await asyncio.wrap_future(ended)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    pool, caller = ThreadPoolExecutor(usable_cores()), threading.current_thread()
    thread.start()
    try:
        yield began.result(), pool
    finally:
        ended.set_result(None)
        # A generator that was never closed may end on any thread, or with the interpreter.
        if threading.current_thread() is caller and not sys.is_finalizing():
            thread.join()
            pool.shutdown()


def drive[Item](
    task: Task[Item], items: Iterable[Item], many: bool = True, device: Any = None
) -> Finished[Item]:
    """Each item with `await task(item, driver)`, as they finish. Closing this stops the work.

    Unless there are `many`, they take turns, and Ctrl-C first yields what the present one has.
    """
    device, width = device or device_of(), jobs_at_once() if many else 1
    layout, places = layout_for(device, many), dict[Any, int]()

    def view(device: Any) -> Driver:
        if layout.is_cpu:
            return first
        # Searches and summaries are long chains of small steps, which leave a device idle.
        table, aside = Table(device, layout.memory), host_beside(device)
        return dataclasses.replace(first, device=device, aside=aside, table=table)

    async def job(item: Item) -> Any:
        load = collections.Counter(places.values())
        places[this := asyncio.current_task()] = min(range(len(views)), key=load.__getitem__)
        try:
            return await task(item, views[places[this]])
        finally:
            del places[this]

    def submit(item: Item) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(job(item), loop)

    def interrupt() -> bool:
        if not many:
            first.interrupted.set()
            loop.call_soon_threadsafe(lambda: [one.cancel() for one in places])
        return not many

    with _threads() as (loop, pool):
        first = Driver(
            layout, device, device, jax.enable_x64.value, pool, None, queue.SimpleQueue()
        )
        views = list(map(view, _devices(device) if many and not layout.is_cpu else [device]))
        try:
            yield from in_window(submit, items, lambda: width, first.inbox, interrupt)
        finally:
            first.interrupted.clear()


def alone(job: Callable[[Driver], Awaitable[Any]], many: bool = False, device: Any = None) -> Any:
    """One job's result. After Ctrl-C, the exception has as `result` what was known, or None."""
    result = None
    try:
        for _, result in drive(lambda _, driver: job(driver), [None], many, device):  # noqa: B007
            pass
    except KeyboardInterrupt as interruption:
        interruption.result = result  # type: ignore[attr-defined]
        raise
    return result
