"""Where compiled programs run. A fit's logic is plain code that calls an `Executor`."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax

from binojax.backend.compilation import compiled

Item = TypeVar("Item")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_callers_settings(task: Callable[[Item], Any]) -> Callable[[Item], Any]:
    """`task` for another thread, which would not see this one's precision and device."""
    x64, device = jax.enable_x64.value, jax.default_device.value

    def run(item: Item) -> Any:
        with jax.enable_x64(x64), jax.default_device(device):
            return task(item)

    return run


class Executor:
    """Runs each program as it comes, and independent tasks on up to `threads` threads."""

    def __init__(self, threads: int | None = None):
        self.threads = threads or usable_cores()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Compile the pure `function` if need be, run it, and wait for its result."""
        return jax.block_until_ready(compiled(function)(*arguments))

    def map(self, task: Callable[[Item], Any], items: Iterable[Item]) -> list[Any]:
        items = list(items)
        if min(self.threads, len(items)) <= 1:
            return [task(item) for item in items]
        pool = ThreadPoolExecutor(self.threads)
        try:
            return list(pool.map(in_callers_settings(task), items))
        finally:
            pool.shutdown(cancel_futures=True)
