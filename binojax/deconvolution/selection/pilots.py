"""The pilot of each K, grown from the one below, and the posterior that it guides. Host code."""

import dataclasses
import math
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array

from binojax.backend.threads import call
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.pilot import MEMBERS, Pilot
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import SLOTS, Problem, anchored, guided, scout, slots_for
from binojax.deconvolution.selection.screen import Trial, position_of, values_of
from binojax.deconvolution.thresholds import ANCHOR_SHARPNESS, CLEAR_LOSS, CONTENDER, HOPELESS

PILOT_ROUNDS = 4
_MOST_SHARED_SLOTS = 12


def seeded(posterior: Posterior, values: Array) -> Array:
    return jax.vmap(position_of, (None, 0))(posterior, values)


def _centers(posterior: Posterior, members: Array) -> Array:
    forward = posterior.forward
    return jax.vmap(forward.peak_values, (None, 0))(*forward.split(members[0]))["center"]


@dataclasses.dataclass
class Pilots:
    """`modes` are known beforehand: the screen's one, or an earlier result's. A model `is_stated`
    if no screen chose any of it. `offsets` are the parts of each F that the programs leave out."""

    problem: Problem
    seed: np.ndarray
    modes: dict[int, Trial]
    is_stated: bool
    found: dict[int, Pilot] = dataclasses.field(default_factory=dict)
    offsets: dict[int, float] = dataclasses.field(default_factory=dict)

    def worth_trying(self, most: int) -> Sequence[int]:
        """The likely counts, and one more on each side."""
        if len(self.modes) > 1:
            return range(min(self.modes), max(self.modes) + 1)
        likely = list(self.modes) or self._likely(most)
        low, high = min(likely[0], most), likely[-1]
        # Few peaks share one program, and it costs little to show every K below them.
        return range(0 if high < SLOTS[0] else max(low - 1, 0), min(high + 1, most) + 1)

    def _likely(self, most: int) -> list[int]:
        """By Laplace's approximation."""
        rough: list[float] = []
        while len(rough) <= most and (not rough or np.argmin(rough) > len(rough) - 3):
            self.found[len(rough)] = self._scouted(len(rough), slots_for(len(rough)))
            rough.append(self._rough(len(rough)))
        return np.flatnonzero(np.array(rough) <= min(rough) + CONTENDER).tolist()

    def cover(self, wanted: Sequence[int], top: int) -> dict[int, int]:
        """Find these pilots, and return their slots. Empty ones cost the smaller K less than
        compiling programs of their own would."""
        slots = {k: slots_for(min(top, max(k + 2, _MOST_SHARED_SLOTS))) for k in wanted}
        for peaks in wanted:
            self.found[peaks] = self._scouted(peaks, slots[peaks])
            self.offsets[peaks] = self.problem.log_mass(peaks)
        return slots

    def _parents(self, peaks: int, slots: int) -> tuple[np.ndarray, int]:
        """The members that a pilot starts from, and how many peaks they hold."""
        below = max((k for k in self.found if k <= peaks), default=-1)
        lines = self.modes[min(self.modes, key=lambda k: abs(k - peaks))] if self.modes else None
        if lines is None or below >= min(peaks, lines.peaks):
            members = self.found[below].members if below >= 0 else self.problem.unfitted()
            return self.problem.widened(members, slots), below
        # Each member goes without other lines, the most doubtful ones first.
        order, spare = np.argsort(-lines.lines["doubt"]), max(lines.peaks - peaks, 0)
        kept = [np.roll(order, -member)[spare:] for member in range(MEMBERS)]
        values = np.stack([values_of(self.problem, lines.keeping(one), slots) for one in kept])
        count = lines.peaks - spare
        return call(seeded, self.problem.posterior(count, slots), values), count

    def _scouted(self, peaks: int, slots: int) -> Pilot:
        """Grown from the nearest mode below, or only given more slots if it exists."""
        known = self.found.get(peaks)
        if known is not None and known.members.shape[1] >= self.problem.dimension(slots):
            return known
        members, count = self._parents(peaks, slots)
        rounds = np.int32(PILOT_ROUNDS * (known is None))
        posterior = self.problem.posterior(peaks, slots)
        return jax.device_get(call(scout, posterior, self.seed, members, np.int32(count), rounds))

    def _rough(self, peaks: int) -> float:
        return float(np.fmin(float(self.found[peaks].free_energy), math.inf))

    def is_hopeless(self, peaks: int) -> bool:
        return self._rough(peaks) > min(map(self._rough, self.found)) + HOPELESS

    @property
    def leader(self) -> int | None:
        """Of those that have been covered."""
        return min(self.offsets, key=self._rough, default=None)

    def centers(self) -> np.ndarray:
        """The leader's."""
        peaks = self.leader or 0
        pilot = self.found[peaks]
        posterior = self.problem.posterior(peaks, len(pilot.anchors.held))
        found = np.asarray(call(_centers, posterior, pilot.members), float)
        return found[:peaks] + self.problem.forward.axis.middle

    def guided(self, peaks: int, slots: int) -> Posterior:
        return guided(self.problem.posterior(peaks, slots), self._scouted(peaks, slots))

    def posterior(self, peaks: int, slots: int) -> Posterior:
        """As a run takes it."""
        posterior, anchors = self.guided(peaks, slots), self._anchors(peaks)
        return anchored(posterior, self.found[peaks], anchors) if anchors else posterior

    def _anchors(self, peaks: int) -> Anchors | None:
        """The lines that every likely K has. A line that may have rivals for its peak stays loose,
        as do all of a few under a stated model, whose ladder is short anyway."""
        found, rough = self.found[peaks].anchors, {k: self._rough(k) for k in self.found}
        is_few = len(found.held) <= SLOTS[0] and self.is_stated
        if is_few or self.problem.forward.peak.names[:2] != ["height", "center"]:
            return None
        best = min(rough, key=rough.__getitem__)
        fewest = min(k for k in rough if rough[k] <= rough[best] + 2 * CLEAR_LOSS)
        is_known = best + 1 in rough and max(best - 1, 0) in rough
        count = min(fewest, peaks - (peaks < best or not is_known))
        return found.sharpest(count, ANCHOR_SHARPNESS[is_known])
