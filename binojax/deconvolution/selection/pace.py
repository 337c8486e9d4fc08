"""What a waiting user is told: the provisional answer, and then the time left."""

import time
from collections.abc import Callable, Iterable
from datetime import timedelta

import numpy as np

PROVISIONAL = "provisional"


class Pace:
    """`report` takes a line of status and the share of the sampling that is done."""

    def __init__(self, report: Callable[[str, float], None] | None):
        self.report = report or (lambda status, done: None)
        self.is_heard = report is not None
        self._status, self._done, self._goal = "", 0, 0.0
        self._first: tuple[float, int] | None = None

    def provisional(self, centers: Iterable[float]) -> None:
        places = [f"{one:.6g}" for one in np.sort(list(centers))]
        count = f"{len(places)} peak{'s' * (len(places) != 1)}"
        self.report(f"{PROVISIONAL}: {count}{' at ' * bool(places)}{', '.join(places)}", 0.0)

    def plan(self, status: str, blocks: float) -> None:
        """About so many `blocks` remain."""
        self._status, self._goal = status, self._done + blocks
        self.tick(0)

    def tick(self, blocks: int) -> None:
        self._done += blocks
        now, status = time.monotonic(), self._status
        # The clock starts after the first blocks, which had to be compiled.
        if self._first and self._done > self._first[1]:
            each = (now - self._first[0]) / (self._done - self._first[1])
            left = timedelta(seconds=round(each * max(self._goal - self._done, 0)))
            status += f"; about {left} left"
        elif blocks:
            self._first = now, self._done
        self.report(status, self._done / max(self._goal, self._done, 1))
