"""A quick search for the best modes by greedy addition and Levenberg-Marquardt descent.

It only saves time: it gives the chains their starting points and the peak moves their atlas, and
the screen its rough evidence. The sampler is right whatever it finds.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import logit
from jaxtyping import Array, PRNGKeyArray

from binojax.backend.linear_algebra import whiten
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.density import NoiseStart
from binojax.deconvolution.moves import jumps
from binojax.deconvolution.moves.jumps import PRIOR_SPREAD, Atlas
from binojax.deconvolution.posterior import Posterior
from binojax.exchange.langevin import Geometry, log_determinant, open_uniforms
from binojax.model.parameter import Parameter

MEMBERS = 8
_CANDIDATES = 64
_MAX_DESCENT_STEPS = 50
_SETTLED = 0.02
_ATLAS_SHARE = 0.5


class Pilot(NamedTuple):
    """`members` are modes, best first. `free_energy` is Laplace's, less the noise's constant."""

    members: Array
    energy_range: Array
    free_energy: Array
    noise_start: NoiseStart
    atlas: Atlas
    information: Array
    anchors: Anchors
    curvature: Array


class Point(NamedTuple):
    position: Array
    cost: Array
    gradient: Array
    curvature: Array


def _survey(posterior: Posterior, position: Array) -> Point:
    """Minus the log posterior, with its gradient and a positive curvature."""
    likelihood, forward, active = posterior.likelihood, posterior.forward, posterior.active
    energy, gradient, fisher, mean, *_ = likelihood.linearise(position, posterior.used)

    def log_prior_at(position: Array) -> Array:
        log_prior = posterior.each(Parameter.log_density, position).sum()
        return log_prior - posterior.trespass(*forward.split(position))

    log_prior, pull = jax.value_and_grad(log_prior_at)(position)
    diagonal = jnp.ones_like(position)
    if forward.noise.free:
        singles = forward.split(position)[0]
        noise = slice(forward.noise.start, forward.noise.stop)

        def noise_energy(coordinates: Array) -> Array:
            return likelihood.point_energies(singles.at[noise].set(coordinates), mean).sum()

        # Far from its optimum the curvature can vanish; the gradient then limits the step.
        if likelihood.baseline:
            # Only sigma is free, and each point tells its logarithm to a variance of 1/2.
            slope = jax.grad(lambda one: jnp.log(likelihood.sigma(one)))(singles)[noise]
            bend = 2 * likelihood.measured.sum() * slope**2
        else:
            bend = jnp.abs(jnp.diagonal(jax.jacfwd(jax.jacfwd(noise_energy))(singles[noise])))
        diagonal = diagonal.at[noise].add(jnp.maximum(bend, 2 * jnp.abs(gradient[noise])))
    curvature = jnp.where(active[None] & active[:, None], fisher, 0)
    curvature += jnp.diag(jnp.where(active, diagonal, 1))
    cost = jnp.nan_to_num(energy - log_prior, nan=jnp.inf, posinf=jnp.inf)
    return Point(position, cost, jnp.where(active, gradient - pull, 0), curvature)


def _newton(point: Point, damping: Array | float) -> Geometry:
    metric = point.curvature * (1 + damping * jnp.eye(len(point.position)))
    return Geometry.at(point.position, point.cost, -point.cost, -point.gradient, metric)


def descend(posterior: Posterior, starts: Array, goal: Array | float = jnp.inf) -> Point:
    """Descend from each start, for as long as one of them may yet gain on the best, and reach a
    cost of `goal`."""

    def step(first: Array, here: Point, damping: Array, pace: Array) -> tuple[Point, Array, Array]:
        newton = _newton(here, damping)
        move = newton.moved(newton.pull) - here.position
        # A parameter thrown far into its prior's tail takes many steps to come back.
        move /= jnp.maximum(1, jnp.max(jnp.abs(move)) / 1.5)
        there = _survey(posterior, jnp.where(first, here.position, here.position + move))
        better = first | (there.cost < here.cost)
        point = jax.tree.map(lambda new, old: jnp.where(better, new, old), there, here)
        # A damped step understates what is left to gain along a ridge, so hope fades slowly.
        promise = jnp.nan_to_num(jnp.sum(newton.pull**2) / 2)
        promise *= jnp.where(better & (damping > 1e-4), 10, 1)
        pace = jnp.where(first, 0, jnp.maximum(promise, jnp.minimum(pace, 10 * _SETTLED) / 2))
        return point, damping * jnp.where(better, 0.2, 8), pace

    def unfinished(state: tuple[Array, Point, Array, Array]) -> Array:
        count, points, _, pace = state
        aim = jnp.minimum(points.cost.min(), goal)
        hopeful = (pace > _SETTLED) & ((points.cost - 10 * pace < aim) | (count < 5))
        return (count < 2) | (hopeful.any() & (count < _MAX_DESCENT_STEPS))

    def step_all(state: tuple[Array, Point, Array, Array]) -> tuple:
        return state[0] + 1, *jax.vmap(step, (None, 0, 0, 0))(state[0] == 0, *state[1:])

    ones = jnp.ones(len(starts))
    first = jnp.int32(0), _blank(starts), 0.01 * ones, ones
    return lax.while_loop(unfinished, step_all, first)[1]


def laplace(posterior: Posterior, mode: Point) -> tuple[Array, Array]:
    """Laplace's free energy, less the noise's constant, and each coordinate's marginal sd."""
    factor = _newton(mode, 0).factor
    volume = posterior.active.sum() * jnp.log(2 * jnp.pi) / 2 - log_determinant(factor)
    sd = jnp.linalg.norm(whiten(factor, jnp.eye(len(factor))), axis=0)
    return mode.cost - volume - posterior.log_labellings, sd


