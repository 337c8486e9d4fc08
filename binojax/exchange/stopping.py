"""Whether a run has converged, and if not, what it does next. Pure functions of its estimate."""

import enum
import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from binojax.exchange.estimate import Estimate
from binojax.exchange.tally import SWEEPS_PER_BLOCK

MAX_RHAT = 1.1
MIN_EFFECTIVE_SIZE = 400
MIN_ROUND_TRIPS = 2

# Blocks of burn-in and of sampling. Many chains learn and gather as much in fewer.
_BRIEF, _FIRST, _FIRST_OF_MANY = (2, 2), (6, 8), (4, 4)
_GROWTH = 0.15
_RETUNING_BLOCKS = 3
_LONG_ENOUGH_BLOCKS = 64  # to have taught the reference something new
_HARD_SWEEPS = 3000


class Status(enum.IntEnum):
    """The first condition that a run has yet to meet. More sweeps cure all but the first two."""

    CONVERGED = 0
    BAD_INPUT = 1
    IMPOSSIBLE = 2
    CHAINS_DISAGREE = 3
    FEW_ROUND_TRIPS = 4
    ESTIMATES_DISAGREE = 5
    FEW_SAMPLES = 6
    ERROR_TOO_LARGE = 7


def mixing(estimate: Estimate, slack: float = 1, guard_slack: float = 1) -> dict[Status, Array]:
    """Whether each condition is met, under the status that a run has if it is not. A bridge sees
    only the modes that the cold chains visited, so the ladder's dissent marks a missed one."""
    allowance = 4 * (estimate.stepping_stone_error**2 + (guard_slack * estimate.error) ** 2) ** 0.5
    return {
        Status.CHAINS_DISAGREE: estimate.rhat < 1 + (MAX_RHAT - 1) * slack,
        Status.FEW_ROUND_TRIPS: estimate.round_trips >= MIN_ROUND_TRIPS,
        Status.ESTIMATES_DISAGREE: abs(estimate.stepping_stone - estimate.free_energy) <= allowance,
    }


def status_of(estimate: Estimate, tolerance: Array | float) -> Array:
    """As one integer, which passes through `jit` and `vmap`."""
    met = {
        Status.IMPOSSIBLE: estimate.free_energy != jnp.inf,
        **mixing(estimate),
        Status.FEW_SAMPLES: estimate.effective_size >= MIN_EFFECTIVE_SIZE,
        Status.ERROR_TOO_LARGE: estimate.error < tolerance,
    }
    unmet = list(map(jnp.logical_not, met.values()))
    return jnp.select(unmet, list(map(int, met)), int(Status.CONVERGED)).astype(jnp.int32)


def shortfall(estimate: Estimate, error: float, tolerance: float, needs_samples: bool) -> float:
    """About how many times longer the run must be for this error and its sample size."""
    size = MIN_EFFECTIVE_SIZE / max(float(estimate.effective_size), 1.0)
    return max((error / tolerance) ** 2, size if needs_samples else 0)


class Stage(NamedTuple):
    """Blocks of `burn_in` and then of `sampling`, after which a run has `spent` so many and `kept`
    so many. It is `hard` if it takes the costly moves, and may `need` this many kept ones."""

    burn_in: int
    sampling: int
    spent: int
    kept: int
    hard: bool = False
    need: float = math.inf

    def then(self, burn_in: int, sampling: int) -> "Stage":
        kept = sampling + (0 if burn_in else self.kept)
        return Stage(burn_in, sampling, self.spent + burn_in + sampling, kept, self.hard, self.need)


def budget_of(max_sweeps: int) -> int:
    return max(max_sweeps // SWEEPS_PER_BLOCK, sum(_FIRST))


def first_stage(chains: int, brief: bool = False) -> Stage:
    """A `brief` one is only enough for a rough estimate."""
    return Stage(0, 0, 0, 0).then(*(_BRIEF if brief else _FIRST_OF_MANY if chains > 8 else _FIRST))


def next_stage(last: Stage, estimate: Estimate, shortfall: float, chains: int, left: int) -> Stage:
    """A run that is far from done has little to lose, so it counts all it has done as burn-in, and
    starts again with a ladder and a reference that have learnt from it."""
    if last.spent == sum(_BRIEF):
        first = first_stage(chains)
        return last.then(first.burn_in - last.burn_in, first.sampling)
    # One visit to a rare mode spoils a forecast for a while, so the most hopeful one counts.
    last = last._replace(need=min(last.need, max(shortfall, 1) * last.kept))
    outgrown = last.kept >= min(2 * (last.spent - last.kept), _LONG_ENOUGH_BLOCKS)
    # Starting again only helps if mixing, and not the tolerance, is what holds the run up.
    slow = estimate.effective_size < MIN_EFFECTIVE_SIZE or shortfall == math.inf
    if shortfall > 2.5 and outgrown and slow and left > last.spent:
        last = last._replace(
            hard=last.hard or _HARD_SWEEPS < last.need * SWEEPS_PER_BLOCK < math.inf
        )
        return last.then(_RETUNING_BLOCKS, min(last.kept // 2, _LONG_ENOUGH_BLOCKS // 4))
    return last.then(0, min(left, max(3, int(_GROWTH * last.spent))))
