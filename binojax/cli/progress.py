"""Progress, with the time left, on standard error."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from binojax.deconvolution.selection.pace import PROVISIONAL
from binojax.report.text import plain

_SECONDS_BETWEEN_LINES = 30


class Display:
    """A bar in a terminal, and now and then a line in a log."""

    def __init__(self, *columns: Any) -> None:
        console = Console(stderr=True)
        self._bar = Progress(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=math.inf,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._next_line = -math.inf

    def __enter__(self) -> Self:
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

    def _say(self, line: str) -> None:
        with self.aside():
            print(f"binojax: {line}", file=sys.stderr, flush=True)

    def _log(self, line: str) -> None:
        if self._bar.disable and time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            self._say(line)

    def __call__(self, done: int, total: int, timed: bool = True) -> None:
        """So many jobs have ended. The first call, and work that is not `timed`, set no pace."""

    def watching(self, file: Path, label: str) -> Callable[[str, float], None] | None:
        """The `progress` of a fit that begins."""
        return None

    def wrote(self, pages: Iterable[Path]) -> None:
        """These reports have been written."""


class Countdown(Display):
    """Through many jobs."""

    def __init__(self) -> None:
        super().__init__(
            BarColumn(30), MofNCompleteColumn(), "done,", TimeRemainingColumn(), "left"
        )

    def __call__(self, done: int, total: int, timed: bool = True) -> None:
        if not self._bar.tasks:
            self._bar.add_task("", total=total, completed=done)
        (task,) = self._bar.tasks
        if not timed:
            task.completed = done
        self._bar.update(task.id, completed=done)
        if task.time_remaining:
            self._log(f"{done:,} of {total:,} done, {timedelta(seconds=task.time_remaining)} left")


class Status(Display):
    """Within the fits of one file."""

    def __init__(self) -> None:
        texts = [
            TextColumn(f"{{task.{one}}}", markup=False) for one in ("description", "fields[at]")
        ]
        super().__init__(texts[0], BarColumn(20), TimeElapsedColumn(), texts[1])
        self._task = self._bar.add_task("", total=1, at="")
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    def watching(self, file: Path, label: str) -> Callable[[str, float], None]:
        title = plain(f"{file.name} {label}".strip())

        def progress(status: str, done: float) -> None:
            self._bar.update(self._task, description=title, completed=done, at=status, visible=True)
            if status.startswith(PROVISIONAL):
                self._say(f"{title}: {status}")
            elif status.endswith(" left"):
                self._log(f"{title}: {status}")

        return progress

    def __call__(self, done: int, total: int, timed: bool = True) -> None:
        self._bar.update(self._task, visible=False)

    def wrote(self, pages: Iterable[Path]) -> None:
        for page in pages:
            self._say(f"wrote {page}")
