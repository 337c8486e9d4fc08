"""From a finished run to named samples, the MAP and the fitted curves."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import stream
from binojax.deconvolution.selection.search import Search
from binojax.deconvolution.summary.identity import matched
from binojax.deconvolution.summary.polish import polish
from binojax.deconvolution.summary.result import Curves, Fit
from binojax.exchange.sampler import State
from binojax.model.forward import Block, Forward, Values, background_names

_CURVE_DRAWS = 256
_NORMAL_95 = 1.959964
_BASELINE = "baseline"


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
        named[_BASELINE] = _coefficients(posterior, best, samples, normals, state.tally.kept)
    return (
        {name: one[1:].reshape(*samples.shape[:2], *one.shape[1:]) for name, one in named.items()},
        {name: one[0] for name, one in named.items()},
        curves,
    )


def summarise(search: Search, peaks: int) -> Fit:
    run, standing, problem = search.runs[peaks], search.standings[peaks], search.problem
    samples, best, curves = jax.device_get(
        search.executor.call(
            conclude, run.target, run.state, search.pilots[peaks].members, search.seed
        )
    )
    parameters = problem.dimension(peaks)
    if (term := problem.integrated) and (baseline := problem.likelihood.baseline):
        assert problem.model.background
        owner = background_names(problem.model.background)[problem.model.background.index(term)]
        for values in (samples, best):
            columns = zip(term.parameters, np.moveaxis(values.pop(_BASELINE), -1, 0), strict=False)
            values |= {f"{owner}.{name}": column for name, column in columns}
        strengths = np.asarray(baseline.strengths) / best["noise.sigma"]
        parameters += round(np.sum(strengths**2 / (1 + strengths**2)))
    positions, kept = (
        position_names(problem.forward),
        int(run.estimate.sweeps) // int(run.state.tally.stride),
    )

    def finished(name: str, values: np.ndarray) -> np.ndarray:
        values = np.asarray(values if "." in name else values[..., :peaks], np.float64)
        return np.asarray(values + problem.forward.axis.middle if name in positions else values)

    curves = Curves(*(np.asarray(one[..., : len(problem.spectrum)], np.float64) for one in curves))
    own = run.estimate._asdict()
    del own["free_energy"], own["error"]
    fit = Fit(
        peaks=peaks,
        free_energy=standing.free_energy + problem.constant,
        free_energy_error=search.error(peaks),
        method=standing.method,
        faults=tuple(search.faults(peaks)),
        parameters=parameters,
        diagnostics={
            name: value.item()
            + (
                problem.constant + search.offsets[peaks]
                if name in ("stepping_stone", "quadrature", "bridge")
                else 0
            )
            for name, value in own.items()
        }
        | {"total_sweeps": run.sweeps, "shortfall": float(search.shortfall(peaks))},
        samples={name: finished(name, one[:kept].swapaxes(0, 1)) for name, one in samples.items()},
        map={name: finished(name, one) for name, one in best.items()},
        curves=curves._replace(
            components=curves.components[: len(problem.forward.components) + peaks]
        ),
    )
    return matched(fit)
