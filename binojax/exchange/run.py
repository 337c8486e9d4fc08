"""One row of the driver: a target, its state, and the latest estimate."""

from collections.abc import Callable

import numpy as np

from binojax.exchange.driver import Driver
from binojax.exchange.estimate import Estimate, estimate
from binojax.exchange.step import Moves, State, advance, advance_blocks
from binojax.exchange.stopping import Stage, budget_of, first_stage, next_stage
from binojax.exchange.tally import SWEEPS_PER_BLOCK
from binojax.exchange.target import Target


class Run:
    """Its `state`, `stage` and `estimate` change together, so a cancelled run is still whole.
    `tick` is told of the blocks as they pass."""

    stage: Stage
    estimate: Estimate

    def __init__(
        self,
        driver: Driver,
        target: Target,
        state: State,
        max_sweeps: int,
        tick: Callable[[int], None] = lambda blocks: None,
    ):
        self.target, self.width, self.budget = target, state.width, budget_of(max_sweeps)
        self._driver, self._tick = driver, tick
        self._target, self.state = driver.keep(target), driver.keep(state)

    @property
    def exhausted(self) -> bool:
        return self.stage.spent >= self.budget

    @property
    def sweeps(self) -> int:
        """So far, burn-in included."""
        return self.stage.spent * SWEEPS_PER_BLOCK

    def expect(self) -> None:
        self._driver.expect(self.width.rows, estimate, self._target, self.state)

    def first(self, brief: bool = False) -> Stage:
        return first_stage(self.width.chains, brief)

    def next(self, shortfall: float) -> Stage:
        left = self.budget - self.stage.spent
        return next_stage(self.stage, self.estimate, shortfall, self.width.chains, left)

    async def advance(self, stage: Stage) -> None:
        driver, width, state = self._driver, self.width, self.state
        blocks, moves = stage.burn_in + stage.sampling, Moves(stage.hard)
        # Short calls let Ctrl-C through, and let the rows of a launch differ in their stages.
        most = 1 if driver.table or width.lockstep or width.tile == 1 else 16
        for done in range(0, blocks, most):
            burn_in, count = stage.burn_in - done, min(most, blocks - done)
            if width.lockstep:
                step: tuple = advance, self._target, state, np.bool(burn_in > 0)
            else:
                step = advance_blocks, self._target, state, np.int32(burn_in), np.int32(count)
            state = await driver.hold(width.rows, *step, moves)
            self._tick(count)
        self.estimate = await driver.ask(width.rows, estimate, self._target, state)
        self.state, self.stage = state, stage
