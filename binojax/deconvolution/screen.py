"""A cheap comparison of model families, by Laplace's approximation at the best K of each.

Every family is one rich model with some parameters held, so one program serves them all.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import Problem, scout
from binojax.execution import Executor
from binojax.model.parameter import Parameter

_MEMBERS = 4
_SLOTS = (8, 18, 40)
# A family this far behind at the incumbent's K does not catch up at another.
_HOPELESS = 30.0
_SEED = np.zeros(2, np.uint32)  # the choice of model must not depend on the user's seed


class Trial(NamedTuple):
    """`position` has room for `slots` peaks."""

    free_energy: float
    peaks: int
    slots: int
    position: np.ndarray


def _mean(posterior: Posterior, position: Array) -> Array:
    return posterior.likelihood.mean_at(position, posterior.used)


@dataclasses.dataclass
class Screen:
    """Parameters are named as in a fit's samples: "eta", "noise.sigma"."""

    problem: Problem
    most: int
    executor: Executor

    def _coordinates(self, slots: int) -> dict[str, tuple[slice, Parameter]]:
        forward = self.problem.forward
        found = {
            f"{block.name}.{name}": (slice(index, index + 1), parameter)
            for block in forward.single_blocks
            for index, (name, parameter) in enumerate(
                zip(block.names, block.free, strict=True), block.start
            )
        }
        for column, (name, parameter) in enumerate(
            zip(forward.peak.names, forward.peak.free, strict=True)
        ):
            first = forward.singles + column * slots
            found[name] = slice(first, first + slots), parameter
        return found

    def _scout(
        self, held: Mapping[str, float], members: np.ndarray, before: int, peaks: int, slots: int
    ) -> Trial:
        posterior, members = (
            self.problem.posterior(peaks, slots),
            self.problem.widened(members, slots),
        )
        free, coordinates = np.array(posterior.free), self._coordinates(slots)
        for name, value in held.items():
            place, parameter = coordinates[name]
            free[place], members[:, place] = False, parameter.nearest_coordinate(value)
        posterior = dataclasses.replace(posterior, free=jax.device_put(free))
        found = self.executor.call(
            scout, posterior, _SEED, members, np.int32(before), np.int32(peaks > before)
        )
        free_energy = np.nan_to_num(float(found.free_energy), nan=math.inf) + self.problem.constant
        return Trial(free_energy, peaks, slots, np.asarray(found.members)[0])

    def _grown(self, held: Mapping[str, float], trial: Trial) -> Trial:
        slots = next(one for one in _SLOTS if one >= max(trial.peaks + 1, trial.slots))
        return self._scout(
            held, np.tile(trial.position, (_MEMBERS, 1)), trial.peaks, trial.peaks + 1, slots
        )

    def _shrunk(self, held: Mapping[str, float], trial: Trial) -> Trial:
        """Each member goes without one of the peaks, the lowest ones first."""
        members, singles = np.tile(trial.position, (_MEMBERS, 1)), self.problem.forward.singles
        lowest = np.argsort(trial.position[singles : singles + trial.peaks])
        for member, slot in zip(members, np.resize(lowest, _MEMBERS), strict=True):
            columns = member[singles:].reshape(-1, trial.slots)
            columns[:, slot] = columns[:, trial.peaks - 1]
        return self._scout(held, members, trial.peaks - 1, trial.peaks - 1, trial.slots)

    def best(
        self, held: Mapping[str, float], near: Trial | None = None, released: tuple[str, ...] = ()
    ) -> Trial:
        """The best K of one family, searched from `near`, where `released` were still held."""
        if near is None:
            best = self._scout(held, self.problem.unfitted()[:_MEMBERS], 0, 0, _SLOTS[0])
        else:
            members, coordinates = (
                np.tile(near.position, (_MEMBERS, 1)),
                self._coordinates(near.slots),
            )
            for name in released:
                # An edge has a mode at each end of the window and at each step within it.
                spread = (
                    np.linspace(-1.2, 1.2, _MEMBERS)
                    if name.endswith(".center")
                    else np.zeros(_MEMBERS)
                )
                members[:, coordinates[name][0]] = spread[:, None]
            best = self._scout(held, members, near.peaks, near.peaks, near.slots)
            if best.free_energy > near.free_energy + _HOPELESS:
                return best
            while best.peaks and (fewer := self._shrunk(held, best)).free_energy < best.free_energy:
                best = fewer
        # From nothing, a first peak can lose although two would win.
        last, patience = best, 2 if near is None else 1
        while last.peaks < min(self.most, best.peaks + patience):
            last = self._grown(held, last)
            best = min(best, last, key=lambda trial: trial.free_energy)
        return best

    def mean(self, trial: Trial) -> np.ndarray:
        posterior = self.problem.posterior(trial.peaks, trial.slots)
        mean = jax.device_get(self.executor.call(_mean, posterior, trial.position))
        return np.asarray(mean[: len(self.problem.spectrum)], np.float64)

    def value(self, trial: Trial, name: str) -> float:
        place, parameter = self._coordinates(trial.slots)[name]
        return float(parameter.value(trial.position[place][0]))

    def broad_peaks(self, trial: Trial) -> int:
        """How many are wider than half the window."""
        coordinates = self._coordinates(trial.slots)
        if not (width := coordinates.get("fwhm") or coordinates.get("peak.fwhm")):
            return 0
        place, parameter = width
        widths = np.resize(parameter.value(jax.device_put(trial.position[place])), trial.peaks)
        return int(np.sum(widths > self.problem.forward.axis.half_span))
