"""The search over K for a series: which values to run, and how long to go on with each.

Its rules are those of a separate fit, less the ones about a ladder.
"""

import asyncio
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from binojax.deconvolution.selection.pace import Pace
from binojax.deconvolution.selection.search import leeway
from binojax.deconvolution.selection.walk import Walk
from binojax.deconvolution.thresholds import CLEAR_LOSS, HOPELESS, MISSED_MODE
from binojax.errors import InputError
from binojax.exchange import stopping
from binojax.exchange.driver import Driver
from binojax.series.joint.marginal import POINTS, Marginal
from binojax.series.joint.pilot import Pilots
from binojax.series.joint.run import Run

# A separate fit has this many chains, and `max_sweeps` counts the sweeps of so many.
_USUAL_CHAINS = 4


@dataclasses.dataclass
class Search(Walk):
    pilots: Pilots
    driver: Driver
    tolerance: float
    seed: int
    max_sweeps: int
    pace: Pace
    runs: dict[int, Run] = dataclasses.field(default_factory=dict)

    @property
    def best(self) -> int:
        return min(self.runs, key=lambda peaks: self.runs[peaks].estimate.free_energy)

    def _gap(self, peaks: int) -> float:
        return self.runs[peaks].estimate.free_energy - self.runs[self.best].estimate.free_energy

    async def _first(self, most: int) -> Sequence[int]:
        likely = await self.driver.work(self._likely, most)
        return range(max(likely - 1, 0), min(likely + 1, most) + 1)

    def _likely(self, most: int) -> int:
        """By Laplace's approximation."""
        pilots = self.pilots
        while (top := max(pilots.found)) == (best := min(pilots.found, key=pilots.rough)) < most:
            self._cover(top + 1)
        return best

    def _cover(self, peaks: int) -> None:
        while peaks not in self.pilots.found:
            self.pace.report(f"looking for peak {len(self.pilots.found)}", 0.0)
            self.pilots.grow()

    async def _open(self, wanted: Sequence[int], in_passing: bool = True) -> None:
        """A K that nobody asked for, and that has no chance, is run only briefly."""
        pilots = self.pilots
        await self.driver.work(self._cover, max(wanted))
        hopeless = min(map(pilots.rough, pilots.found)) + HOPELESS
        stages = {
            k: stopping.first_stage(POINTS, in_passing and pilots.rough(k) > hopeless)
            for k in wanted
        }

        def begun(peaks: int) -> Run:
            rng = np.random.default_rng([self.seed, 1, peaks])
            run = Run(Marginal(pilots.problem, peaks), pilots.found[peaks], rng, self.pace.tick)
            run.advance(stages[peaks])
            return run

        listed = ",".join(map(str, wanted))
        self.pace.plan(f"burning in K={listed}", sum(one.spent for one in stages.values()))
        runs = await asyncio.gather(*(self.driver.work(begun, k) for k in wanted))
        self.runs = dict(sorted((self.runs | dict(zip(wanted, runs, strict=True))).items()))
        if self.runs[self.best].estimate.free_energy == math.inf:
            raise InputError(
                "the data are impossible under this prior: no curve was found that gives every"
                " point some probability; widen the priors of the background and the heights"
            )

    def error(self, peaks: int) -> float:
        """To report. A run that was let off before it had mixed may have missed a mode."""
        own, unseen = self.runs[peaks].estimate, self.runs[peaks].unseen
        is_rough = math.isfinite(own.free_energy) and not own.rhat < stopping.MAX_RHAT
        return math.hypot(own.error, MISSED_MODE / 2 * is_rough, unseen)

    def _deficit(self, peaks: int) -> float:
        """How far this K trails, at the least."""
        return max(self._gap(peaks) - 2 * self.runs[peaks].estimate.error, 0)

    def _tolerance_of(self, peaks: int) -> float:
        return self.tolerance * leeway(self._deficit(peaks))

    def faults(self, peaks: int) -> list[str]:
        """Why this K has not converged."""
        unseen = self.runs[peaks].unseen
        if unseen < self.tolerance * leeway(self._deficit(peaks) - unseen):
            return self._unmet(peaks)
        return [
            *self._unmet(peaks),
            f"peaks can trade places within a spectrum, so F may be {unseen:.2g} nat too high;"
            " share the centres, or fit the spectra separately",
        ]

    def _unmet(self, peaks: int) -> list[str]:
        """The conditions for convergence that more sweeps could meet."""
        own, deficit, faults = self.runs[peaks].estimate, self._deficit(peaks) - MISSED_MODE, []
        if not own.error < self._tolerance_of(peaks):
            faults.append(f"the error of F is {own.error:.2g} nat")
        if deficit < CLEAR_LOSS and not own.rhat < 1 + (stopping.MAX_RHAT - 1) * leeway(deficit):
            faults.append("the chains disagree")
        if peaks == self.best and own.effective_size < stopping.MIN_EFFECTIVE_SIZE:
            faults.append(f"the effective sample size is {own.effective_size:.0f}")
        return faults

    async def _refine(self) -> bool:
        """Extend every run that needs it. False if there is none, or one has spent its budget."""
        budget, stages = stopping.budget_of(self.max_sweeps * _USUAL_CHAINS // POINTS), {}
        for peaks in filter(self._unmet, self.runs):
            run, tolerance = self.runs[peaks], self._tolerance_of(peaks)
            if (left := budget - run.stage.spent) <= 0:
                return False
            own: Any = run.estimate  # these two read only its effective size
            shortfall = stopping.shortfall(own, own.error, tolerance, peaks == self.best)
            stages[peaks] = stopping.next_stage(run.stage, own, shortfall, POINTS, left)
        if stages:
            status = f"K={self.best} leads; sampling K={','.join(map(str, stages))}"
            self.pace.plan(status, sum(one.burn_in + one.sampling for one in stages.values()))
            await asyncio.gather(
                *(self.driver.work(self.runs[k].advance, stages[k]) for k in stages)
            )
        return bool(stages)
