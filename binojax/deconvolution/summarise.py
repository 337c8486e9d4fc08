"""From a finished run to named samples, the MAP and the fitted curves."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from binojax.deconvolution.identity import matched
from binojax.deconvolution.polish import polish
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.result import Curves, Fit
from binojax.deconvolution.search import Search
from binojax.exchange.sampler import State
from binojax.model.forward import Block, Forward, Values

_CURVE_DRAWS = 256
_NORMAL_95 = 1.959964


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


def conclude(posterior: Posterior, state: State, modes: Array) -> tuple[Any, Any, Curves]:
    """The named values of every kept sample, those of the MAP, and the curves."""
    forward, likelihood = posterior.forward, posterior.likelihood
    samples = state.tally.cold.position
    rows = jnp.arange(_CURVE_DRAWS) * state.tally.kept // _CURVE_DRAWS
    draws = samples[rows, jnp.arange(_CURVE_DRAWS) % samples.shape[1]]
    best = polish(posterior, jnp.concatenate([modes, draws[::4]]), state.reference.factors[0])

    singles, peaks = forward.split(best)
    each = jax.vmap(forward.peak_curve, (None, 0))(singles, peaks)
    each = jnp.where(posterior.used[:, None], each, 0)
    fit = forward.mean(singles, each.sum(0))

    def moments(batch: Array) -> Array:
        apart = jax.vmap(likelihood.mean_at, (0, None))(batch, posterior.used) - fit[None]
        return jnp.stack([apart.mean(0), (apart**2).mean(0)])

    shift, square = lax.map(moments, draws.reshape(16, -1, len(best))).mean(0)
    reach = _NORMAL_95 * jnp.sqrt(jnp.maximum(square - shift**2, 0))
    noise = forward.noise
    curves = Curves(
        fit=fit,
        low=fit + shift - reach,
        high=fit + shift + reach,
        background=forward.background_and_peaks(singles, each.sum(0))[0],
        components=jnp.concatenate(
            [*(one[None] for one in forward.component_curves(singles)), each]
        ),
        noise=jnp.sqrt(noise.term.variance(fit, likelihood.data, **noise.values(singles))),
        residual=likelihood.whiten(singles, fit, likelihood.data["y"] - fit),
    )
    everything = jnp.concatenate([best[None], samples.reshape(-1, len(best))])
    named = jax.vmap(named_values, (None, 0))(forward, everything)
    return (
        {name: one[1:].reshape(*samples.shape[:2], *one.shape[1:]) for name, one in named.items()},
        {name: one[0] for name, one in named.items()},
        curves,
    )


def summarise(search: Search, peaks: int) -> Fit:
    run, standing, problem = search.runs[peaks], search.standings[peaks], search.problem
    samples, best, curves = jax.device_get(
        search.executor.call(conclude, run.target, run.state, search.pilots[peaks].members)
    )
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
        free_energy_error=standing.error,
        method=standing.method,
        faults=tuple(search.faults(peaks)),
        parameters=problem.dimension(peaks),
        diagnostics={
            name: value.item()
            + (problem.constant if name in ("stepping_stone", "quadrature", "bridge") else 0)
            for name, value in own.items()
        }
        | {"total_sweeps": run.sweeps},
        samples={name: finished(name, one[:kept].swapaxes(0, 1)) for name, one in samples.items()},
        map={name: finished(name, one) for name, one in best.items()},
        curves=curves._replace(
            components=curves.components[: len(problem.forward.components) + peaks]
        ),
    )
    return matched(fit)
