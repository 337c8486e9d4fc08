"""Metropolis moves of whole peaks, which carry a replica between modes.

They update a cached sum of the peaks, so that each costs the same whatever K is. The cache lives
for one sweep only, which keeps rounding from building up.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.deconvolution.density import Density
from binojax.deconvolution.moves import jumps
from binojax.deconvolution.moves.jumps import pick, put, select
from binojax.exchange.target import Effort, Position, Rung, Sweep
from binojax.model.parameter import Parameter

_OFFERS_PER_PEAK = (3, 0.3, 0.5)  # walks, redraws and relocations in a sweep
_LOCKSTEP_PEAKS = 3  # the K whose counts all runs take, where they must agree


class Proposal(NamedTuple):
    """New rows, the log proposal ratio, and one-hot masks of the slots that change."""

    rows: Array
    log_factor: Array
    changed: Array


Move = Callable[[Density, Array, Array, Array], Proposal]


def _one_peak(
    density: Density, slot: Array, row: Array, rows: Array, log_factor: Array
) -> Proposal:
    """`slot` was picked among the mobile peaks, so the way back needs it to stay one."""
    rows = put(slot, row, rows)
    stays = (density.mobile(rows) & slot).any()
    return Proposal(rows, jnp.where(stays, log_factor, -jnp.inf), slot[None])


def redraw(density: Density, singles: Array, rows: Array, uniforms: Array) -> Proposal:
    """Replace one peak by a fresh one."""
    atlas, slot = density.atlas, pick(density.mobile(rows).astype(float), uniforms[0])
    fresh = atlas.draw(uniforms[1 : 2 + rows.shape[1]])
    log_factor = atlas.log_density(select(slot, rows)) - atlas.log_density(fresh)
    return _one_peak(density, slot, fresh, rows, log_factor)


def relocate(density: Density, singles: Array, rows: Array, uniforms: Array) -> Proposal:
    """Remove a peak in one place and add one in another: merge here, say, and split there."""
    setting = density.forward, density.atlas, singles
    first, second = jnp.split(uniforms, [jumps.UNIFORMS_TO_REMOVE])
    gone = jumps.remove(*setting, rows, density.used, first)
    back = jumps.add(*setting, gone.rows, density.used & ~gone.slot, gone.slot, second)
    changed = jnp.stack([gone.slot, gone.partner, back.partner & ~gone.partner])
    return Proposal(back.rows, gone.log_factor + back.log_factor, changed)


def walk(log_step: Array, beta: Array) -> Move:
    """A random step of one peak, as long as that peak's strength allows at this temperature."""

    def move(density: Density, singles: Array, rows: Array, uniforms: Array) -> Proposal:
        forward = density.forward

        def stiffness(row: Array) -> Array:
            """Fisher's diagonal for a lone Gaussian peak, plus the prior's 1."""
            values, slopes = jax.jvp(
                lambda row: forward.peak_values(singles, row), (row,), (jnp.ones_like(row),)
            )
            height, fwhm = values["height"], values["fwhm"]
            levers = {"height": 1.0, "center": 1.7 * height / fwhm, "fwhm": 0.9 * height / fwhm}
            changes = jnp.stack(
                [levers.get(name, 0.3 * height) * slopes[name] for name in forward.peak.names]
            )
            return 1 + 0.75 * beta * (density.information * jnp.sqrt(fwhm) * changes) ** 2

        slot = pick(density.mobile(rows).astype(float), uniforms[0])
        here, noise = select(slot, rows), 4 * (uniforms[1 : 1 + rows.shape[1]] - 0.5)
        there = here + jnp.exp(log_step) * noise * lax.rsqrt(stiffness(here))
        # Steps are uniform in a box, so the way back must fit in the box at the other end.
        ratio = stiffness(there) / stiffness(here)
        log_factor = jnp.where(jnp.all(noise**2 * ratio <= 4), jnp.log(ratio.prod()) / 2, -jnp.inf)
        return _one_peak(density, slot, there, rows, log_factor)

    return move


