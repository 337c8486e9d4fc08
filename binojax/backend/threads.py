"""Host code on a pool of threads, under the JAX settings of whoever asked for it."""

import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

import jax

from binojax.backend.compilation import bound

_SETTINGS: tuple[Any, ...] = (
    jax.numpy_rank_promotion,
    jax.numpy_dtype_promotion,
    jax.default_matmul_precision,
    jax.threefry_partitionable,
    jax.debug_nans,
    jax.debug_infs,
    jax.log_compiles,
)


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def callers_settings() -> tuple[tuple[Any, Any], ...]:
    """Those that a `with` block may have changed for this thread, beside precision and device."""
    return tuple((setting, setting.value) for setting in _SETTINGS)


class Errand(NamedTuple):
    """JAX's settings belong to a thread, so they travel with the work."""

    pool: ThreadPoolExecutor
    settings: tuple[tuple[Any, Any], ...]
    abandoned: threading.Event

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        outer = _errand.set(self)
        try:
            with ExitStack() as stack:
                for setting, value in self.settings:
                    stack.enter_context(setting(value))
                return function(*arguments)
        finally:
            _errand.reset(outer)


_errand = contextvars.ContextVar[Errand | None]("errand", default=None)


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Compile the pure `function` if need be, run it, and wait for its result."""
    if (errand := _errand.get()) and errand.abandoned.is_set():
        raise CancelledError
    program, arguments = bound(function, arguments)
    return jax.block_until_ready(program(*arguments))


def side_by_side(task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Idle threads help. What none has begun is done here, so that a full pool cannot deadlock."""
    if not (errand := _errand.get()):
        return list(map(task, items))
    offered = [errand.pool.submit(errand.run, task, item) for item in items]
    own = {index: task(items[index]) for index, one in enumerate(offered) if one.cancel()}
    return [own[index] if index in own else one.result() for index, one in enumerate(offered)]
