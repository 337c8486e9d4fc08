"""The search over K: which values to run, and how long to go on with each."""

import asyncio
import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from binojax.backend.threads import call
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import (
    start,
    width_of,
)
from binojax.deconvolution.selection import link
from binojax.deconvolution.selection.pace import Pace
from binojax.deconvolution.selection.pilots import Pilots
from binojax.deconvolution.selection.walk import Walk
from binojax.deconvolution.summary.conclusion import conclude
from binojax.deconvolution.thresholds import (
    CLEAR_LOSS,
    CONTENDER,
    MISSED_MODE,
)
from binojax.errors import InputError
from binojax.exchange.driver import Driver
from binojax.exchange.run import Run
from binojax.exchange.stopping import MIN_EFFECTIVE_SIZE, Stage, Status, mixing, shortfall

_UNMIXED = {
    Status.CHAINS_DISAGREE: "the chains disagree",
    Status.FEW_ROUND_TRIPS: "too few round trips",
    Status.ESTIMATES_DISAGREE: "the stepping-stone estimate disagrees",
}


def leeway(deficit: float) -> float:
    """How many times the tolerance a K may have that trails by `deficit` nats. Its probability
    falls twice as fast, so the error of P(K) stays below that of a K that can win."""
    return math.exp(min(max(deficit - CONTENDER, 0) / 2, 700))


class Standing(NamedTuple):
    """The best estimate of one F(K), and the other runs that it leans on."""

    free_energy: float
    error: float
    method: str
    leans_on: tuple[int, ...] = ()


