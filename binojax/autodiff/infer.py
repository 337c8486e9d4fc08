"""The fit as a pure function: a fixed K, a fixed budget and an explicit key."""

import functools
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from binojax.autodiff import chains, maximum
from binojax.autodiff.data import Data, prepare
from binojax.autodiff.expectation import weighted
from binojax.autodiff.labels import labelled
from binojax.autodiff.stated import Stated
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import MAX_PEAKS, Problem
from binojax.deconvolution.summary.identity import Likeness, relabelled
from binojax.errors import InputError
from binojax.exchange.estimate import Estimate
from binojax.exchange.settings import is_whole
from binojax.exchange.stopping import Status, status_of
from binojax.exchange.tally import SWEEPS_PER_BLOCK
from binojax.model.model import Model
from binojax.model.parameter import Parameter
from binojax.model.regrid import window_values
from binojax.model.spectrum import Spectrum
from binojax.model.window import Window
from binojax.tracing import evaluated, is_traced, variation, without_derivative

Named = dict[str, Array]

_LEAST_SWEEPS = 64
_SAMPLES_REFUSAL = (
    "samples have no derivative; differentiate free_energy, mean, sd or map, or return the"
    " whole result as auxiliary data and read its samples outside"
)


class Inference(eqx.Module):
    """`free_energy`, `mean`, `sd` and `map` have derivatives. The error, the `status` and the
    `diagnostics` describe one run, and count as constants."""

    free_energy: Array
    free_energy_error: Array
    status: Array
    mean: Named
    sd: Named
    diagnostics: Estimate
    peaks: int = eqx.field(static=True)
    _posterior: Posterior
    _chains: chains.Chains
    _likeness: Likeness
    _labelled: Array
    _window: Named

    @property
    def converged(self) -> Array:
        return self.status == Status.CONVERGED

    @property
    def map(self) -> Named:
        """The posterior's maximum. It is computed at each use."""
        return self._for_each_fit(_maximum)

    @property
    def samples(self) -> Named:
        """With the axes (chain, draw), and then one entry a peak."""
        return without_derivative(_SAMPLES_REFUSAL, self._for_each_fit(_samples))

    def _for_each_fit(self, function: Callable[["Inference"], Named]) -> Named:
        """A result that came out of `vmap` holds many fits."""
        for _ in range(self.status.ndim):
            function = jax.vmap(function)
        return function(self)


def _soundness(status: Array) -> Array:
    """A factor that spoils the values, and their derivatives, where there is no posterior."""
    return jnp.where((status == Status.BAD_INPUT) | (status == Status.IMPOSSIBLE), jnp.nan, 1)


@jax.jit
def _maximum(result: Inference) -> Named:
    posterior, run = result._posterior, result._chains
    found = maximum.locate(lax.stop_gradient(posterior), run.modes, run.draws, run.factor)
    stated, point = Stated.of(posterior), maximum.followed(posterior, found)
    named = stated.named(point * _soundness(result.status), result.peaks)
    if result.peaks > 1:
        named = relabelled(named, result._likeness.order_of(named))
    return stated.on_axis(named) | result._window


@jax.jit
def _samples(result: Inference) -> Named:
    draws, stated = result._labelled, Stated.of(result._posterior)
    points = weighted(result._posterior, draws, result._likeness).points.reshape(draws.shape)
    named = jax.vmap(jax.vmap(lambda point: stated.named(point, result.peaks)))
    window = {name: jnp.full(draws.shape[:2], one) for name, one in result._window.items()}
    return stated.on_axis(named(points * _soundness(result.status))) | window


@jax.custom_jvp
def _zero_for_nan(value: Array) -> Array:
    """Turns a NaN into zero, and leaves its derivative NaN."""
    return jnp.nan_to_num(value)


_zero_for_nan.defjvps(lambda tangent, zero, value: tangent)


