"""Jobs here, or in batches on the workers of a dask scheduler, which need no shared files."""

import functools
import itertools
import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import jax

from binojax.backend.cache import enable_cache
from binojax.backend.layout import device_of, layout_for
from binojax.errors import InputError
from binojax.exchange.driver import Finished, Task, drive, in_window, jobs_at_once

_CONNECT_SECONDS = 10
_enable_cache_once = functools.cache(enable_cache)


def as_finished[Item](
    task: Task[Item], items: Iterable[Item], scheduler: str | None, many: bool = True
) -> Finished[Item]:
    """See `drive`."""
    return drive(task, items, many) if scheduler is None else _on_cluster(task, items, scheduler)


def _batch_size() -> int:
    return 1 if layout_for(device_of(), many=True).is_cpu else jobs_at_once()


def _on_worker[Item](task: Task[Item], batch: list[Item], x64: bool) -> dict[int, Any]:
    _enable_cache_once()
    with jax.enable_x64(x64):
        return dict(drive(lambda index, driver: task(batch[index], driver), range(len(batch))))


def _on_cluster[Item](task: Task[Item], items: Iterable[Item], scheduler: str) -> Finished[Item]:
    """The scheduler gives a lost worker's batches to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a scheduler needs dask: pip install 'binojax[cluster]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers at {scheduler}: {error}") from None

    def submit(batch: list[Item]) -> Any:
        # Bound in a partial, because dask would search plain arguments for tasks of its own.
        job = functools.partial(_on_worker, task, batch, jax.enable_x64.value)
        return client.submit(job, pure=False)

    def width() -> int:
        """Asked anew each time, since workers come and go."""
        return 2 * max(sum(client.nthreads().values()), 8)

    def batches(most: int) -> Iterator[list[Item]]:
        """They grow with the work so far, so that a short study too reaches every worker."""
        left, sent = iter(items), 0
        while batch := list(itertools.islice(left, min(most, max(8, 2 * sent // width())))):
            sent += len(batch)
            yield batch

    with client:
        try:
            most = client.submit(_batch_size, pure=False).result()
            for batch, outcomes in in_window(submit, batches(most), width, queue.SimpleQueue()):
                yield from ((batch[index], outcome) for index, outcome in outcomes.items())
        except (KilledWorker, CancelledError) as error:
            raise OSError(
                f"the cluster at {scheduler} lost a job ({error}); see its logs, then run the same"
                " command again: finished jobs are kept"
            ) from None
