"""The search over K: which values to run, and how long to go on with each."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from binojax.deconvolution import link
from binojax.deconvolution.pilot import Pilot
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import Problem, guided, scout, slots_for, start
from binojax.errors import InputError
from binojax.exchange.run import Run
from binojax.exchange.status import Status, conditions
from binojax.execution import Executor

CONTENDER_MARGIN = 12.0
_CLEAR_LOSS = 4.0
PILOT_ROUNDS = 4
_MOST_SHARED_SLOTS = 12
# A K that cannot win is still run until its error can be believed, but no longer than this.
_LOSER_SWEEPS = 640
# Work is sweeps times rungs times parameters. This much for each of `max_sweeps` is about what
# two values of K with five plain peaks take to spend their whole budgets.
_WORK_PER_SWEEP = 800


class Standing(NamedTuple):
    """The best estimate of one F(K), and the other runs that it leans on."""

    free_energy: float
    error: float
    method: str
    leans_on: tuple[int, ...] = ()


@dataclasses.dataclass
class Search:
    """`report` is told, after each round, a line of status and the share of the work done."""

    problem: Problem
    seed: np.ndarray
    tolerance: float
    max_sweeps: int
    executor: Executor
    report: Callable[[str, float], None]
    pilots: dict[int, Pilot] = dataclasses.field(default_factory=dict)
    runs: dict[int, Run] = dataclasses.field(default_factory=dict)
    standings: dict[int, Standing] = dataclasses.field(default_factory=dict)
    _links: dict[int, tuple[int, float, float]] = dataclasses.field(default_factory=dict)

    @property
    def best(self) -> int:
        return min(self.standings, key=lambda peaks: self.standings[peaks].free_energy)

    def over(self, wanted: Sequence[int]) -> None:
        self._open(wanted)
        while self._refine():
            pass

    def upward(self, most: int) -> bool:
        """From K = 0 until more peaks clearly lose. False if `most` peaks, or the end of the
        budget, came first."""
        rough = {0: float(self._pilot(0).free_energy)}
        while max(rough) < most and not _has_turned(rough, 0):
            rough[len(rough)] = float(self._pilot(len(rough)).free_energy)
        self._open(list(rough))
        while True:
            # A lucky estimate must not be what opens a larger, dearer K.
            cautious = {k: one.free_energy + 2 * one.error for k, one in self.standings.items()}
            past_best, has_room = _has_turned(cautious, 0), len(self.runs) <= most
            if (past_best or not has_room) and self._refine():
                continue
            found = {k: one.free_energy for k, one in self.standings.items()}
            turned = _has_turned(found, _CLEAR_LOSS)
            if not has_room or (past_best and (turned or self._is_hopeless(self._shortfalls()))):
                return turned
            self._open([len(self.runs)])

    def _pilot(self, peaks: int, slots: int | None = None) -> Pilot:
        """Grown from the nearest pilot below, or only given more slots if it exists."""
        slots = slots or slots_for(peaks)
        if peaks not in self.pilots or self.pilots[peaks].members.shape[1] < self.problem.dimension(
            slots
        ):
            below = max((k for k in self.pilots if k <= peaks), default=-1)
            members = self.pilots[below].members if below >= 0 else self.problem.unfitted()
            rounds = np.int32(PILOT_ROUNDS * (below < peaks))
            self.report(f"looking for {peaks} peaks", 0.0)
            self.pilots[peaks] = self.executor.call(
                scout,
                self.problem.posterior(peaks, slots),
                self.seed,
                self.problem.widened(members, slots),
                np.int32(below),
                rounds,
            )
        return self.pilots[peaks]

    def _open(self, wanted: Sequence[int]) -> None:
        # Empty slots cost the smaller K less than compiling programs of their own would.
        shared = min(max(wanted), _MOST_SHARED_SLOTS)
        slots = {peaks: slots_for(max(peaks, shared)) for peaks in wanted}
        for peaks in wanted:
            self._pilot(peaks, slots[peaks])

        def begin(peaks: int) -> Run:
            self.report(f"burning in K={peaks}", 0.0)
            posterior = guided(self.problem.posterior(peaks, slots[peaks]), self.pilots[peaks])
            state = self.executor.call(start, posterior, self.seed, self.pilots[peaks])
            return Run(posterior, state, self.executor.call, self.max_sweeps)

        # Largest first, so that the threads end together.
        order = sorted(wanted, reverse=True)
        self.runs = dict(
            sorted([*self.runs.items(), *zip(order, self.executor.map(begin, order), strict=True)])
        )
        self._rank()

    def _rank(self) -> None:
        """Take each F(K) from its own run or, if sharper, from a neighbour's and a link."""
        self.standings = {}
        for peaks, run in self.runs.items():
            own = run.estimate
            method = "bridge" if own.bridge_error < own.stepping_stone_error else "stepping stone"
            self.standings[peaks] = Standing(float(own.free_energy), float(own.error), method)
        if not any(math.isfinite(one.free_energy) for one in self.standings.values()):
            raise InputError(
                "the data are impossible under this prior: every curve it allows gives some point"
                " zero probability; widen the priors of the background and the heights"
            )
        pairs = [k for k in self.runs if k - 1 in self.runs and self._wants_link(k)]
        self.executor.map(self._update_link, pairs)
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

    def _wants_link(self, peaks: int) -> bool:
        low, high = self.standings[peaks - 1], self.standings[peaks]
        blurred = max(low.error, high.error) > self.tolerance
        return (
            blurred and abs(high.free_energy - low.free_energy) < CONTENDER_MARGIN + 2 * high.error
        )

    def _update_link(self, peaks: int) -> None:
        pair = self.runs[peaks - 1], self.runs[peaks]
        sweeps = sum(run.sweeps for run in pair)
        if peaks in self._links and self._links[peaks][0] == sweeps:
            return
        larger, samples = cast(Posterior, pair[1].target), []
        for tally in (run.state.tally for run in pair):
            rows = np.arange(link.ROWS) * (int(tally.sweeps) // int(tally.stride)) // link.ROWS
            samples.append(
                self.problem.widened(np.asarray(tally.cold.position)[rows], larger.slots)
            )
        tries = np.int32(np.clip(sweeps // 64, 8, link.MAX_TRIES))
        difference, error = self.executor.call(link.link, larger, self.seed, *samples, tries)
        self._links[peaks] = sweeps, float(difference), float(error)

    def can_win(self, peaks: int) -> bool:
        one, best = self.standings[peaks], self.standings[self.best]
        return (
            one.free_energy - 2 * max(one.error - self.tolerance, 0)
            < best.free_energy + CONTENDER_MARGIN
        )

    def faults(self, peaks: int) -> list[str]:
        """Which of the conditions for convergence this K has yet to meet."""
        if not self.can_win(peaks):
            return []
        one = self.standings[peaks]
        own = self.runs[peaks].estimate._replace(free_energy=one.free_energy, error=one.error)  # type: ignore[arg-type]
        met = conditions(own, self.tolerance)
        faults = {
            Status.ERROR_TOO_LARGE: f"the error of F is {one.error:.2g} nat",
            Status.CHAINS_DISAGREE: "the chains disagree",
            Status.FEW_ROUND_TRIPS: "too few round trips",
            Status.ESTIMATES_DISAGREE: "the stepping-stone estimate disagrees",
        }
        if peaks == self.best:
            faults[Status.FEW_SAMPLES] = f"the effective sample size is {own.effective_size:.0f}"
        return [fault for status, fault in faults.items() if not met[status]]

    def _shortfalls(self) -> dict[int, float]:
        """The runs that must go on, and about how many times longer."""
        shortfalls = {}
        for peaks, run in self.runs.items():
            one = self.standings[peaks]
            doubtful = one.method == "stepping stone" or not run.estimate.chains_agree
            if self.faults(peaks) or (doubtful and run.sweeps < _LOSER_SWEEPS):
                shortfalls[peaks] = run.shortfall(one.error, self.tolerance, peaks == self.best)
            if self.can_win(peaks) and one.error >= self.tolerance:
                # The runs that it leans on keep pace, since their samples limit the link.
                for other in one.leans_on:
                    if self.runs[other].sweeps < run.sweeps or run.exhausted:
                        shortfalls.setdefault(other, 0.0)
        return shortfalls

    def _is_hopeless(self, shortfalls: dict[int, float]) -> bool:
        """Whether the fit has done a fair amount of work, and needs more than as much again.
        The budget of each K alone would let many large K run for very long, only to fail."""
        cost = {k: run.rungs * self.problem.dimension(k) for k, run in self.runs.items()}
        done = {k: cost[k] * run.sweeps for k, run in self.runs.items()}
        left = sum(
            cost[k] * self.runs[k].sweeps_to_go(shortfall)
            for k, shortfall in shortfalls.items()
            if self.faults(k)
        )
        on_contenders = sum(work for k, work in done.items() if self.can_win(k))
        return on_contenders > _WORK_PER_SWEEP * self.max_sweeps and left > sum(done.values())

    def _refine(self) -> bool:
        """Extend every run that is needed and has budget left. False if there is none."""
        shortfalls = self._shortfalls()
        if self._is_hopeless(shortfalls):
            return False
        # Once one K has failed for good, the fit cannot converge, and the others need not either.
        lost = any(run.exhausted and self.faults(k) for k, run in self.runs.items())
        pending = [
            peaks
            for peaks, run in reversed(self.runs.items())
            if peaks in shortfalls and not (run.exhausted or (lost and run.has_had_its_chance))
        ]
        if pending:
            done = np.mean(
                [1 / max(shortfalls.get(k, 0), 1.5 if k in pending else 1) for k in self.runs]
            )
            self.report(
                f"K={self.best} leads; sampling K={','.join(map(str, pending[::-1]))}", float(done)
            )
            self.executor.map(lambda k: self.runs[k].extend(shortfalls[k]), pending)
            self._rank()
        return bool(pending)


def _has_turned(free_energy: dict[int, float], margin: float) -> bool:
    """Whether the last two K both lose, the last by `margin`."""
    best, top = min(free_energy, key=free_energy.__getitem__), max(free_energy)
    return top >= best + 2 and free_energy[top] > free_energy[best] + margin
