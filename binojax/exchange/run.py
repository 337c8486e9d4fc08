"""The host's side of one run: burn in, sample, and go on for as long as the caller asks."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from binojax.exchange.estimate import MIN_EFFECTIVE_SIZE, Estimate, estimate
from binojax.exchange.sampler import State, advance
from binojax.exchange.tally import SWEEPS_PER_BLOCK
from binojax.exchange.target import Target

BURN_IN_BLOCKS = 6
_FIRST_BLOCKS = 8
_BRIEF_BLOCKS = 2, 2
_GROWTH = 0.15
_RETUNING_BLOCKS = 3
_LONG_ENOUGH_BLOCKS = 64  # to have taught the reference something new
_HARD_SWEEPS = 3000


def advance_blocks(target: Target, state: State, burn_in: Array, blocks: Array) -> State:
    """`blocks` blocks, of which the first `burn_in` are burn-in."""
    return jax.lax.fori_loop(
        0, blocks, lambda block, state: advance(target, state, block < burn_in), state
    )


class Run:
    """`call` runs a pure function on its arguments, compiled. A `brief` run starts with only enough
    for a rough estimate."""

    def __init__(
        self,
        target: Target,
        state: State,
        call: Callable[..., Any],
        max_sweeps: int,
        brief: bool = False,
    ):
        self.target, self.state, self._call = target, state, call
        self._budget = max(max_sweeps // SWEEPS_PER_BLOCK, BURN_IN_BLOCKS + _FIRST_BLOCKS)
        self._spent = self._kept = 0
        self._least_need = math.inf
        self._advance(*(_BRIEF_BLOCKS if brief else (BURN_IN_BLOCKS, _FIRST_BLOCKS)))

    @property
    def exhausted(self) -> bool:
        return self._spent >= self._budget

    @property
    def sweeps(self) -> int:
        """So far, burn-in included."""
        return self._spent * SWEEPS_PER_BLOCK

    def _advance(self, burn_in: int, kept: int) -> None:
        # Short calls let Ctrl-C through.
        for done in range(0, burn_in + kept, 16):
            counts = np.int32(burn_in - done), np.int32(min(16, burn_in + kept - done))
            self.state = self._call(advance_blocks, self.target, self.state, *counts)
        self._spent += burn_in + kept
        self._kept = kept if burn_in else self._kept + kept
        self.estimate: Estimate = jax.device_get(self._call(estimate, self.target, self.state))

    def shortfall(self, error: float, tolerance: float, needs_samples: bool) -> float:
        """About how many times longer the run must be for its error and its sample size."""
        size = MIN_EFFECTIVE_SIZE / max(float(self.estimate.effective_size), 1.0)
        return max((error / tolerance) ** 2, size if needs_samples else 0)

    def extend(self, shortfall: float) -> None:
        """Sample on. A run that is far from done has little to lose, so it counts all it has done
        as burn-in, and starts again with a ladder and a reference that have learnt from it."""
        if self._spent < BURN_IN_BLOCKS:
            return self._advance(BURN_IN_BLOCKS - _BRIEF_BLOCKS[0], _FIRST_BLOCKS)
        left = self._budget - self._spent
        # One visit to a rare mode spoils a forecast for a while, so the most hopeful one counts.
        self._least_need = min(self._least_need, max(shortfall, 1) * self._kept)
        outgrown = self._kept >= min(2 * (self._spent - self._kept), _LONG_ENOUGH_BLOCKS)
        # Starting again only helps if mixing, and not the tolerance, is what holds the run up.
        slow = self.estimate.effective_size < MIN_EFFECTIVE_SIZE or shortfall == math.inf
        if shortfall > 2.5 and outgrown and slow and left > self._spent:
            if _HARD_SWEEPS < self._least_need * SWEEPS_PER_BLOCK < math.inf:
                width = dataclasses.replace(self.state.width, hard=True)
                self.state = self.state._replace(width=width)
            self._advance(_RETUNING_BLOCKS, min(self._kept // 2, _LONG_ENOUGH_BLOCKS // 4))
        else:
            self._advance(0, min(left, max(3, int(_GROWTH * self._spent))))