class Cached(NamedTuple):
    """`energy` is the likelihood's, `tilt` the rest of the tempered log density beside the
    peaks' priors, and `taken` counts the accepted offers."""

    rows: Array
    peaks: Array
    energy: Array
    tilt: Array
    taken: Array

    @classmethod
    def at(cls, density: Density, singles: Array, rows: Array, beta: Array) -> "Cached":
        peaks = density.forward.peaks_curve(singles, rows, density.used)
        energy = density.likelihood.energy(singles, peaks)
        return cls(rows, peaks, energy, _tilt(density, singles, rows, beta), jnp.zeros(()))


def _tilt(density: Density, singles: Array, rows: Array, beta: Array) -> Array:
    return (1 - beta) * density.anchoring(rows) - beta * density.trespass(singles, rows)


def repeat(
    move: Move,
    density: Density,
    singles: Array,
    beta: Array,
    start: Cached,
    uniforms: Array,
    count: Array | int,
) -> Cached:
    """Offer `move` `count` times, each with its own row of `uniforms`."""
    forward = density.forward

    def offer(index: Array, state: Cached) -> Cached:
        proposal = move(density, singles, state.rows, uniforms[index, 1:])
        rows_of = jax.vmap(select, (0, None))
        involved = jnp.concatenate(
            [rows_of(proposal.changed, one) for one in (proposal.rows, state.rows)]
        )
        signs = proposal.changed.any(1).astype(float)
        signs = jnp.concatenate([signs, -signs])
        peaks = state.peaks + forward.peaks_curve(singles, involved, signs)
        energy = density.likelihood.energy(singles, peaks)
        log_priors = forward.peak.total(Parameter.log_density, involved.T)
        log_ratio = (
            proposal.log_factor + jnp.sum(signs * log_priors) - beta * (energy - state.energy)
        )
        tilt = _tilt(density, singles, proposal.rows, beta)
        log_ratio += tilt - state.tilt
        taken = (jnp.log(uniforms[index, 0]) < log_ratio) & (log_ratio < jnp.inf)
        after = Cached(proposal.rows, peaks, energy, tilt, state.taken + 1)
        return jax.tree.map(lambda new, old: jnp.where(taken, new, old), after, state)

    return lax.fori_loop(0, count, offer, start)


def _shapes(density: Density) -> list[tuple[int, int]]:
    """The most offers of each move in a sweep, and the uniform numbers that one offer takes."""
    short = 3 + len(density.forward.peak.free)
    long = 1 + jumps.UNIFORMS_TO_REMOVE + jumps.uniforms_to_add(density.forward)
    counts = (math.ceil(per_peak * density.slots) for per_peak in _OFFERS_PER_PEAK)
    return list(zip(counts, (short, short, long), strict=True))


def uniforms_needed(density: Density) -> int:
    return sum(map(math.prod, _shapes(density)))


def peak_moves(
    density: Density, rung: Rung, uniforms: Array, position: Position, effort: Effort
) -> Sweep:
    """Walks, redraws and, if thorough, relocations: so many of each for every peak. The news is
    the share of walks accepted."""
    beta, log_step = rung
    forward = density.forward
    singles, rows = forward.split(position)
    state, accepted = Cached.at(density, singles, rows, beta), []
    schedule: list[tuple[Move, Array]] = [
        (walk(log_step, beta), density.loose),
        (redraw, density.peaks * (density.loose > 0)),
        (relocate, density.peaks * effort.thorough),
    ]
    for (move, peaks), per_peak, shape in zip(
        schedule, _OFFERS_PER_PEAK, _shapes(density), strict=True
    ):
        numbers, uniforms = jnp.split(uniforms, [math.prod(shape)])
        count: Array | int = jnp.ceil(per_peak * peaks).astype(jnp.int32)
        if effort.lockstep:
            if (move is relocate) != effort.thorough:
                accepted.append(jnp.full((), jnp.nan))
                continue
            count = math.ceil(per_peak * min(density.slots, _LOCKSTEP_PEAKS))
        state = repeat(move, density, singles, beta, state, numbers.reshape(shape), count)
        accepted.append(state.taken / count)
    position = forward.join(singles, state.rows)
    return Sweep(position, state.energy + density.exchanges(position)[1], accepted[0])
