"""A quick search for the best modes of each K, by Laplace's approximation.

It gives the chains their starting points, and says which K are worth a run.
"""

import math
from typing import NamedTuple

import numpy as np

from binojax.series.joint.integral import LONGEST_STEP
from binojax.series.joint.marginal import POINTS, Marginal, Points, times
from binojax.series.joint.problem import JointProblem
from binojax.series.joint.restarts import better_modes
from binojax.series.joint.sightings import sightings
from binojax.series.joint.summary import curves_of

# Of the spectra's own parameters: from the prior, and after a peak has been added.
_FIRST_STEPS, _GROWTH_STEPS = 24, 8
_MAX_DESCENT_STEPS = 40
_SETTLED = 0.05
_MAX_RESTARTS = 8
_WORTHWHILE = 1.0  # nats
_REACH = 5.0  # nats behind the best, within which a member is still worth descending
_MOST_DAMPING = 100.0
# Each half's shift in fwhm, and its factor on the fwhm: side by side, or a core and its wings.
_SPLITS = ((-0.2, 0.9), (0.2, 0.9)), ((-0.02, 0.8), (0.02, 1.3))


def descend(marginal: Marginal, points: Points) -> Points:
    """By Levenberg and Marquardt's steps. The best comes first."""
    damping, identity = np.full(POINTS, 0.01), np.eye(marginal.dimension)
    gained = np.zeros(POINTS)
    for count in range(_MAX_DESCENT_STEPS):
        # The spectra's own parameters may still be on their way, which the pull does not show.
        promise = np.sum(points.pull**2, 1) / 2 + gained
        hopeful = (promise > _SETTLED) & (damping < _MOST_DAMPING)
        hopeful &= points.laplace + 10 * promise >= points.laplace.max() - _REACH
        if count > 4 and not hopeful.any():
            break
        metric = points.factor @ points.factor.mT * (1 + damping[:, None, None] * identity)
        move = np.linalg.solve(metric, times(points.factor, points.pull)[..., None])[..., 0]
        move /= np.maximum(1, np.abs(move).max(1, keepdims=True, initial=0) / LONGEST_STEP)
        there = marginal.evaluate(points.position + move, points.modes, marginal.steps + 1)
        better = there.laplace > points.laplace
        gained = np.subtract(there.laplace, points.laplace, np.zeros(POINTS), where=better)
        points = points.updated(better, there)
        damping = np.clip(damping * np.where(better, 0.2, 8), 1e-6, _MOST_DAMPING)
    return points.taking(np.argsort(-points.laplace, kind="stable"))


def rough_free_energy(marginal: Marginal, points: Points) -> np.ndarray:
    """Of each mode, less the problem's constant."""
    volume = marginal.dimension * math.log(2 * math.pi) / 2 - points.log_determinant
    return -points.laplace - volume - math.lgamma(marginal.peaks + 1)


class _Peak(NamedTuple):
    """Its common coordinates, and those in each spectrum."""

    row: np.ndarray
    own: np.ndarray


