"""The search for alpha: down from a large value to a bracket, then bisection with acceleration.

chi2 can pause on a plateau, between well and badly measured directions, and a rule's equation may
hold there by accident. So the first crossing is only held, and the descent looks on until either
it finds a clearly better fit or none can exist.

One loop does all of this, so that Newton's method is compiled once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from binojax.maxent.newton import LOOSE_TOLERANCE, Dual, Point, chi2_floor, maximise, origin
from binojax.maxent.rules import Gap, Rule
from binojax.maxent.solution import Status

MAX_STEPS = 96
_MAX_FAILURES = 3
_FIRST_STRIDE, _MAX_STRIDE = 2.0, 3.0
# In units of chi2, net of the cost in complexity.
_CLEARLY_BETTER = 6.0
# This far above the starting log alpha, rho is the default model to three digits.
_TOP = 7.0
_RUNNING = -1


def choose[Tree](condition: Array, first: Tree, second: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


class _Mark(NamedTuple):
    log_alpha: Array
    gap: Array


class _State(NamedTuple):
    """`high` and `low` bracket the root, and are infinite until found.

    While `looking` past the crossing at `held`, `passed` is the latest alpha with a positive gap.
    """

    point: Point
    held: Point
    looking: Array
    high: _Mark
    low: _Mark
    passed: _Mark
    previous: _Mark
    next_log_alpha: Array
    stride: Array
    failures: Array
    steps: Array
    status: Array
    path: Array


class Found(NamedTuple):
    """`is_default` says that the answer is the default model, whatever `point` holds."""

    point: Point
    is_default: Array
    status: Array
    path: Array


def _look_ahead(dual: Dual, rule: Rule, held: Point, point: Point) -> tuple[Array, Array]:
    """Whether `point` is clearly better than `held`, and whether a smaller alpha still could be."""
    cost = point.measures.complexity - held.measures.complexity + _CLEARLY_BETTER

    def beats(misfit: Array, chi2: Array) -> Array:
        return rule.misfit(held.measures) - misfit > cost * rule.noise_variance(chi2, dual.points)

    floor = chi2_floor(dual, point)
    if rule.aims_at_target:
        floor = jnp.maximum(floor, dual.points)
    room = beats(floor, floor) & (point.measures.chi2 > floor + 1)
    return beats(rule.misfit(point.measures), point.measures.chi2), room


def _next_log_alpha(here: _Mark, gap: Gap, state: _State) -> Array:
    run = here.log_alpha - state.previous.log_alpha
    derivative = jnp.where(gap.exact, gap.derivative, (here.gap - state.previous.gap) / run)
    root = here.log_alpha - here.gap / derivative
    high, low = state.high.log_alpha, state.low.log_alpha
    progress = jnp.abs(here.gap) < jnp.abs(state.previous.gap)
    inside = jnp.where((low < root) & (root < high) & progress, root, (low + high) / 2)
    aims = gap.exact & (derivative > 0) & ~state.looking
    stride = jnp.where(
        aims, jnp.minimum(jnp.abs(here.gap / derivative), state.stride), state.stride
    )
    down = state.looking | jnp.isinf(low)
    outside = here.log_alpha + jnp.where(down, -stride, stride)
    return jnp.where(down | jnp.isinf(high), outside, inside)


def _advance(dual: Dual, rule: Rule, state: _State, point: Point, failed: Array) -> _State:
    """Move the bracket, given a point whose gap has a sure sign or a descent that has `failed`."""
    gap = rule.gap(point.measures, dual.points)
    here = _Mark(point.measures.log_alpha, gap.value)
    above = gap.value > 0
    better, _ = _look_ahead(dual, rule, state.held, point)
    passed = choose(above, here, state.passed)
    release = state.looking & better & (passed.log_alpha < state.low.log_alpha)
    looking = state.looking & ~release
    crossing = ~above & (release | jnp.isinf(state.low.log_alpha))
    high = choose(looking, state.high, passed)
    low = state.low._replace(log_alpha=jnp.where(release, -jnp.inf, state.low.log_alpha))
    low = choose(~looking & ~above, here, low)
    held = choose(crossing, point, state.held)

    _, room = _look_ahead(dual, rule, held, point)
    onward = (looking | (crossing & ~gap.exact)) & room & ~failed
    back = looking & ~onward
    easy, hard = point.iterations <= 2, point.iterations >= 5
    stride = jnp.minimum(state.stride * jnp.where(easy, 1.3, jnp.where(hard, 0.7, 1)), _MAX_STRIDE)
    state = state._replace(
        point=choose(back, held, point),
        held=held,
        looking=onward,
        high=high,
        low=low,
        passed=choose(back, high, passed),
        previous=choose(back, high, state.previous),
        stride=jnp.where(back, _FIRST_STRIDE, stride),
        failures=jnp.where(back, 0, state.failures),
    )
    here = choose(back, low, here)
    gap = gap._replace(exact=gap.exact & ~back)
    return state._replace(next_log_alpha=_next_log_alpha(here, gap, state), previous=here)


def _step(dual: Dual, rule: Rule, top: Array, state: _State) -> _State:
    single = dual.rows.dtype == jnp.float32
    tolerance, rounding_limit = (1e-5, 1e-2) if single else (1e-10, 1e-5)
    last = state.point
    point = maximise(dual, last, state.next_log_alpha, LOOSE_TOLERANCE)
    at = point.measures
    gap = rule.gap(at, dual.points)
    sound = jnp.isfinite(point.error + gap.value)
    repeated = at.log_alpha == last.measures.log_alpha
    uncertainty = jnp.where(gap.exact, point.error, jnp.maximum(point.error, point.change))
    stalled = repeated & (point.change > last.change / 2) & (point.change < rounding_limit)
    settled = stalled | (uncertainty <= tolerance)
    sure = sound & (settled | (jnp.abs(gap.value) > 2 * uncertainty))

    failures = state.failures + ~sound
    failed = (failures >= _MAX_FAILURES) | (state.looking & (state.steps >= MAX_STEPS // 2))
    nearer = last.measures.log_alpha + (at.log_alpha - last.measures.log_alpha) / 4
    retry = state._replace(
        next_log_alpha=nearer, stride=jnp.abs(nearer - last.measures.log_alpha), failures=failures
    )
    # A sign in doubt costs one more Newton step at the same alpha.
    unmoved = choose(sound, state._replace(point=point), retry)
    moved = _advance(dual, rule, state, choose(sound, point, last), failed)
    new = choose(sure | (failed & state.looking), moved, unmoved)

    closed = new.high.log_alpha - new.low.log_alpha < 10 * tolerance
    met = settled & (jnp.abs(gap.value) <= jnp.maximum(tolerance, 2 * uncertainty))
    root = sure & ~state.looking & (met | closed)
    at_top = sure & ~state.looking & ~gap.exact & (at.log_alpha > top) & (gap.value <= 0)
    gave_up = (failed & ~state.looking) | (state.steps >= MAX_STEPS - 1)
    unreachable = jnp.array(False)
    if rule.strict:
        end = new.point.measures
        flat = 10 * end.slope < end.chi2 - dual.points
        unreachable = flat & (gave_up | (chi2_floor(dual, new.point) > dual.points))
    status = jnp.select(
        [root & gap.exact, root, at_top, unreachable, gave_up],
        [
            int(status)
            for status in (
                rule.exact_status,
                rule.inexact_status,
                rule.default_status,
                Status.unreachable,
                Status.failed,
            )
        ],
        _RUNNING,
    )
    row = jnp.where(sure, jnp.stack([jnp.exp(at.log_alpha), at.chi2]), jnp.nan)
    return new._replace(
        steps=state.steps + 1,
        status=status.astype(jnp.int32),
        path=state.path.at[state.steps].set(row),
    )


def search(dual: Dual, rule: Rule) -> Found:
    start = origin(dual)
    log_alpha, chi2 = start.measures.log_alpha, start.measures.chi2
    fits = (chi2 <= dual.points) & rule.aims_at_target
    status = jnp.where(fits, int(Status.default_fits), _RUNNING)
    status = jnp.where(jnp.isfinite(log_alpha + chi2), status, int(Status.failed))
    infinity = jnp.full_like(log_alpha, jnp.inf)
    unknown = _Mark(infinity, infinity)
    state = _State(
        point=start,
        held=start,
        looking=jnp.array(False),
        high=unknown,
        low=_Mark(-infinity, -infinity),
        passed=unknown,
        previous=unknown,
        next_log_alpha=rule.first_log_alpha(log_alpha - 1),
        stride=jnp.full_like(log_alpha, _FIRST_STRIDE),
        failures=jnp.int32(0),
        steps=jnp.int32(0),
        status=status.astype(jnp.int32),
        path=jnp.full((MAX_STEPS, 2), jnp.nan, log_alpha.dtype),
    )
    top = log_alpha + _TOP
    end = lax.while_loop(
        lambda state: state.status == _RUNNING, lambda state: _step(dual, rule, top, state), state
    )
    at = end.point.measures
    is_default = fits | ((at.log_alpha > top) & ~rule.gap(at, dual.points).exact)
    return Found(end.point, is_default, end.status, end.path)
