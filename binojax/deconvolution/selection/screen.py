"""The best lines of one model, by greedy changes and Laplace's approximation.

A family is a rich model with some parameters held, and a baseline is data, so that one small
program serves every model that the automatic choice compares.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from binojax.backend.threads import call
from binojax.deconvolution import pilot
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import Problem
from binojax.deconvolution.spacing import mutual_distances
from binojax.deconvolution.thresholds import LEAST_GAIN, MOST_LOSS
from binojax.model.parameter import Parameter

_SLOTS = (6, 12, 22, 40)
_BIRTHS, _SPLITS, _DEATHS = 3, 2, 2  # tried before a count is taken as the best
_WIDTH_STEP = 1.6

Values = dict[str, np.ndarray]


class Trial(NamedTuple):
    """A mode. `single` and `lines` hold the free parameters, under the names of a fit's samples
    and with positions measured from the window's middle. `lines` also has every `center`, `fwhm`
    and `height`, and as `doubt` the height's relative error. `cost` is minus the log posterior.
    Over the points, `signal` is the
    lines' sum, `mean` the expected data, and `variance` that of the noise alone."""

    free_energy: float
    cost: float
    single: dict[str, float]
    lines: Values
    signal: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    weight: np.ndarray

    @property
    def peaks(self) -> int:
        return len(self.lines["center"])

    def keeping(self, kept: np.ndarray) -> "Trial":
        return self._replace(lines={name: one[kept] for name, one in self.lines.items()})

    def adding(self, **line: float) -> "Trial":
        lines = {name: np.append(one, line.get(name, np.nan)) for name, one in self.lines.items()}
        return self._replace(lines=lines)

    def distances(self) -> np.ndarray:
        """Between each two lines, in their widths."""
        return np.where(np.eye(self.peaks, dtype=bool), np.inf, mutual_distances(self.lines))


NOTHING = Trial(
    math.inf,
    math.inf,
    {},
    dict.fromkeys(("center", "fwhm", "height"), np.zeros(0)),
    *[np.zeros(0)] * 4,
)