def _moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sums are taken about one of the draws, which keeps float32 accurate."""
    origin = lax.stop_gradient(values[0])
    weights, apart = weights.reshape(-1, *[1] * origin.ndim), values - origin[None]
    shift = jnp.sum(weights * apart, axis=0)
    variance = jnp.sum(weights * (apart - shift[None]) ** 2, axis=0)
    fixed = variance == 0
    return origin + shift, jnp.where(fixed, 0, jnp.sqrt(jnp.where(fixed, 1, variance)))


def _is_sound(posterior: Posterior) -> Array:
    """Whether every traced number of the model lies where it may."""
    densities = posterior.each(Parameter.log_density, jnp.zeros(len(posterior.free)))
    numbers = [densities, *jax.tree.leaves(posterior.forward)]
    return (
        jnp.isfinite(densities).all() & ~jnp.stack([jnp.isnan(one).any() for one in numbers]).any()
    )


@functools.partial(jax.jit, static_argnames=("peaks", "count"))
def _conclude(
    posterior: Posterior,
    run: chains.Chains,
    window: Named,
    constant: Array,
    is_valid: Array,
    tolerance: Array,
    peaks: int,
    count: int,
) -> Inference:
    run, own = run._replace(draws=run.draws[:, :count]), run.estimate
    is_valid &= _is_sound(lax.stop_gradient(posterior))
    status = jnp.where(is_valid, status_of(own, tolerance), jnp.int32(Status.BAD_INPUT))
    likeness, draws = labelled(lax.stop_gradient(posterior), run.draws)
    log_evidence, weights, points = weighted(posterior, draws, likeness)
    stated, soundness = Stated.of(posterior), _soundness(status)
    named = jax.vmap(lambda point: stated.named(point, peaks))(points)
    moments = {name: _moments(one, weights * soundness) for name, one in named.items()}
    totals = ("free_energy", "stepping_stone", "quadrature", "bridge")
    own = own._replace(
        **{name: getattr(own, name) + lax.stop_gradient(constant) for name in totals}
    )
    change = (variation(constant) - log_evidence) * soundness
    return Inference(
        free_energy=own.free_energy + _zero_for_nan(change) + jnp.where(is_valid, 0, jnp.nan),
        free_energy_error=own.error,
        status=status,
        mean=stated.on_axis({name: mean for name, (mean, _) in moments.items()}) | window,
        sd={name: sd for name, (_, sd) in moments.items()} | jax.tree.map(jnp.zeros_like, window),
        diagnostics=own,
        peaks=peaks,
        _posterior=posterior,
        _chains=run,
        _likeness=likeness,
        _labelled=draws,
        _window=window,
    )


def _require_priors(model: Model) -> None:
    assert model.peak and model.background and model.noise
    for term in (model.peak, *model.background, *model.components.values(), model.noise):
        for name in term.missing():
            raise InputError(
                f"{term.label} needs a prior or a value for {name}: automatic priors come from"
                " the data, and these are traced"
            )


def infer(
    model: Model,
    data: Data | Spectrum,
    peaks: int,
    key: PRNGKeyArray,
    *,
    sweeps: int = 256,
    burn_in: int = 96,
    tolerance: float = 0.2,
) -> Inference:
    """Fit exactly `peaks` peaks. It works under `jit`, `vmap` and `grad`.

    Args:
        model: its priors' parameters and its fixed values may be traced.
        sweeps, burn_in: the budget, each rounded up to a multiple of 16.
        tolerance: the error of F, in nats, that the result's `status` asks for.
    """
    if not is_whole(peaks, 0, MAX_PEAKS):
        raise InputError(f"peaks must be a whole number from 0 to {MAX_PEAKS}, and not traced")
    if not is_whole(sweeps, _LEAST_SWEEPS, 2**30) or not is_whole(burn_in, 1, 2**30):
        raise InputError(
            f"sweeps must be a whole number from {_LEAST_SWEEPS} up, and burn_in one from 1 up"
        )
    if not isinstance(key, jax.Array):
        raise InputError(f"key must come from jax.random.key, but it is {key!r}")
    spectrum, model, scales, is_valid = prepare(model, data)
    if model.imperfect:
        raise InputError("only binojax.fit allows for imperfect shapes; set imperfect to false")
    # With K fixed, the priors that keep spare peaks away have no work to do.
    model = model.replace(separation=None, cut_lines=None)
    if is_traced(data):
        _require_priors(model)
    problem, slots = Problem(spectrum, evaluated(model.completed, scales), scales), max(peaks, 1)
    posterior = problem.posterior(peaks, slots)
    burnt, kept = (-(-one // SWEEPS_PER_BLOCK) for one in (burn_in, sweeps))
    seed = jax.random.bits(key, (2,), jnp.uint32)
    run = chains.run(posterior, seed, problem.widened(problem.unfitted(), slots), burnt, kept)
    count = min(kept * SWEEPS_PER_BLOCK, chains.MOST_DRAWS)
    window = window_values(Window.of(spectrum.x), model.background or ())
    return _conclude(
        posterior, run, window, problem.constant, is_valid, tolerance, int(peaks), count
    )
