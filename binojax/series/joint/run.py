"""The chains of one K.

A sweep is a local move and then an independence move from a reference: a mixture of the local
Gaussians that the chains met during burn-in. The bridge to that reference gives the free energy.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from binojax.backend.threads import call
from binojax.exchange.reference import Reference
from binojax.exchange.stopping import Stage
from binojax.exchange.tally import SWEEPS_PER_BLOCK
from binojax.series.joint import moves
from binojax.series.joint.estimate import Estimate, estimate
from binojax.series.joint.integral import MOST_ROUNDS
from binojax.series.joint.marginal import POINTS, Marginal, Points, padded
from binojax.series.joint.pilot import rough_free_energy
from binojax.series.joint.restarts import unseen

DRAWS = 1024
_COMPONENTS = 256
_CONTENDING = 12.0  # nats, within which Laplace's approximation cannot rule a mode out
_NOISE = 0.3  # the variance to aim at in a log density; chains stick from about 2 on
_MOST_DISCREPANCY = 10.0  # nats that count, between two estimates of one spectrum's integral
_SETTLING_SWEEPS = 4
_REMEMBERED_BLOCKS = 4  # whose noise sets the rounds
# With shapes of their own, the noisiest states are too rare for burn-in to meet them.
_LEAST_ROUNDS_FOR_SHAPES = 3


def _draws(reference: Reference, seed: Array, active: Array) -> Array:
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    return reference.draw(key, SWEEPS_PER_BLOCK * POINTS, active)


class Run:
    """`drawn` are the spectra's coordinates in every `stride`-th kept sweep, and `mode` is the best
    point so far. The estimate may lack `unseen` nats of evidence, however long the run. `tick` is
    told of the blocks as they pass."""

    stage: Stage
    estimate: Estimate

    def __init__(
        self,
        marginal: Marginal,
        modes: Points,
        rng: np.random.Generator,
        tick: Callable[[int], None],
    ):
        self.marginal, self.mode, self._rng, self._tick = marginal, modes.taking(0), rng, tick
        self._active = np.arange(marginal.capacity) < marginal.dimension
        self.unseen, self._has_loose_peak = unseen(marginal, self.mode, rng), False
        count = len(marginal.problem.spectra)
        self._rounds, self._variances = np.ones(count, int), list[np.ndarray]()
        self._reference: Reference | None = None
        self._met: list[tuple[np.ndarray, np.ndarray]] = []
        rough = rough_free_energy(marginal, modes)
        starts = np.resize(np.flatnonzero(rough <= rough[0] + _CONTENDING), POINTS)
        self.points = self._evaluate(marginal.ordered(modes.position[starts]))
        self._forget()

    def _forget(self) -> None:
        self._records: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.drawn, self._stride = list[np.ndarray](), 1

    def _evaluate(self, positions: np.ndarray) -> Points:
        starts = self.marginal.starts(positions, self.mode)
        return self.marginal.evaluate(
            positions, starts, self.marginal.steps, self._rounds, self._rng
        )

    def _offers(self) -> np.ndarray:
        seed = self._rng.integers(2**32, size=2, dtype=np.uint32)
        drawn = np.asarray(call(_draws, self._reference, seed, self._active), float)
        return drawn.reshape(SWEEPS_PER_BLOCK, POINTS, -1)[..., : self.marginal.dimension]

    def _leap(self, offered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the log weights of the offers, and those and the positions of the chains."""
        here, there = self.points, self._evaluate(offered)
        both = padded(np.concatenate([here.position, offered]), self.marginal.capacity)
        densities = call(Reference.log_density, self._reference, both, self._active)
        at_here, at_there = np.asarray(densities, float).reshape(2, -1)
        at_there[~self.marginal.is_ordered(offered)] = np.inf
        self.points = moves.metropolis(self._rng, here, there, at_here - at_there)
        return there.log_density - at_there, here.log_density - at_here, here.position

    def _block(self, burn_in: bool, sweeps: int = SWEEPS_PER_BLOCK) -> None:
        offers = self._offers() if self._reference else None
        for sweep in range(sweeps):
            here, is_reborn = self.points, sweep % 4 == 1 and (burn_in or self._has_loose_peak)
            move = moves.rebirth if is_reborn and self.marginal.peaks else moves.langevin
            self.points = move(self._rng, self.marginal, self._evaluate, here)
            if burn_in:
                has_moved = not np.array_equal(self.points.position, here.position)
                self._has_loose_peak |= is_reborn and has_moved
                self._met.append((self.points.moved(self.points.pull), self.points.factor))
            record = None if offers is None else self._leap(offers[sweep])
            if record and not burn_in:
                self._keep(record)

    def _keep(self, record: tuple[np.ndarray, np.ndarray, np.ndarray]) -> None:
        if len(self._records) % self._stride == 0:
            self.drawn.append(self.points.drawn)
        self._records.append(record)
        if len(self.drawn) * POINTS >= 2 * DRAWS:
            self.drawn, self._stride = self.drawn[::2], 2 * self._stride

    def _share_out_rounds(self) -> None:
        """In proportion to each spectrum's noise, which is the cheapest way to a given sum of
        variances. A chain holds on to a lucky estimate, so its own show the rare large weights."""
        with np.errstate(invalid="ignore"):
            apart = np.abs(self.points.each - self._evaluate(self.points.position).each)
        apart = np.nan_to_num(apart).clip(max=_MOST_DISCREPANCY)
        self._variances.append(self._rounds * np.mean(apart**2, 0) / 2)
        noise = np.sqrt(np.mean(self._variances[-_REMEMBERED_BLOCKS:], 0))
        least = _LEAST_ROUNDS_FOR_SHAPES if self.marginal.has_own_shapes else 1
        self._rounds = np.rint(noise * noise.sum() / _NOISE).clip(least, MOST_ROUNDS).astype(int)

    def _tune(self) -> None:
        """Choose the start and the number of the spectra's draws, and the reference."""
        self._share_out_rounds()
        if self.points.laplace.max() > self.mode.laplace:
            self.mode = self.points.taking(self.points.laplace.argmax())
        # Luck with fewer draws could hold a chain for ever.
        anew = self._evaluate(self.points.position)
        self.points = self.points.updated(np.isfinite(anew.log_density), anew)

        means, factors = (np.concatenate(one) for one in zip(*self._met, strict=True))
        # Later states are truer to the posterior, and earlier ones keep the lesser modes in reach.
        recency = np.arange(1.0, len(means) + 1)
        chosen = self._rng.choice(len(means), _COMPONENTS, False, recency / recency.sum())
        size, dimension = self.marginal.capacity, self.marginal.dimension
        whole = np.tile(np.eye(size), (_COMPONENTS, 1, 1))
        whole[:, :dimension, :dimension] = factors[chosen]
        fields: Any = padded(means[chosen], size), whole, np.linalg.inv(whole)
        self._reference = jax.device_put(Reference(*fields))

    def advance(self, stage: Stage) -> None:
        for _ in range(stage.burn_in):
            self._block(True)
            self._tune()
            self._tick(1)
        if stage.burn_in:
            self._block(True, _SETTLING_SWEEPS)
            self._forget()
        for _ in range(stage.sampling):
            self._block(False)
            self._tick(1)
        found = estimate(*map(np.array, zip(*self._records, strict=True)))
        labellings, problem = math.lgamma(self.marginal.peaks + 1), self.marginal.problem
        offset = problem.constant + problem.log_mass(self.marginal.peaks) - labellings
        self.estimate, self.stage = found._replace(free_energy=found.free_energy + offset), stage
