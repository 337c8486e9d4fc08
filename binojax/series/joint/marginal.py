"""The posterior of the common parameters at one K, with the spectra's own ones integrated out.

Host code round two programs. It works in float64, since its sums run over all spectra.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from binojax.backend.threads import call, side_by_side
from binojax.deconvolution.problem import slots_for
from binojax.series.joint.hierarchy import LOG_SPREAD_SD, populations
from binojax.series.joint.integral import Guide, Integral, integrate
from binojax.series.joint.problem import TILE, JointProblem

POINTS = 16  # evaluated at once: the members of a pilot, or the chains of a run
_RIDGE = 1e-6
# For telling which peak is which: a centre's coordinate spans the whole window.
_TRAIT_WEIGHTS = {"center": 10.0, "height": 0.1}


def padded(values: np.ndarray, size: int, axis: int = -1) -> np.ndarray:
    """With zeros after the last entry."""
    shape = list(values.shape)
    shape[axis] = size - shape[axis]
    return np.concatenate([values, np.zeros(shape, values.dtype)], axis)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


class Points(NamedTuple):
    """Values of the common coordinates, along the first axis of every field.

    `log_density` is unbiased in its exponential, and `each` holds the spectra's parts of it.
    `laplace` approximates it without noise. `factor` is the Cholesky factor of a metric, and `pull`
    the gradient in the coordinates which that whitens. `modes` and `drawn` are every spectrum's
    coordinates, the singles and then peak after peak.
    """

    position: np.ndarray
    log_density: np.ndarray
    each: np.ndarray
    laplace: np.ndarray
    factor: np.ndarray
    pull: np.ndarray
    modes: np.ndarray
    drawn: np.ndarray

    def taking(self, indices: Any) -> "Points":
        return Points(*(one[indices] for one in self))

    def joined(self, other: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(self, other, strict=True)))

    def updated(self, taken: np.ndarray, other: "Points") -> "Points":
        return self.joined(other).taking(np.arange(len(taken)) + len(taken) * taken)

    def moved(self, whitened: np.ndarray) -> np.ndarray:
        return self.position + np.linalg.solve(self.factor.mT, whitened[..., None])[..., 0]

    @property
    def log_determinant(self) -> np.ndarray:
        return np.log(np.diagonal(self.factor, axis1=-2, axis2=-1)).sum(-1)


def _factor(metric: np.ndarray) -> np.ndarray:
    """Of the metric plus the prior's curvature, which is about 1. Rounding in the programs can
    leave a metric indefinite, and its eigenvalues then count by their size."""
    identity = np.eye(metric.shape[-1])
    metric = identity + np.where(np.isfinite(metric).all((1, 2), keepdims=True), metric, 0)
    scale = np.sqrt(np.abs(np.diagonal(metric, axis1=1, axis2=2)) + _RIDGE)[..., None]
    metric = (metric + metric.mT) / (2 * scale * scale.mT)
    try:
        return scale * np.linalg.cholesky(metric + _RIDGE**2 * identity)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(metric)
        values = np.where(values > 0, values, _RIDGE - values) + _RIDGE**2
        return scale * np.linalg.cholesky(vectors * values[:, None] @ vectors.mT)


class Marginal:
    def __init__(self, problem: JointProblem, peaks: int):
        self.problem, self.peaks, self.sharing = problem, peaks, problem.sharing
        self.slots, self.names = slots_for(peaks), problem.chart.names
        self.dimension, self.capacity = map(self.sharing.dimension, (peaks, self.slots))
        self.used = np.arange(self.slots) < peaks
        self.own_names = {self.names[k] for k in self.sharing.own_columns}
        self.has_own_shapes = bool(peaks and self.own_names - {"height"})
        # Heights alone are found in one step, and one more checks it.
        self.steps = 4 if self.own_names - {"height"} else 2
        self.places = self.sharing.places(peaks, self.slots)

    def rows(self, positions: np.ndarray) -> np.ndarray:
        """A view of the peaks' common coordinates."""
        rows = positions[..., self.sharing.dimension(0) :]
        return rows.reshape(*rows.shape[:-1], self.peaks, self.sharing.per_peak)

    def own_rows(self, coordinates: np.ndarray) -> np.ndarray:
        """The same of the spectra's coordinates."""
        rows = coordinates[..., self.sharing.singles :]
        return rows.reshape(*rows.shape[:-1], self.peaks, self.sharing.columns)

    def _keys(self, positions: np.ndarray) -> np.ndarray:
        return self.rows(positions)[
            ..., self.names.index("center") if "center" in self.names else 0
        ]

    def is_ordered(self, positions: np.ndarray) -> Any:
        return (np.diff(self._keys(positions)) >= 0).all(-1)

    def ordered(self, positions: np.ndarray) -> np.ndarray:
        """With the peaks by their typical centres, or else by their first free parameter."""
        positions, order = positions.copy(), self._keys(positions).argsort()[..., None]
        self.rows(positions)[:] = np.take_along_axis(self.rows(positions), order, -2)
        return positions

    def starts(self, positions: np.ndarray, mode: Points) -> np.ndarray:
        """For the spectra's coordinates. Each peak takes those of the `mode`'s peak that is most
        like it, and peaks that take the same one divide its heights."""
        starts = np.tile(mode.modes, (len(positions), 1, 1))
        if not self.peaks:
            return starts
        rows, known = (self.rows(one)[..., : len(self.names)] for one in (positions, mode.position))
        weights = np.array([_TRAIT_WEIGHTS.get(name, 1.0) for name in self.names])
        nearest = (np.abs(rows[:, :, None] - known) @ weights).argmin(-1)
        own_rows = self.own_rows(starts)
        own_rows[:] = self.own_rows(mode.modes)[:, nearest].swapaxes(0, 1)
        if self.sharing.has_height:
            heights = np.abs(self.problem.chart.value("height", rows[..., 0])) + 1e-300
            together = times(nearest[:, None] == nearest[..., None], heights)
            own_rows[..., 0] *= (heights / together)[:, None]
        return starts

    def in_slots(self, coordinates: np.ndarray) -> np.ndarray:
        """The spectra's coordinates as a `Forward` takes them."""
        size = self.sharing.singles + self.slots * self.sharing.columns
        spread_out = np.zeros((*coordinates.shape[:-1], size))
        spread_out[..., self.places] = coordinates
        return spread_out

    def evaluate(
        self,
        positions: np.ndarray,
        starts: np.ndarray,
        steps: int,
        rounds: np.ndarray | int = 0,
        rng: np.random.Generator | None = None,
    ) -> Points:
        """After `steps` from the `starts`, and each spectrum's `rounds` of draws from `rng`.
        Without those, Laplace's approximation stands in for the estimates."""
        problem, arguments = self.problem, (padded(positions, self.capacity), self.used)
        population = jax.device_get(call(populations, problem.hierarchy, *arguments))
        given = self.used, population.mean, np.exp(population.log_spread.clip(max=40))
        shape, each_rounds = (len(problem.tiles), 2), np.full(len(problem.spectra), rounds, "i4")
        seeds = rng.integers(2**32, size=shape, dtype=np.uint32) if rng else np.zeros(shape, "u4")

        def of_tile(index: int) -> tuple[Integral, Guide]:
            tile, part = problem.tiles[index], slice(index * TILE, (index + 1) * TILE)
            some = self.in_slots(padded(starts[:, part], TILE, 1))
            effort = np.int32(steps), padded(each_rounds[part], TILE)
            return jax.device_get(call(integrate, tile, *given, some, seeds[index], *effort))

        integrals, guides = zip(*side_by_side(of_tile, range(len(seeds))), strict=True)
        with np.errstate(all="ignore"):
            laplace, each, modes, drawn = (
                np.concatenate(one, 1)[:, : len(problem.spectra)]
                for one in zip(*integrals, strict=True)
            )
            laplace = np.where(np.isnan(laplace), -np.inf, laplace)
            each = each if rng else laplace
            guide = Guide._make(np.sum(one, 0, float) for one in zip(*guides, strict=True))
            log_density, laplace = (
                np.nan_to_num(one.sum(1, float) + population.log_prior, False, *[-np.inf] * 3)
                for one in (each, laplace)
            )
            geometry = self._geometry(positions, population, guide)
        own = modes[..., self.places], drawn[..., self.places]
        return Points(positions, log_density, each, laplace, *geometry, *own)

    def _walls(self, positions: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """More curvature for a spread that the prior pulls up towards the data's bound. That rises
        exponentially, and with this Newton's step ends at the balance, and not far beyond."""
        walls, spreads = np.zeros_like(positions), np.s_[..., len(self.names) :]
        down, up = (-self.rows(one)[spreads] for one in (gradient, positions))
        more = 2 * LOG_SPREAD_SD * ((up - down) / np.log(up / down) - down)
        self.rows(walls)[spreads] = np.where((down > 0) & (up > down), more, 0)
        return walls

    def _geometry(
        self, positions: np.ndarray, population: Any, guide: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        jacobian = population.jacobian[..., : self.dimension].astype(float)
        by_mean, by_spread = np.split(jacobian, [population.mean.shape[1]], 1)
        gradient = times(jacobian.mT, guide.gradient)
        metric = by_mean.mT @ guide.mean_metric @ by_mean
        metric += self._walls(positions, gradient)[:, None] * np.eye(self.dimension)
        gradient += population.gradient[:, : self.dimension]
        # A spread that the data only bound from above has a curvature that Fisher's misses.
        bound = 2 * np.maximum(-guide.gradient[:, by_mean.shape[1] :, None], 0)
        metric += by_spread.mT @ (guide.spread_metric @ by_spread + bound * by_spread)
        if self.sharing.has_height:
            # Between overlapping peaks the metric is flat along a ridge that in truth bends away.
            signal = self.own_rows(guide.signal[:, self.places])[..., :1]
            bending = np.zeros_like(gradient)
            self.rows(bending)[..., : len(self.names)] = (1 + signal) ** -0.5
            metric *= 1 + bending[:, None] * np.eye(self.dimension)
        factor = _factor(metric)
        gradient = np.where(np.isfinite(gradient), gradient, 0)
        return factor, np.linalg.solve(factor, gradient[..., None])[..., 0]
