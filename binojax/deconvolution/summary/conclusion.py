"""The program that turns a run's state into named samples, the MAP and the fitted curves."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import stream
from binojax.deconvolution.summary.polish import polish
from binojax.deconvolution.summary.result import Curves
from binojax.exchange.step import State
from binojax.model.forward import Block, Forward, Values

_CURVE_DRAWS = 256
_NORMAL_95 = 1.959964
BASELINE = "baseline"


def _with_area(block: Block, values: Values) -> Values:
    return values | {"area": block.term.area(**values)}


def named_values(forward: Forward, position: Array) -> dict[str, Array]:
    """Every reported quantity. Those of the K peaks have plain names and one entry a slot; the
    others are named `block.parameter`. Positions are measured from the window's middle."""
    singles, rows = forward.split(position)
    named = jax.vmap(lambda row: _with_area(forward.peak, forward.peak_values(singles, row)))(rows)
    for block in (*forward.backgrounds, *forward.components, forward.noise):
        values = block.values(singles)
        if any(block is one for one in forward.components):
            values = _with_area(block, values)
        elif block is not forward.noise:
            values |= block.term.derived(forward.axis, **values)
        named |= {f"{block.name}.{name}": jnp.asarray(value) for name, value in values.items()}
    return named


def position_names(forward: Forward) -> set[str]:
    others = (*forward.backgrounds, *forward.components)
    return {
        *forward.peak.term.positions,
        *(f"{one.name}.{name}" for one in others for name in one.term.positions),
    }


def _coefficients(
    posterior: Posterior, best: Array, samples: Array, normals: Array, kept: Array
) -> Array:
    """Of the integrated baseline: its best at the MAP, and then a draw for each kept sample."""
    likelihood = posterior.likelihood

    def given(position: Array, normal: Array | float) -> Array:
        singles, mean = (
            posterior.forward.split(position)[0],
            likelihood.mean_at(position, posterior.used),
        )
        assert likelihood.baseline
        return likelihood.baseline.values(likelihood.amplitudes(singles, mean, normal))

    def row(index: Array, drawn: Array) -> Array:
        return drawn.at[index].set(jax.vmap(given)(samples[index], normals[index]))

    drawn = lax.fori_loop(0, kept, row, normals)
    return jnp.concatenate([given(best, 0.0)[None], drawn.reshape(-1, drawn.shape[-1])])


def conclude(
    posterior: Posterior, state: State, starts: Array, seed: Array
) -> tuple[Any, Any, Curves]:
    """The named values of every kept sample, those of the MAP, and the curves."""
    forward, likelihood = posterior.forward, posterior.likelihood
    samples = state.tally.cold.position
    rows = jnp.arange(_CURVE_DRAWS) * state.tally.kept // _CURVE_DRAWS
    draws = samples[rows, jnp.arange(_CURVE_DRAWS) % samples.shape[1]]
    best = polish(posterior, jnp.concatenate([starts, draws[::4]]), state.reference.factors[0])

    singles, peaks = forward.split(best)
    each = jax.vmap(forward.peak_curve, (None, 0))(singles, peaks)
    each = jnp.where(posterior.used[:, None], each, 0)
    rest = forward.mean(singles, each.sum(0))
    under, key = likelihood.under(singles, rest), stream(seed, 3, posterior.peaks)
    fit, modes = rest + under, len(likelihood.baseline.strengths) if likelihood.baseline else 0

    def apart(position: Array, normal: Array) -> Array:
        mean = likelihood.mean_at(position, posterior.used)
        return mean + likelihood.under(forward.split(position)[0], mean, normal) - fit

    def moments(batch: tuple[Array, Array]) -> Array:
        curves = jax.vmap(apart)(*batch)
        return jnp.stack([curves.mean(0), (curves**2).mean(0)])

    normals = jax.random.normal(key, (*samples.shape[:2], modes))
    batches = (one.reshape(16, 16, one.shape[1]) for one in (draws, normals[:_CURVE_DRAWS, 0]))
    shift, square = lax.map(moments, tuple(batches)).mean(0)
    reach = _NORMAL_95 * jnp.sqrt(jnp.maximum(square - shift**2, 0))
    weight = 1 if likelihood.weight is None else likelihood.weight
    curves = Curves(
        fit=fit,
        low=fit + shift - reach,
        high=fit + shift + reach,
        background=forward.background_and_peaks(singles, each.sum(0))[0] + under,
        components=jnp.concatenate(
            [*(one[None] for one in forward.component_curves(singles)), each]
        ),
        noise=jnp.sqrt(likelihood.variance(singles, fit) / weight),
        residual=likelihood.standardise(singles, fit, likelihood.data["y"] - fit),
    )
    everything = jnp.concatenate([best[None], samples.reshape(-1, len(best))])
    named = jax.vmap(named_values, (None, 0))(forward, everything)
    if likelihood.baseline:
        named[BASELINE] = _coefficients(posterior, best, samples, normals, state.tally.kept)
    return (
        {name: one[1:].reshape(*samples.shape[:2], *one.shape[1:]) for name, one in named.items()},
        {name: one[0] for name, one in named.items()},
        curves,
    )
