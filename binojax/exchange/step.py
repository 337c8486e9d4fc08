"""Replica exchange as pure functions. A sweep explores, swaps and records; a block is 16 sweeps."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from binojax.exchange import trips
from binojax.exchange.ladder import RUNG_MULTIPLE, Ladder, geometric_ladder, respace, swap
from binojax.exchange.reference import (
    TRIES,
    Offers,
    Reference,
    leap,
    log_weights,
    make_offers,
    refresh,
)
from binojax.exchange.tally import SWEEPS_PER_BLOCK, ColdRecord, Tally, empty_tally, record
from binojax.exchange.target import Effort, LocalGaussian, Target
from binojax.exchange.width import Width

_COMPONENTS = 128


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Moves:
    """`hard` is for a run that mixes too slowly with the cheap moves. It is static, so that the
    costly ones are compiled only if they are needed."""

    hard: bool = False


class Replicas(NamedTuple):
    position: Float[Array, "capacity chains dimension"]
    energy: Float[Array, "capacity chains"]
    marks: trips.Marks
    tuning: Float[Array, "capacity settings"]


class State(NamedTuple):
    """`pool` always gathers Gaussians, but becomes the `reference` only during burn-in."""

    key: PRNGKeyArray
    replicas: Replicas
    ladder: Ladder
    tally: Tally
    reference: Reference
    pool: LocalGaussian
    tuned_blocks: Int[Array, ""]
    blocks: Int[Array, ""]
    width: Width


def init(
    target: Target, key: PRNGKeyArray, starts: Array, energy_range: Array, width: Width
) -> State:
    """Deal `starts` out over the replicas, with the first of them at the cold end.

    `energy_range` is roughly how far the prior's energies lie above the posterior's.
    """
    ladder = geometric_ladder(energy_range, target.annealed, width.capacity)
    shape = (width.capacity, width.chains)
    depth = ladder.rungs - 1 - jnp.arange(width.capacity)
    dealt = (width.chains * depth[:, None] + jnp.arange(width.chains)[None]) % len(starts)
    replicas = Replicas(
        position=starts[dealt],
        energy=jnp.zeros(shape),
        marks=jnp.zeros((*shape, 2), jnp.uint32),
        tuning=jnp.tile(target.initial_tuning()[None], (width.capacity, 1)),
    )
    dimension = starts.shape[1]
    tally = empty_tally(*shape, dimension, jnp.zeros(()))
    identities = jnp.tile(jnp.eye(dimension)[None], (_COMPONENTS, 1, 1))
    pool = LocalGaussian(jnp.zeros((_COMPONENTS, dimension)), identities)
    reference = Reference(*pool, identities)
    return State(key, replicas, ladder, tally, reference, pool, jnp.int32(0), jnp.int32(0), width)


def _visit(
    target: Target, rungs: tuple[Array, ...], rate: Array, effort: Effort
) -> tuple[tuple[Array, ...], LocalGaussian]:
    """From some rungs' keys, beta, position and tuning, to their position, energy and tuning."""
    keys, beta, position, tuning = rungs
    flat = jax.vmap(functools.partial(target.explore, effort=effort))(
        keys.reshape(-1),
        position.reshape(-1, position.shape[-1]),
        jnp.repeat(beta, keys.shape[1]),
        jnp.repeat(tuning, keys.shape[1], axis=0),
    )
    done = jax.tree.map(lambda one: one.reshape(*keys.shape, *one.shape[1:]), flat)
    adapted = jax.vmap(target.adapt, (0, 0, 0, None))(tuning, done.position, done.news, rate)
    energy = jnp.where(jnp.isnan(done.energy), jnp.inf, done.energy)
    return (done.position, energy, jnp.where(rate > 0, adapted, tuning)), done.nearby