def _blank(positions: Array) -> Point:
    count, dimension = positions.shape
    return Point(positions, jnp.zeros(count), positions, jnp.zeros((count, dimension, dimension)))


def _best_newcomer(
    posterior: Posterior, key: PRNGKeyArray, singles: Array, rows: Array, used: Array
) -> Array:
    """Of many random peaks, the one that best explains the residual, at its best height."""
    likelihood, forward = posterior.likelihood, posterior.forward
    names, free = forward.peak.names, forward.split(posterior.free)[1][0]
    peaks = forward.peaks_curve(singles, rows, used)
    mean, response = jax.linearize(lambda peaks: forward.mean(singles, peaks), peaks)
    pull = -jax.grad(lambda mean: likelihood.point_energies(singles, mean).sum())(mean)

    draw_key, place_key = jax.random.split(key)
    candidates = PRIOR_SPREAD * logit(open_uniforms(draw_key, (_CANDIDATES, len(names))))
    if "center" in names:
        # Random centres would miss a narrow line, so half are put where the residual is large.
        column = names.index("center")
        excess = forward.sign * likelihood.residual(singles, mean)
        weights = jnp.minimum(jnp.maximum(excess, 0) / jnp.abs(excess).max(), 1) ** 4
        places = jax.random.choice(place_key, forward.axis.x, (_CANDIDATES // 2,), p=weights)
        placed = forward.peak.free[column].coordinate(places)
        placed = jnp.where(jnp.isfinite(placed), placed, candidates[::2, column])
        candidates = candidates.at[::2, column].set(placed)
    candidates = jnp.where(free[None], candidates, rows[-1:])
    flat = likelihood.whiten(singles, mean, response(jnp.ones_like(mean)))
    flat /= jnp.abs(flat).max()  # its square would overflow where y has small units

    def judge(row: Array) -> tuple[Array, Array]:
        change = response(forward.peak_curve(singles, row))
        whitened = likelihood.whiten(singles, mean, change)
        # The background's level gives way, so only the part that it cannot mimic resists.
        stiffness = jnp.sum(whitened**2) - 0.9 * jnp.sum(whitened * flat) ** 2 / jnp.sum(flat**2)
        push, scale = jnp.sum(change * pull), jnp.ones(())
        if names[0] == "height":
            height = forward.peak.free[0]
            best = height.coordinate(height.value(row[0]) * push / stiffness)
            best = jnp.where(jnp.isfinite(best), jnp.maximum(best, -8), jnp.minimum(row[0], -2))
            scale, row = height.value(best) / height.value(row[0]), row.at[0].set(best)
        gain = scale * push - scale**2 * stiffness / 2
        return row, jnp.nan_to_num(gain, nan=-jnp.inf)

    candidates, gains = lax.map(judge, candidates, batch_size=16)
    return candidates[jnp.argmax(gains)]


def _vary(posterior: Posterior, key: PRNGKeyArray, position: Array, grows: Array) -> Array:
    """Add the K-th peak if `grows`; else take one away and add it elsewhere."""
    forward, used = posterior.forward, posterior.used
    singles, rows = forward.split(position)
    setting = forward, posterior.atlas, singles
    uniform_key, newcomer_key = jax.random.split(key)
    uniforms = open_uniforms(uniform_key, (2, jumps.uniforms_to_add(forward)))
    gone = jumps.remove(*setting, rows, used, uniforms[0])
    slot = jnp.where(grows, jnp.arange(len(rows)) == posterior.peaks - 1, gone.slot)
    kept = jnp.where(grows | ~jnp.isfinite(gone.rows).all(), rows, gone.rows)
    # Only the widest splits are tried: descent is slow to leave the saddle of a narrow one.
    added = jumps.add(*setting, kept, used & ~slot, slot, uniforms[1].at[2].set(0.99))
    born = jumps.put(
        slot, _best_newcomer(posterior, newcomer_key, singles, kept, used & ~slot), kept
    )
    splits = added.partner.any() & jnp.isfinite(added.rows).all() & (uniforms[0, -1] < 0.6)
    varied = forward.join(singles, jnp.where(splits, added.rows, born))
    return jnp.where(posterior.active, varied, position)


def _atlas(posterior: Posterior, best: Point) -> Atlas:
    """The prior, plus a patch round each peak as wide as that peak is when barely detected.
    Those are the peaks that a cooling replica has to find."""
    rows = posterior.forward.split(best.position)[1]
    stiffness = posterior.forward.split(jnp.diagonal(best.curvature))[1]
    scale = PRIOR_SPREAD * lax.rsqrt(1 + stiffness * jnp.minimum(1, 8 / stiffness[:, :1]))
    share = jnp.where(posterior.used, _ATLAS_SHARE / posterior.peaks, 0)
    return Atlas(
        location=jnp.pad(jnp.nan_to_num(rows), ((1, 0), (0, 0))),
        scale=jnp.pad(
            jnp.nan_to_num(scale, nan=1.0) + 1e-6, ((1, 0), (0, 0)), constant_values=PRIOR_SPREAD
        ),
        weight=jnp.concatenate([1 - share.sum()[None], share]),
    )


def _noise_start(posterior: Posterior, best: Point) -> NoiseStart:
    """Near the noise parameters' posterior. At the maximum `sigma` is too small and too sure,
    by the share of the points that the other parameters use up."""
    block, points = posterior.forward.noise, posterior.likelihood.measured.sum()
    noise = slice(block.start, block.stop)
    inflation = jnp.sqrt(points / jnp.maximum(points - 0.8 * posterior.active.sum(), 3))
    mean = best.position[noise]
    if block.names[:1] == ["sigma"]:
        inflated = block.free[0].coordinate(block.free[0].value(mean[0]) * inflation)
        mean = mean.at[0].set(jnp.where(jnp.isfinite(inflated), inflated, mean[0]))
    return NoiseStart(mean, 1.5 * inflation * lax.rsqrt(jnp.diagonal(best.curvature)[noise]))


def search(
    posterior: Posterior, key: PRNGKeyArray, members: Array, from_peaks: Array, rounds: Array
) -> Pilot:
    """Descend from `members`, which hold `from_peaks` peaks, or grow them to the posterior's K.
    Then try for a better mode `rounds` times."""
    growth, (count, dimension) = posterior.peaks - from_peaks, members.shape

    def one_round(index: Array, points: Point) -> Point:
        peaks = jnp.minimum(from_peaks + index + 1, posterior.peaks)
        stage, grows = dataclasses.replace(posterior, peaks=peaks), index < growth
        keys = jax.random.split(jax.random.fold_in(key, index), count)
        # Most members start from the best; the last quarter keep the runners-up alive.
        parents = points.position[jnp.maximum(jnp.arange(count) + 1 - 3 * count // 4, 0)]
        varied = jax.vmap(lambda key, parent: _vary(stage, key, parent, grows))(keys, parents)
        varied = jnp.where((peaks == 0) | ((growth == 0) & (index == 0)), points.position, varied)
        starts = varied.at[0].set(jnp.where(grows, varied[0], parents[0]))
        points = descend(stage, starts)
        order = jnp.argsort(points.cost)
        return jax.tree.map(lambda one: one[order], points)

    points = lax.fori_loop(0, jnp.maximum(growth, 1) + rounds, one_round, _blank(members))
    best = jax.tree.map(lambda one: one[0], points)

    noise = slice(posterior.forward.noise.start, posterior.forward.noise.stop)
    prior_like = PRIOR_SPREAD * logit(open_uniforms(key, (32, dimension)))
    prior_like = prior_like.at[:, noise].set(best.position[None, noise])
    energies = jax.vmap(posterior.likelihood.energy_at, (0, None))(
        jnp.concatenate([best.position[None], prior_like]), posterior.used
    )
    above = jnp.sort(jnp.nan_to_num(energies[1:] - energies[0], posinf=0))
    free_energy, sd = laplace(posterior, best)
    split, names = posterior.forward.split, posterior.forward.peak.names
    center = names.index("center") if "center" in names else 0
    return Pilot(
        members=jnp.where(
            (points.cost < best.cost + 30)[:, None], points.position, best.position[None]
        ),
        energy_range=above[-8],
        free_energy=free_energy,
        noise_start=_noise_start(posterior, best),
        atlas=_atlas(posterior, best),
        information=posterior.likelihood.information(best.position, posterior.used),
        anchors=Anchors.of(split(best.position)[1], split(sd)[1], posterior.used, center),
        curvature=best.curvature,
    )
