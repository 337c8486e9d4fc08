"""Progress through many jobs, with the time left, on standard error."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 30


class Countdown:
    """A bar in a terminal, and now and then a line in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = Progress(
            *(BarColumn(30), MofNCompleteColumn(), "done,", TimeRemainingColumn(), "left"),
            console=console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=math.inf,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._next_line = -math.inf

    def __enter__(self) -> "Countdown":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        # Stopping a disabled bar would print an empty line.
        self._bar.live.stop()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Clear the bar while something else is printed."""
        self.__exit__()
        yield
        self._bar.start()

    def __call__(self, done: int, total: int, timed: bool = True) -> None:
        """The first call, and work that is not `timed`, say nothing about the pace."""
        if not self._bar.tasks:
            self._bar.add_task("", total=total, completed=done)
        (task,) = self._bar.tasks
        if not timed:
            task.completed = done
        self._bar.update(task.id, completed=done)
        if self._bar.disable and task.time_remaining and time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            left = timedelta(seconds=task.time_remaining)
            print(f"binojax: {done:,} of {total:,} done, {left} left", file=sys.stderr, flush=True)