def _explore_by_tiles(
    target: Target, state: State, key: PRNGKeyArray, sweep: Array, rate: Array, hard: bool
) -> tuple[Replicas, LocalGaussian]:
    """One sweep of Metropolis updates in every replica in use, and the cold ones' Gaussians."""
    width, rungs = state.width, state.ladder.rungs
    keys = jax.random.split(key, (width.capacity, width.chains))

    def tile(index: Array, carried: tuple) -> tuple[Replicas, LocalGaussian]:
        (position, energy, marks, tuning), start = carried[0], index * width.tile
        wholes = keys, state.ladder.beta, position, tuning
        parts = tuple(lax.dynamic_slice_in_dim(whole, start, width.tile) for whole in wholes)
        is_cold = start + RUNG_MULTIPLE >= rungs
        effort = Effort(is_cold | (sweep % (2 if hard else 4) == 0), hard, is_cold)
        parts, nearby = _visit(target, parts, rate, effort)
        position, energy, tuning = (
            lax.dynamic_update_slice_in_dim(whole, part, start, axis=0)
            for whole, part in zip((position, energy, tuning), parts, strict=True)
        )
        cold = jax.tree.map(lambda one: one[(rungs - 1) % width.tile], nearby)
        return Replicas(position, energy, marks, tuning), cold

    carried = state.replicas, jax.tree.map(lambda one: one[: width.chains], state.pool)
    return lax.fori_loop(0, rungs // width.tile, tile, carried)


def _explore_in_lockstep(
    target: Target, state: State, key: PRNGKeyArray, sweep: Array, rate: Array, hard: bool
) -> tuple[Replicas, LocalGaussian]:
    """The same with the cheap moves on all rungs at once, and then the costly ones on a quarter:
    the cold ones, and the others that are in use by turns."""
    (position, energy, marks, tuning), (beta, rungs) = state.replicas, state.ladder
    keys = jax.random.split(key, (2, *energy.shape))
    if target.has_cheap_moves:
        parts = keys[0], beta, position, tuning
        position, energy, tuning = _visit(target, parts, rate, Effort(False, hard, False, True))[0]
    warm = len(beta) // (4 if target.has_cheap_moves else 1) - RUNG_MULTIPLE
    turns = (sweep * warm + jnp.arange(warm)) % jnp.maximum(rungs - RUNG_MULTIPLE, warm)
    chosen = (rungs - 1 - jnp.append(jnp.arange(RUNG_MULTIPLE), RUNG_MULTIPLE + turns)) % len(beta)
    parts = keys[1, : len(chosen)], beta[chosen], position[chosen], tuning[chosen]
    moved, nearby = _visit(target, parts, rate, Effort(True, hard, True, True))
    position, energy, tuning = (
        whole.at[chosen].set(part, unique_indices=True)
        for whole, part in zip((position, energy, tuning), moved, strict=True)
    )
    return Replicas(position, energy, marks, tuning), jax.tree.map(lambda one: one[0], nearby)


def _leap(
    target: Target, state: State, replicas: Replicas, offers: Offers, gumbel: Array
) -> tuple[Replicas, ColdRecord]:
    """Record the cold replicas, then let them leap to the reference's offers."""
    cold = state.ladder.rungs - 1
    position, energy = jax.vmap(target.relabel)(replicas.position[cold]), replicas.energy[cold]
    log_weight = log_weights(target, state.reference, position, energy)
    landed, energy = jax.vmap(leap)(position, energy, log_weight, offers, gumbel)
    replicas = replicas._replace(
        position=replicas.position.at[cold].set(landed), energy=replicas.energy.at[cold].set(energy)
    )
    return replicas, ColdRecord(position, log_weight, offers.log_weight)


def _exchange(
    ladder: Ladder, ends: Array, replicas: Replicas, uniforms: Array
) -> tuple[Replicas, Array]:
    """Offer swaps to the even pairs of neighbours and then to the odd ones."""

    def half(replicas: Replicas, pairs: tuple[Array, Array]) -> tuple[Replicas, Array]:
        position, energy, marks = swap(ladder, replicas.energy, *pairs, replicas[:3])
        marks, crossed = trips.mark(marks, ends)
        return Replicas(position, energy, marks, replicas.tuning), crossed

    return lax.scan(half, replicas, (jnp.arange(2), uniforms))


def advance(target: Target, state: State, burn_in: Array, moves: Moves) -> State:
    """Run one block of sweeps.

    With `burn_in`, tune the proposals, the ladder and the reference, and forget every sample so
    far. Without it, change none of them, and record the block.
    """
    ladder, width, sweeps, hard = state.ladder, state.width, SWEEPS_PER_BLOCK, moves.hard
    trust, novelty = (
        jnp.minimum(1, 2 / (1 + one.astype(float))) for one in (state.tuned_blocks, state.blocks)
    )
    rate = jnp.where(burn_in, jnp.maximum(trust, 0.1) / 2, 0)
    ends = trips.end_masks(ladder)
    explore = _explore_in_lockstep if width.lockstep else _explore_by_tiles

    def sweep(replicas: Replicas, inputs: tuple) -> tuple[Replicas, tuple]:
        index, key, offers, for_leap, for_swaps = inputs
        explored, nearby = explore(
            target, state._replace(replicas=replicas), key, index, rate, hard
        )
        replicas, cold = _leap(target, state, explored, offers, -jnp.log(-jnp.log(for_leap)))
        replicas, crossed = _exchange(ladder, ends, replicas, for_swaps)
        return replicas, (cold, explored.energy, crossed, nearby)

    keys = jax.random.split(state.key, sweeps + 4)
    uniforms = jax.random.uniform(keys[1], (sweeps, 1 + TRIES + 2 * width.capacity, width.chains))
    inputs = (
        jnp.arange(sweeps),
        keys[4:],
        make_offers(target, state.reference, keys[2], sweeps, width),
        uniforms[:, : 1 + TRIES].swapaxes(1, 2),
        uniforms[:, 1 + TRIES :].reshape(sweeps, 2, -1, width.chains),
    )
    replicas, (cold, energies, crossed, nearby) = lax.scan(sweep, state.replicas, inputs)
    fresh = jax.tree.map(lambda one: one.reshape(-1, *one.shape[2:]), nearby)
    pool = refresh(state.pool, fresh, keys[3], novelty)

    def tune() -> tuple[Replicas, Ladder, Tally, Reference]:
        # The first sweeps are still settling on the ladder that the last block chose.
        respaced, nearest = respace(ladder, energies[sweeps // 4 :], trust)
        base = jnp.nan_to_num(replicas.energy[ladder.rungs - 1].min(), posinf=0)
        tally = empty_tally(width.capacity, width.chains, pool.mean.shape[1], base)
        # Crossings made before a retuning still show that the ladder is open.
        tally = tally._replace(crossings=state.tally.crossings)
        moved = jax.tree.map(lambda one: one[nearest], replicas)
        return moved, respaced, tally, Reference.of(pool)

    def keep() -> tuple[Replicas, Ladder, Tally, Reference]:
        tally = record(state.tally, ladder, target.wall, cold, energies, trips.count(crossed))
        return replicas, ladder, tally, state.reference

    replicas, ladder, tally, reference = lax.cond(burn_in, tune, keep)
    counts = state.tuned_blocks + burn_in, state.blocks + 1
    return State(keys[0], replicas, ladder, tally, reference, pool, *counts, width)


def advance_blocks(
    target: Target, state: State, burn_in: Array, blocks: Array, moves: Moves
) -> State:
    """`blocks` blocks, of which the first `burn_in` are burn-in."""
    return lax.fori_loop(
        0, blocks, lambda block, state: advance(target, state, block < burn_in, moves), state
    )