@dataclasses.dataclass
class Search(Walk):
    """Its host work and its runs go through the `driver`."""

    pilots: Pilots
    driver: Driver
    tolerance: float
    max_sweeps: int
    pace: Pace
    runs: dict[int, Run] = dataclasses.field(default_factory=dict)
    standings: dict[int, Standing] = dataclasses.field(default_factory=dict)
    _larger: dict[int, Any] = dataclasses.field(default_factory=dict)
    _links: dict[int, tuple[int, float, float]] = dataclasses.field(default_factory=dict)

    @property
    def best(self) -> int:
        return min(self.standings, key=lambda peaks: self.standings[peaks].free_energy)

    @property
    def _least(self) -> float:
        return self.standings[self.best].free_energy

    def _gap(self, peaks: int) -> float:
        return self.standings[peaks].free_energy - self._least

    def _unmet(self, peaks: int) -> list[str]:
        return self.faults(peaks)

    async def _first(self, most: int) -> Sequence[int]:
        return await self.driver.work(self.pilots.worth_trying, most)

    async def _open(self, wanted: Sequence[int], in_passing: bool = True) -> None:
        """A K that nobody asked for, and that has no chance, is run only briefly."""
        pilots, driver, is_first = self.pilots, self.driver, not self.runs
        slots = await driver.work(pilots.cover, wanted, max([*wanted, *self.runs]))
        if is_first and self.pace.is_heard and not pilots.modes:
            self.pace.provisional(await driver.work(pilots.centers))

        def opened(peaks: int) -> Run:
            posterior = pilots.posterior(peaks, slots[peaks])
            width = width_of(posterior, driver.layout)
            state = call(start, posterior, pilots.seed, found := pilots.found[peaks], width)
            if is_first and peaks == max(wanted):
                driver.expect_aside(conclude, posterior, state, found.members, pilots.seed)
            return Run(driver, posterior, state, self.max_sweeps, self.pace.tick)

        async def begin(peaks: int, run: Run, stage: Stage) -> None:
            await run.advance(stage)
            self.runs = dict(sorted({**self.runs, peaks: run}.items()))

        # Largest first, so that the cores end together.
        order = sorted(wanted, reverse=True)
        runs = await asyncio.gather(*(driver.work(opened, k) for k in order))
        stages = [
            run.first(in_passing and pilots.is_hopeless(k))
            for k, run in zip(order, runs, strict=True)
        ]
        self.pace.plan(f"burning in K={_listed(wanted)}", sum(one.spent for one in stages))
        runs[0].expect()
        await asyncio.gather(*map(begin, order, runs, stages, strict=False))
        await self._link()

    def rank(self) -> None:
        """Take each F(K) from its own run or, if sharper, from a neighbour's and a link."""
        self._rank_alone()
        steps = [(k - 1, k, 1) for k in sorted(self._links)]
        for source, peaks, sign in steps + [(high, low, -1) for low, high, _ in reversed(steps)]:
            _, difference, link_error = self._links[max(source, peaks)]
            known = self.standings[source]
            error = math.hypot(known.error, link_error)
            if error < self.standings[peaks].error:
                free_energy = known.free_energy + sign * difference
                self.standings[peaks] = Standing(
                    free_energy, error, "link", (source, *known.leans_on)
                )

    def _rank_alone(self) -> None:
        self.standings = {}
        for peaks, run in self.runs.items():
            own = run.estimate
            method = "bridge" if own.bridge_error < own.stepping_stone_error else "stepping stone"
            free_energy = float(own.free_energy) + self.pilots.offsets[peaks]
            self.standings[peaks] = Standing(free_energy, float(own.error), method)
        if not any(math.isfinite(one.free_energy) for one in self.standings.values()):
            raise InputError(
                "the data are impossible under this prior: every curve it allows gives some point"
                " zero probability; widen the priors of the background and the heights"
            )

    async def _link(self) -> None:
        self._rank_alone()
        pairs = [k for k in self.runs if k - 1 in self.runs and self._wants_link(k)]
        await asyncio.gather(*map(self._update_link, pairs))
        self.rank()

    def _wants_link(self, peaks: int) -> bool:
        """If it could settle one of the two, from the other."""
        low, high = self.standings[peaks - 1], self.standings[peaks]
        is_near = abs(high.free_energy - low.free_energy) < 3 * CLEAR_LOSS + 2 * high.error
        return is_near and any(self._is_blurred(k) for k in (peaks - 1, peaks))

    async def _update_link(self, peaks: int) -> None:
        pair, driver, pilots = (self.runs[peaks - 1], self.runs[peaks]), self.driver, self.pilots
        sweeps = sum(run.sweeps for run in pair)
        if peaks in self._links and self._links[peaks][0] == sweeps:
            return
        # The run with the more slots has no more chains or rows than the other.
        roomier = max(pair, key=lambda run: cast(Posterior, run.target).slots)
        slots, width = cast(Posterior, roomier.target).slots, roomier.width
        if peaks not in self._larger:
            # The anchors cancel in a posterior, and the smaller K may have too few peaks for them.
            self._larger[peaks] = await driver.work(
                lambda: driver.keep(pilots.guided(peaks, slots))
            )
        samples = await asyncio.gather(
            *(driver.hold(run.width.rows, link.thinned, run.state) for run in pair)
        )
        tries = np.int32(np.clip(sweeps // 64, 8, link.MAX_TRIES))
        arguments = self._larger[peaks], pilots.seed, *samples, tries, width
        difference, error = await driver.ask(width.rows, link.link, *arguments)
        change = pilots.offsets[peaks] - pilots.offsets[peaks - 1]
        self._links[peaks] = sweeps, float(difference) + change, float(error)

    def _ladder(self, peaks: int) -> float:
        """The most that F can be by the stepping stones, which see modes that a bridge misses."""
        own = self.runs[peaks].estimate
        return float(own.stepping_stone + 2 * own.stepping_stone_error) + self.pilots.offsets[peaks]

    def deficit(self, peaks: int) -> float:
        """How far this K trails, at the least."""
        one = self.standings[peaks]
        if peaks == self.best or one.free_energy == math.inf:
            return one.free_energy - self._least
        return float(np.fmin(one.free_energy, self._ladder(peaks))) - 2 * one.error - self._least

    def tolerance_of(self, peaks: int) -> float:
        return self.tolerance * leeway(self.deficit(peaks))

    def _is_blurred(self, peaks: int) -> bool:
        return not self.standings[peaks].error < self.tolerance_of(peaks)

    def _unmixed(self, peaks: int, *slacks: float) -> list[str]:
        one, own = self.standings[peaks], self.runs[peaks].estimate
        known: Any = one.free_energy - self.pilots.offsets[peaks], one.error
        met = mixing(own._replace(free_energy=known[0], error=known[1]), *slacks)
        return [_UNMIXED[status] for status, is_met in met.items() if not is_met]

    def error(self, peaks: int) -> float:
        """To report. A run that was let off before it had mixed may have missed a mode."""
        one = self.standings[peaks]
        is_rough = math.isfinite(one.free_energy) and self._unmixed(peaks)
        return math.hypot(one.error, MISSED_MODE / 2 * bool(is_rough))

    def faults(self, peaks: int) -> list[str]:
        """Which of the conditions for convergence this K has yet to meet. The further it trails,
        the less they ask, and no mixing at all once a missed mode could not bring it back."""
        faults = [f"the error of F is {self.standings[peaks].error:.2g} nat"]
        faults *= self._is_blurred(peaks)
        if (deficit := self.deficit(peaks)) - MISSED_MODE < CLEAR_LOSS:
            # R-hat tells how roughly the known modes are weighed, so it goes with the tolerance.
            faults += self._unmixed(peaks, leeway(deficit), leeway(deficit - MISSED_MODE))
        size = self.runs[peaks].estimate.effective_size
        if peaks == self.best and size < MIN_EFFECTIVE_SIZE:
            faults.append(f"the effective sample size is {size:.0f}")
        return faults

    def shortfall(self, peaks: int) -> float:
        """About how many times longer this run must be."""
        error, is_best = self.standings[peaks].error, peaks == self.best
        return shortfall(self.runs[peaks].estimate, error, self.tolerance_of(peaks), is_best)

    async def _refine(self) -> bool:
        shortfalls = {k: self.shortfall(k) for k in self.runs if self.faults(k)}
        for peaks in filter(self._is_blurred, list(shortfalls)):
            # The runs that it leans on keep pace, since their samples limit the link.
            for other in self.standings[peaks].leans_on:
                if self.runs[other].sweeps < self.runs[peaks].sweeps:
                    shortfalls.setdefault(other, 0.0)
        if not shortfalls or any(self.runs[k].exhausted for k in shortfalls):
            return False
        stages = {k: self.runs[k].next(shortfalls[k]) for k in sorted(shortfalls, reverse=True)}
        left = sum(self._blocks_left(k, stages[k], shortfalls[k]) for k in stages)
        self.pace.plan(f"K={self.best} leads; sampling K={_listed(stages)}", left)
        await asyncio.gather(*(self.runs[k].advance(stage) for k, stage in stages.items()))
        await self._link()
        return True

    def _blocks_left(self, peaks: int, stage: Stage, shortfall: float) -> float:
        run = self.runs[peaks]
        more = min(max(shortfall * run.stage.kept - stage.kept, 0), run.budget - stage.spent)
        return stage.burn_in + stage.sampling + more


def _listed(counts: Iterable[int]) -> str:
    return ",".join(map(str, sorted(counts)))
