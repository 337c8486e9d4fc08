"""The programs that turn one spectrum's coordinates into curves and named values."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from binojax.deconvolution.likelihood import Likelihood
from binojax.deconvolution.summary.conclusion import BASELINE, named_values
from binojax.deconvolution.summary.result import Curves

_BAND_DRAWS = 128


def curves_at(likelihood: Likelihood, position: Array, used: Array) -> Curves:
    """With a band of no width."""
    forward = likelihood.forward
    singles, rows = forward.split(position)
    each = jnp.where(used[:, None], jax.vmap(forward.peak_curve, (None, 0))(singles, rows), 0)
    rest = forward.mean(singles, each.sum(0))
    under, weight = likelihood.under(singles, rest), likelihood.weight
    fit, named = rest + under, (one[None] for one in forward.component_curves(singles))
    return Curves(
        fit=fit,
        low=fit,
        high=fit,
        background=forward.background_and_peaks(singles, each.sum(0))[0] + under,
        components=jnp.concatenate([*named, each]),
        noise=jnp.sqrt(likelihood.variance(singles, fit) / (1 if weight is None else weight)),
        residual=likelihood.standardise(singles, fit, likelihood.data["y"] - fit),
    )


def values_at(
    likelihood: Likelihood, positions: Array, used: Array, normals: Array
) -> tuple[dict[str, Array], Array]:
    """Every reported quantity, and the expected data of some of the `positions`. `normals` draw an
    integrated baseline."""
    forward, baseline = likelihood.forward, likelihood.baseline

    def amplitudes(position: Array, normal: Array) -> Array:
        mean = likelihood.mean_at(position, used)
        return likelihood.amplitudes(forward.split(position)[0], mean, normal)

    named, some = (
        jax.vmap(named_values, (None, 0))(forward, positions),
        len(positions) // _BAND_DRAWS,
    )
    means = jax.vmap(likelihood.mean_at, (0, None))(positions[1::some], used)
    if baseline:
        drawn = jax.vmap(amplitudes)(positions, normals)
        named[BASELINE] = jax.vmap(baseline.values)(drawn)
        means += jax.vmap(baseline.curve)(drawn[1::some])
    return named, means
