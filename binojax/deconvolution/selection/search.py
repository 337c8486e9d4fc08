"""The search over K: which values to run, and how long to go on with each."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import jax
import numpy as np
from jaxtyping import Array

from binojax.backend.executor import Executor
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.pilot import MEMBERS, Pilot
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import SLOTS, Problem, anchored, guided, scout, slots_for, start
from binojax.deconvolution.selection import link
from binojax.deconvolution.selection.screen import Trial, position_of, values_of
from binojax.deconvolution.thresholds import (
    ANCHOR_SHARPNESS,
    CLEAR_LOSS,
    CONTENDER,
    HOPELESS,
    MISSED_MODE,
)
from binojax.errors import InputError
from binojax.exchange.estimate import MAX_RHAT, MIN_EFFECTIVE_SIZE
from binojax.exchange.run import Run

PILOT_ROUNDS = 4
_MOST_SHARED_SLOTS = 12


def leeway(deficit: float) -> float:
    """How many times the tolerance a K may have that trails by `deficit` nats. Its probability
    falls twice as fast, so the error of P(K) stays below that of a K that can win."""
    return math.exp(min(max(deficit - CONTENDER, 0) / 2, 700))


def seeded(posterior: Posterior, values: Array) -> Array:
    return jax.vmap(position_of, (None, 0))(posterior, values)


class Standing(NamedTuple):
    """The best estimate of one F(K), and the other runs that it leans on."""

    free_energy: float
    error: float
    method: str
    leans_on: tuple[int, ...] = ()


@dataclasses.dataclass
class Search:
    """`report` is told, after each round, a line of status and the share of the work done.
    `lines` is a mode that the screen has found, if there was one."""

    problem: Problem
    seed: np.ndarray
    tolerance: float
    max_sweeps: int
    executor: Executor
    report: Callable[[str, float], None]
    lines: Trial | None = None
    pilots: dict[int, Pilot] = dataclasses.field(default_factory=dict)
    runs: dict[int, Run] = dataclasses.field(default_factory=dict)
    standings: dict[int, Standing] = dataclasses.field(default_factory=dict)
    offsets: dict[int, float] = dataclasses.field(default_factory=dict)
    _links: dict[int, tuple[int, float, float]] = dataclasses.field(default_factory=dict)

    @property
    def best(self) -> int:
        return min(self.standings, key=lambda peaks: self.standings[peaks].free_energy)

    def over(self, wanted: Sequence[int]) -> None:
        self._open(wanted, in_passing=False)
        while self._refine():
            pass

    def around_best(self, most: int) -> bool:
        """From the pilot's count outward, until both ends clearly lose. False if `most` peaks
        came first."""
        low, high = (self.lines.peaks,) * 2 if self.lines else self._likely(most)
        low = min(low, most)
        # Few peaks share one program, and it costs little to show every K below them.
        self._open(range(0 if high < SLOTS[0] else max(low - 1, 0), min(high + 1, most) + 1))
        while True:
            ends = [(end, end + step) for end, step in ((min(self.runs), -1), (max(self.runs), 1))]
            beyond = [k for end, k in ends if 0 <= k <= most and end == self.best]
            if not beyond and self._refine():
                continue
            gaps = {k: self.standings[end].free_energy - self._least for end, k in ends}
            close = [k for k, gap in gaps.items() if gap < CLEAR_LOSS and k >= 0]
            if not beyond and any(map(self.faults, self.runs)):
                return True
            if not (wanted := beyond or [k for k in close if k <= most]):
                return not close
            self._open(wanted)

    @property
    def _least(self) -> float:
        return self.standings[self.best].free_energy

    def _likely(self, most: int) -> tuple[int, int]:
        """The least and the most peaks that Laplace's approximation finds likely."""
        rough: list[float] = []
        while len(rough) <= most and (not rough or np.argmin(rough) > len(rough) - 3):
            self._pilot(len(rough))
            rough.append(self._rough(len(rough)))
        likely = np.flatnonzero(np.array(rough) <= min(rough) + CONTENDER)
        return int(likely[0]), int(likely[-1])

    def _parents(self, peaks: int, slots: int) -> tuple[np.ndarray, int]:
        """The members that a pilot starts from, and how many peaks they hold."""
        below, lines = max((k for k in self.pilots if k <= peaks), default=-1), self.lines
        if lines is None or below >= min(peaks, lines.peaks):
            members = self.pilots[below].members if below >= 0 else self.problem.unfitted()
            return self.problem.widened(members, slots), below
        # Each member goes without other lines, the most doubtful ones first.
        order, spare = np.argsort(-lines.lines["doubt"]), max(lines.peaks - peaks, 0)
        kept = [np.roll(order, -member)[spare:] for member in range(MEMBERS)]
        values = np.stack([values_of(self.problem, lines.keeping(one), slots) for one in kept])
        count = lines.peaks - spare
        return self.executor.call(seeded, self.problem.posterior(count, slots), values), count

    def _pilot(self, peaks: int, slots: int | None = None) -> Pilot:
        """Grown from the nearest mode below, or only given more slots if it exists."""
        slots, known = slots or slots_for(peaks), self.pilots.get(peaks)
        if known is None or known.members.shape[1] < self.problem.dimension(slots):
            self.report(f"looking for {peaks} peaks", 0.0)
            members, count = self._parents(peaks, slots)
            rounds = np.int32(PILOT_ROUNDS * (known is None))
            posterior = self.problem.posterior(peaks, slots)
            self.pilots[peaks] = self.executor.call(
                scout, posterior, self.seed, members, np.int32(count), rounds
            )
        return self.pilots[peaks]

    def _rough(self, peaks: int) -> float:
        return float(np.fmin(float(self.pilots[peaks].free_energy), math.inf))

    def _anchors(self, peaks: int, rough: dict[int, float]) -> Anchors | None:
        """The lines that every likely K has. A line that may have rivals for its peak stays loose,
        as do all of a few under a stated model, whose ladder is short anyway."""
        found = self.pilots[peaks].anchors
        is_few = len(found.held) <= SLOTS[0] and self.lines is None
        if is_few or self.problem.forward.peak.names[:2] != ["height", "center"]:
            return None
        best = min(rough, key=rough.__getitem__)
        fewest = min(k for k in rough if rough[k] <= rough[best] + 2 * CLEAR_LOSS)
        is_known = best + 1 in rough and max(best - 1, 0) in rough
        count = min(fewest, peaks - (peaks < best or not is_known))
        return found.sharpest(count, ANCHOR_SHARPNESS[is_known])

    def _open(self, wanted: Sequence[int], in_passing: bool = True) -> None:
        """A K that nobody asked for, and that has no chance, is run only briefly."""
        # Empty slots cost the smaller K less than compiling programs of their own would.
        top = max([*wanted, *self.runs])
        slots = {k: slots_for(min(top, max(k + 2, _MOST_SHARED_SLOTS))) for k in wanted}
        for peaks in wanted:
            self._pilot(peaks, slots[peaks])
            self.offsets[peaks] = self.problem.log_mass(peaks)

        rough = {peaks: self._rough(peaks) for peaks in self.pilots}

        def begin(peaks: int) -> Run:
            self.report(f"burning in K={peaks}", 0.0)
            posterior = self.problem.posterior(peaks, slots[peaks])
            posterior = guided(posterior, self.pilots[peaks])
            if anchors := self._anchors(peaks, rough):
                posterior = anchored(posterior, self.pilots[peaks], anchors)
            state = self.executor.call(start, posterior, self.seed, self.pilots[peaks])
            brief = in_passing and rough[peaks] > min(rough.values()) + HOPELESS
            return Run(posterior, state, self.executor.call, self.max_sweeps, brief)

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
            free_energy = float(own.free_energy) + self.offsets[peaks]
            self.standings[peaks] = Standing(free_energy, float(own.error), method)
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
        """If it could settle one of the two, from the other."""
        low, high = self.standings[peaks - 1], self.standings[peaks]
        is_near = abs(high.free_energy - low.free_energy) < 3 * CLEAR_LOSS + 2 * high.error
        return is_near and any(self._is_blurred(k) for k in (peaks - 1, peaks))

    def _update_link(self, peaks: int) -> None:
        pair = self.runs[peaks - 1], self.runs[peaks]
        sweeps = sum(run.sweeps for run in pair)
        if peaks in self._links and self._links[peaks][0] == sweeps:
            return
        slots = max(cast(Posterior, run.target).slots for run in pair)
        # The anchors cancel in a posterior, and the smaller K may have too few peaks for them.
        larger = guided(self.problem.posterior(peaks, slots), self._pilot(peaks, slots))
        samples = []
        for tally in (run.state.tally for run in pair):
            rows = np.arange(link.ROWS) * (int(tally.sweeps) // int(tally.stride)) // link.ROWS
            samples.append(
                self.problem.widened(np.asarray(tally.cold.position)[rows], larger.slots)
            )
        tries = np.int32(np.clip(sweeps // 64, 8, link.MAX_TRIES))
        difference, error = self.executor.call(link.link, larger, self.seed, *samples, tries)
        change = self.offsets[peaks] - self.offsets[peaks - 1]
        self._links[peaks] = sweeps, float(difference) + change, float(error)

    def _ladder(self, peaks: int) -> float:
        """The most that F can be by the stepping stones, which see modes that a bridge misses."""
        own = self.runs[peaks].estimate
        return float(own.stepping_stone + 2 * own.stepping_stone_error) + self.offsets[peaks]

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

    def _unmixed(self, peaks: int, slack: float) -> list[str]:
        one, own = self.standings[peaks], self.runs[peaks].estimate
        met = {
            "the chains disagree": own.rhat < 1 + (MAX_RHAT - 1) * slack,
            "too few round trips": own.has_travelled,
            "the stepping-stone estimate disagrees": own.confirms(
                one.free_energy - self.offsets[peaks], one.error * slack
            ),
        }
        return [fault for fault, is_met in met.items() if not is_met]

    def error(self, peaks: int) -> float:
        """To report. A run that was let off before it had mixed may have missed a mode."""
        one = self.standings[peaks]
        is_rough = math.isfinite(one.free_energy) and self._unmixed(peaks, 1)
        return math.hypot(one.error, MISSED_MODE / 2 * bool(is_rough))

    def faults(self, peaks: int) -> list[str]:
        """Which of the conditions for convergence this K has yet to meet. The further it trails,
        the less they ask, and no mixing at all once a missed mode could not bring it back."""
        faults = [f"the error of F is {self.standings[peaks].error:.2g} nat"]
        faults *= self._is_blurred(peaks)
        if (deficit := self.deficit(peaks) - MISSED_MODE) < CLEAR_LOSS:
            faults += self._unmixed(peaks, leeway(deficit))
        size = self.runs[peaks].estimate.effective_size
        if peaks == self.best and size < MIN_EFFECTIVE_SIZE:
            faults.append(f"the effective sample size is {size:.0f}")
        return faults

    def shortfall(self, peaks: int) -> float:
        """About how many times longer this run must be."""
        error, is_best = self.standings[peaks].error, peaks == self.best
        return self.runs[peaks].shortfall(error, self.tolerance_of(peaks), is_best)

    def _refine(self) -> bool:
        """Extend every run that is needed. False if there is none, or one has spent its budget."""
        shortfalls = {k: self.shortfall(k) for k in self.runs if self.faults(k)}
        for peaks in filter(self._is_blurred, list(shortfalls)):
            # The runs that it leans on keep pace, since their samples limit the link.
            for other in self.standings[peaks].leans_on:
                if self.runs[other].sweeps < self.runs[peaks].sweeps:
                    shortfalls.setdefault(other, 0.0)
        if not shortfalls or any(self.runs[k].exhausted for k in shortfalls):
            return False
        pending = sorted(shortfalls)
        done = np.mean([1 / max(shortfalls[k], 1.5) if k in pending else 1 for k in self.runs])
        self.report(f"K={self.best} leads; sampling K={','.join(map(str, pending))}", float(done))
        self.executor.map(lambda k: self.runs[k].extend(shortfalls[k]), pending[::-1])
        self._rank()
        return True
