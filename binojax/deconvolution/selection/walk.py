"""Which values of K to open, however each is run."""

import abc
from collections.abc import Sequence
from typing import Any

from binojax.deconvolution.thresholds import CLEAR_LOSS


class Walk(abc.ABC):
    runs: dict[int, Any]

    @property
    @abc.abstractmethod
    def best(self) -> int: ...

    @abc.abstractmethod
    def _gap(self, peaks: int) -> float:
        """How far this K's free energy lies above the best."""

    @abc.abstractmethod
    def _unmet(self, peaks: int) -> list[str]:
        """The conditions that more sweeps could meet."""

    @abc.abstractmethod
    async def _first(self, most: int) -> Sequence[int]:
        """The pilot's count and its neighbours."""

    @abc.abstractmethod
    async def _open(self, wanted: Sequence[int], in_passing: bool = True) -> None: ...

    @abc.abstractmethod
    async def _refine(self) -> bool:
        """Extend every run that is needed. False if there is none, or one has spent its budget."""

    async def over(self, wanted: Sequence[int]) -> None:
        await self._open(wanted, in_passing=False)
        while await self._refine():
            pass

    async def around_best(self, most: int) -> bool:
        """From the pilot's count outward, until both ends clearly lose. False if `most` peaks
        came first."""
        await self._open(await self._first(most))
        while True:
            ends = {min(self.runs) - 1: min(self.runs), max(self.runs) + 1: max(self.runs)}
            beyond = [k for k, end in ends.items() if 0 <= k <= most and end == self.best]
            if not beyond and await self._refine():
                continue
            if not beyond and any(map(self._unmet, self.runs)):
                return True
            close = [k for k, end in ends.items() if k >= 0 and self._gap(end) < CLEAR_LOSS]
            if not (wanted := beyond or [k for k in close if k <= most]):
                return not close
            await self._open(wanted)