def padded_size(points: int) -> int:
    """Coarser than the sampler's, since here compiling costs more than running."""
    return max(2 ** (points - 1).bit_length(), 256) if points <= 2048 else 1024 * -(-points // 1024)


def _names(problem: Problem) -> list[str]:
    return [
        f"{block.name}.{name}" for block in problem.forward.single_blocks for name in block.names
    ]


def values_of(problem: Problem, trial: Trial, slots: int) -> np.ndarray:
    """Laid out like a position, with NaN for whatever `trial` does not say."""
    rows = np.full((len(problem.forward.peak.free), slots), np.nan)
    for row, name in zip(rows, problem.forward.peak.names, strict=True):
        row[: trial.peaks] = trial.lines.get(name, np.nan)
    return np.concatenate([[trial.single.get(name, np.nan) for name in _names(problem)], *rows])


def position_of(posterior: Posterior, values: Array) -> Array:
    everything = dataclasses.replace(posterior, free=jnp.ones(len(values), bool))
    # Empty slots get the prior's middle.
    return everything.each(Parameter.nearest_coordinate, values)


def settle(posterior: Posterior, values: Array, goal: Array) -> tuple[Array, Array, Any, Array]:
    """Descend from `values`. Returns what a `Trial` holds."""
    forward, likelihood = posterior.forward, posterior.likelihood
    modes = pilot.descend(posterior, position_of(posterior, values)[None], goal)
    mode = jax.tree.map(lambda one: one[0], modes)
    free_energy, sd = pilot.laplace(posterior, mode)
    singles, rows = forward.split(mode.position)
    lines: Any = jax.vmap(forward.peak_values, (None, 0))(singles, rows)
    first = forward.peak.free[0]
    doubt = forward.split(sd)[1][:, 0] * jnp.exp(first.log_slope(rows[:, 0])) / lines["height"]
    signal = forward.peaks_curve(singles, rows, posterior.used)
    mean = forward.mean(singles, signal)
    mean += likelihood.under(singles, mean)
    stated = [
        one for block in forward.single_blocks for one in block.each(Parameter.value, singles)
    ]
    curves = jnp.stack([signal, mean, likelihood.variance(singles, mean) + 0 * mean])
    return (
        jnp.stack([free_energy, mode.cost]),
        jnp.array(stated),
        lines | {"doubt": jnp.abs(doubt)},
        curves,
    )


class Screen:
    """`held` fixes parameters by name, as in "eta" or "noise.sigma"."""

    def __init__(self, problem: Problem, held: Mapping[str, float], most: int) -> None:
        self.problem, self.held, self.most = problem, held, most
        self._names, points = _names(problem), len(problem.spectrum)
        self._x = problem.forward.axis.x[:points]
        weight = problem.likelihood.weight
        self._weight = np.ones(points) if weight is None else np.asarray(weight, float)[:points]

    def settled(self, start: Trial, goal: float = math.inf) -> Trial:
        """It gives up where the cost cannot come down to `goal`."""
        problem, peaks = self.problem, start.peaks
        slots = next(one for one in _SLOTS if one >= peaks)
        names = [*self._names, *np.repeat(problem.forward.peak.names, slots)]
        held = np.array([self.held.get(name, np.nan) for name in names])
        free: Any = np.isnan(held)
        posterior = dataclasses.replace(problem.posterior(peaks, slots), free=free)
        values = np.where(free, values_of(problem, start, slots), held)
        found = jax.device_get(call(settle, posterior, values, np.float64(goal)))
        (free_energy, cost), single, lines, curves = jax.tree.map(np.float64, found)
        signal, mean, variance = curves[:, : len(self._x)]
        kept = {"center", "fwhm", "height", "doubt", *problem.forward.peak.names} - set(self.held)
        return Trial(
            float(np.nan_to_num(free_energy, nan=math.inf) + problem.constant),
            float(cost),
            {k: one for k, one in zip(self._names, single, strict=True) if k not in self.held},
            {name: lines[name][:peaks] for name in kept},
            signal,
            mean,
            variance,
            self._weight,
        )

    def _pull(self, trial: Trial) -> tuple[np.ndarray, np.ndarray]:
        """Each point's residual in the lines' direction, and its precision."""
        residual = float(self.problem.forward.sign) * (self.problem.spectrum.y - trial.mean)
        return residual, trial.weight / trial.variance

    def _births(self, trial: Trial) -> Iterator[Trial]:
        """Where a box of any width stands highest above its two sides."""
        (residual, precision), x = self._pull(trial), self._x
        sums = np.cumsum(np.pad([precision * residual, precision], ((0, 0), (1, 0))), axis=1)
        narrowest, widest = self.problem.widths
        widths = np.geomspace(narrowest, widest, 2 + int(math.log(widest / narrowest, _WIDTH_STEP)))

        def within(reach: np.ndarray) -> np.ndarray:
            edges = np.searchsorted(x, x[None] + np.array([-1, 1])[:, None, None] * reach[:, None])
            return sums[:, edges[1]] - sums[:, edges[0]]

        (push, stiffness), (wide_push, wide_stiffness) = within(widths / 2), within(2 * widths)
        # The baseline gives way to part of it.
        height = push / stiffness - 0.5 * wide_push / wide_stiffness
        gain = np.maximum(height, 0) ** 2 * stiffness / 2
        for _ in range(_BIRTHS):
            row, column = np.unravel_index(np.argmax(gain), gain.shape)
            if not gain[row, column] > LEAST_GAIN:
                return
            line = {"center": x[column], "fwhm": widths[row], "height": 1.3 * height[row, column]}
            yield trial.adding(**line)
            gain[max(row - 2, 0) : row + 3, np.abs(x - x[column]) < widths[row]] = 0

    def _splits(self, trial: Trial) -> Iterator[Trial]:
        """Of the lines that fit worst."""
        (residual, precision), lines = self._pull(trial), trial.lines
        near = np.abs(self._x[None] - lines["center"][:, None]) < 1.5 * lines["fwhm"][:, None]
        power = near @ (precision * residual**2 - trial.weight)
        for index in np.argsort(-power)[:_SPLITS]:
            if power[index] / 2 + np.sqrt(near[index] @ trial.weight) < LEAST_GAIN:
                return
            line = {name: one[index] for name, one in lines.items()}
            for side in (-1, 1):
                pair = trial.keeping(np.arange(trial.peaks) != index)
                for shift, share in ((-0.15, 0.9), (0.42, 0.45)):
                    center = line["center"] + side * shift * line["fwhm"]
                    sizes = {"fwhm": 0.75 * line["fwhm"], "height": share * line["height"]}
                    pair = pair.adding(**line | sizes | {"center": center})
                yield pair

    def _deaths(self, trial: Trial) -> Iterator[Trial]:
        loss = trial.lines["doubt"] ** -2 / 2
        for index in np.argsort(loss)[:_DEATHS]:
            if not loss[index] > MOST_LOSS:
                yield trial.keeping(np.arange(trial.peaks) != index)
        # The nearest two may be one line, even where each is well determined.
        if trial.peaks > 1 and (apart := trial.distances()).min() < 1:
            pair = list(np.unravel_index(apart.argmin(), apart.shape))
            center, fwhm, height = (trial.lines[key][pair] for key in ("center", "fwhm", "height"))
            area = height * fwhm
            middle, width = (np.average(one, weights=area) for one in (center, fwhm))
            width = math.hypot(width, np.ptp(center))
            rest = trial.keeping(~np.isin(np.arange(trial.peaks), pair))
            yield rest.adding(center=middle, fwhm=width, height=area.sum() / width)

    def _improved(self, trial: Trial, starts: Iterator[Trial]) -> Trial | None:
        # A line's three parameters cost at least the first, and seldom more than the second.
        found = (
            self.settled(start, trial.cost + (-2 if start.peaks > trial.peaks else MOST_LOSS / 2))
            for start in starts
        )
        return next((one for one in found if one.free_energy < trial.free_energy), None)

    def _additions(self, trial: Trial) -> Iterator[Trial]:
        yield from self._births(trial)
        yield from self._splits(trial)

    def pruned(self, trial: Trial) -> Trial:
        while better := self._improved(trial, self._deaths(trial)):
            trial = better
        return trial

    def grown(self, trial: Trial, most: int | None = None) -> Trial:
        """With up to `most` lines, from a trial that has settled in this screen."""
        trial, most = self.pruned(trial), min(self.most, self.most if most is None else most)
        while True:
            before = trial
            while trial.peaks < most and (better := self._improved(trial, self._additions(trial))):
                trial = better
            if trial is before or (fewer := self.pruned(trial)) is trial:
                return trial
            trial = fewer
