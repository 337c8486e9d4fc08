"""The free energy of a run so far, and the evidence that the run can be trusted."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from binojax.backend.linear_algebra import epsilon
from binojax.exchange import trips
from binojax.exchange.bridge import bridge as bennett
from binojax.exchange.diagnostics import effective_size, normal_scores, split_rhat
from binojax.exchange.step import State
from binojax.exchange.target import Target
from binojax.exchange.thermodynamic import integrate


class Estimate(NamedTuple):
    """`free_energy` is the sharper of `stepping_stone` and `bridge`; `quadrature` cross-checks.

    `effective_size` and `rhat` are the worst over the target's watched values, and
    `whole_round_trips` counts journeys from prior to posterior and back, in all chains together.
    `round_trips` is the same on a short ladder, and the least over its legs on a long one.
    """

    free_energy: Array
    error: Array
    stepping_stone: Array
    stepping_stone_error: Array
    quadrature: Array
    bridge: Array
    bridge_error: Array
    effective_size: Array
    rhat: Array
    round_trips: Array
    whole_round_trips: Array
    rungs: Array
    sweeps: Array


def estimate(target: Target, state: State) -> Estimate:
    tally, ladder = state.tally, state.ladder
    stepping_stone, stepping_stone_error, quadrature = integrate(ladder, tally)
    cold = tally.cold
    log_evidence, bridge_error = bennett(
        cold.offered_log_weight, cold.log_weight[..., None], tally.kept
    )
    bridge = -log_evidence - target.log_labellings
    whole_trips, round_trips = trips.round_trips(tally.crossings, ladder)
    # Large energies are known only to a few roundings, however long the run.
    rounding = 4 * epsilon() * jnp.abs(tally.base_energy)
    stepping_stone_error = jnp.hypot(jnp.nan_to_num(stepping_stone_error, nan=jnp.inf), rounding)
    bridge_error = jnp.hypot(bridge_error, rounding)
    sharper = bridge_error < stepping_stone_error
    impossible = tally.moments[0, ladder.rungs - 1] == 0

    values, counted = jax.vmap(jax.vmap(target.watched))(cold.position)
    series = jax.vmap(normal_scores, (2, None))(values, tally.kept)
    sizes = jax.vmap(effective_size, (0, None))(series, tally.kept)
    rhats = jax.vmap(split_rhat, (0, None))(series, tally.kept)
    return Estimate(
        free_energy=jnp.where(impossible, jnp.inf, jnp.where(sharper, bridge, stepping_stone)),
        error=jnp.where(impossible, 0, jnp.where(sharper, bridge_error, stepping_stone_error)),
        stepping_stone=stepping_stone,
        stepping_stone_error=stepping_stone_error,
        quadrature=quadrature,
        bridge=bridge,
        bridge_error=bridge_error,
        effective_size=jnp.min(
            jnp.where(counted[0, 0], jnp.nan_to_num(sizes), tally.kept * state.width.chains)
        ),
        rhat=jnp.max(jnp.where(counted[0, 0], jnp.nan_to_num(rhats, nan=jnp.inf), 1)),
        round_trips=round_trips,
        whole_round_trips=whole_trips,
        rungs=ladder.rungs,
        sweeps=tally.sweeps,
    )