class Pilots:
    """`found` holds the modes of each K, the best first."""

    def __init__(self, problem: JointProblem, rng: np.random.Generator):
        self.problem, self.rng = problem, rng
        sharing = problem.sharing
        positions = (
            rng.normal(size=(POINTS, sharing.dimension(0))) * np.linspace(0, 1, POINTS)[:, None]
        )
        starts = np.zeros((POINTS, len(problem.spectra), sharing.singles))
        self.found = {0: self._descended(0, positions, starts, _FIRST_STEPS)}

    def rough(self, peaks: int) -> float:
        modes = rough_free_energy(Marginal(self.problem, peaks), self.found[peaks])
        return float(modes[0]) + self.problem.log_mass(peaks)

    def grow(self) -> None:
        """Find the next K. Its best mode, less a peak, may be better than the one it grew from."""
        peaks = len(self.found)
        self.found[peaks] = self._tried(peaks - 1, self._additions(peaks - 1))
        if peaks > 1:
            known = self._peaks(peaks)
            pruned = self._tried(peaks, [known[:k] + known[k + 1 :] for k in range(peaks)])
            if pruned.laplace[0] > self.found[peaks - 1].laplace[0] + _WORTHWHILE:
                self._merge(peaks - 1, pruned)
                self._merge(peaks, self._tried(peaks - 1, self._additions(peaks - 1)))

    def _merge(self, peaks: int, more: Points) -> None:
        both = self.found[peaks].joined(more)
        self.found[peaks] = both.taking(np.argsort(-both.laplace, kind="stable")[:POINTS])

    def _peaks(self, peaks: int) -> list[_Peak]:
        """Of the best mode, the lowest first."""
        marginal, best = Marginal(self.problem, peaks), self.found[peaks].taking(0)
        rows, own = marginal.rows(best.position), marginal.own_rows(best.modes)
        return [_Peak(rows[k], own[:, k]) for k in rows[:, 0].argsort()]

    def _changed(self, peak: _Peak, values: dict[str, float]) -> _Peak:
        """With these typical values, as far as they are free."""
        chart, row, own = self.problem.chart, peak.row.copy(), peak.own.copy()
        for column, name in enumerate(chart.names):
            if name in values:
                row[column] = np.clip(chart.coordinate(name, values[name]), -10, 10)
                if name == "height":
                    own[:, 0] *= chart.value(name, row[0]) / (chart.value(name, peak.row[0]) or 1)
                else:
                    own[:, column] += row[column] - peak.row[column]
        return _Peak(row, own)

    def _halves(self, peak: _Peak, split: tuple[tuple[float, float], ...]) -> list[_Peak]:
        chart, usual = (
            self.problem.chart,
            {"height": 0, "center": 0, "fwhm": self.problem.scales.span / 20},
        )
        now = usual | {name: chart.value(name, peak.row[k]) for k, name in enumerate(chart.names)}
        height, center, fwhm = (now[name] for name in usual)
        return [
            self._changed(
                peak, {"height": height / 2, "center": center + shift * fwhm, "fwhm": ratio * fwhm}
            )
            for shift, ratio in split
        ]

    def _additions(self, peaks: int) -> list[list[_Peak]]:
        """The best mode with a peak cut in two, or with one where the residuals show it."""
        problem, known = self.problem, self._peaks(peaks)
        cuts = [(k, split) for split in _SPLITS for k in self.rng.permutation(peaks)]
        members = [
            known[:k] + known[k + 1 :] + self._halves(known[k], split)
            for k, split in cuts[: 3 * POINTS // 4 if peaks > POINTS // 2 else POINTS // 2]
        ]
        own = np.zeros((len(problem.spectra), problem.sharing.columns))
        if problem.sharing.has_height:
            own[:, 0] = problem.chart.value("height", 0) / problem.scales.height
        usual = _Peak(np.zeros(problem.sharing.per_peak), own)
        curves = curves_of(Marginal(problem, peaks), self.found[peaks].modes[0])
        seen = sightings(problem, curves, POINTS - len(members)) or [{}]
        return [[*known, self._changed(usual, one)] for one in seen] + members

    def _tried(self, parent: int, members: list[list[_Peak]]) -> Points:
        """Descend from these peaks, with the other parameters as the `parent` K has them."""
        best, sharing = self.found[parent].taking(0), self.problem.sharing
        common, own = best.position[: sharing.dimension(0)], best.modes[:, : sharing.singles]
        members = (members * POINTS)[:POINTS]
        positions = [np.hstack([common, *(peak.row for peak in one)]) for one in members]
        starts = [np.hstack([own, *(peak.own for peak in one)]) for one in members]
        return self._descended(
            len(members[0]), np.array(positions), np.array(starts), _GROWTH_STEPS
        )

    def _descended(
        self, peaks: int, positions: np.ndarray, starts: np.ndarray, steps: int
    ) -> Points:
        marginal = Marginal(self.problem, peaks)
        points = descend(marginal, marginal.evaluate(positions, starts, steps))
        for _ in range(_MAX_RESTARTS * marginal.has_own_shapes):
            starts = points.modes.copy()
            starts[0], gain = better_modes(marginal, points.taking(0), self.rng)
            if gain < _WORTHWHILE:
                break
            points = descend(marginal, marginal.evaluate(points.position, starts, marginal.steps))
        return points
