"""Jobs on the workers of a dask.distributed scheduler. Workers need no shared file system."""

import functools
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from typing import Any

import jax

from binojax.backend.cache import enable_cache
from binojax.backend.executor import Item
from binojax.errors import InputError
from binojax.study.executors import SharedExecutor, executor_for
from binojax.study.pool import Finished, Task, in_window

_CONNECT_SECONDS = 10
_starting = threading.Lock()


@functools.cache
def _workers_executor() -> SharedExecutor:
    """One for all of a worker's threads, so that on an accelerator their jobs form batches."""
    enable_cache()
    return executor_for()


def _on_worker(task: Task[Item], item: Item, x64: bool) -> Any:
    with _starting:
        executor = _workers_executor()
    with jax.enable_x64(x64):
        return executor.run(task, item)


def on_cluster(task: Task[Item], items: Iterable[Item], scheduler: str) -> Finished[Item]:
    """The scheduler gives a lost worker's jobs to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a scheduler needs dask: pip install 'binojax[cluster]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers at {scheduler}: {error}") from None

    def submit(item: Item) -> Any:
        # Bound in a partial, because dask would search plain arguments for tasks of its own.
        job = functools.partial(_on_worker, task, item, jax.enable_x64.value)
        return client.submit(job, pure=False)

    def width() -> int:
        """Asked anew each time, since workers come and go."""
        return 2 * max(sum(client.nthreads().values()), 8)

    with client:
        try:
            yield from in_window(submit, items, width)
        except (KilledWorker, CancelledError) as error:
            raise OSError(
                f"the cluster at {scheduler} lost a job ({error}); see its logs, then run the same"
                " command again: finished jobs are kept"
            ) from None
