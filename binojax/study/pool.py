"""Run a stream of jobs on this machine or on a cluster, and hand back each as it finishes."""

import itertools
import queue
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from binojax.backend.executor import Executor, Item, in_callers_settings
from binojax.study.executors import SharedExecutor, executor_for

Task = Callable[[Item, Executor], Any]
Finished = Generator[tuple[Item, Any], None, None]


def in_window(
    submit: Callable[[Item], Any], items: Iterable[Item], width: Callable[[], int]
) -> Finished[Item]:
    """Keep `width()` futures in flight, so that memory does not grow with the number of items."""
    items = iter(items)
    flying: dict[Any, Item] = {}
    landed: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while True:
        for item in itertools.islice(items, max(width() - len(flying), 0)):
            future = submit(item)
            flying[future] = item
            future.add_done_callback(landed.put)
        if not flying:
            return
        future = landed.get()
        yield flying.pop(future), future.result()


def on_this_machine(
    task: Task[Item], items: Iterable[Item], executor: SharedExecutor
) -> Finished[Item]:
    @in_callers_settings
    def run(item: Item) -> Any:
        return executor.run(task, item)

    pool = ThreadPoolExecutor(executor.width)
    try:
        # Twice the width, so that no core waits while a result is being stored.
        yield from in_window(lambda item: pool.submit(run, item), items, lambda: 2 * executor.width)
    finally:
        executor.close()
        pool.shutdown(cancel_futures=True)


def as_finished(
    task: Task[Item], items: Iterable[Item], count: int, scheduler: str | None = None
) -> Finished[Item]:
    """Each of about `count` items with `task(item, executor)`. Closing this stops the work."""
    if scheduler is None:
        return on_this_machine(task, items, executor_for(count))
    from binojax.study.cluster import on_cluster

    return on_cluster(task, items, scheduler)
