"""Mixing and Monte Carlo error, for series of which only the first `count` rows are filled."""

import jax.numpy as jnp
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array, Float

Series = Float[Array, "time chains"]


def _filled(series: Series, count: Array | int) -> Array:
    return (jnp.arange(len(series)) < count)[:, None]


def _centred(series: Series, filled: Array) -> tuple[Array, Array]:
    """Each chain's mean, and the series less that mean with zeros in the unfilled rows."""
    means = jnp.where(filled, series, 0).sum(0) / filled.sum(0)
    return means, jnp.where(filled, series - means[None], 0)


def normal_scores(series: Series, count: Array | int) -> Series:
    """Each value replaced by the normal quantile of its rank, so that one visit to a remote mode
    does not decide the diagnostics."""
    values = jnp.where(_filled(series, count), series, jnp.inf).ravel()
    ranks = jnp.zeros_like(values).at[jnp.argsort(values)].set(jnp.arange(len(values)) + 0.5)
    scores = ndtri(jnp.minimum(ranks / (count * series.shape[1]), 1 - 1e-6)).reshape(series.shape)
    # Ranks would dress up a series that never moved as one that did.
    return scores * (jnp.where(_filled(series, count), series != series[0, 0], False).any())


def effective_size(series: Series, count: Array | int) -> Array:
    """Geyer's initial monotone estimate, which also shrinks when the chains disagree."""
    length, chains = series.shape
    means, centred = _centred(series - series[0, 0], _filled(series, count))
    if centred.dtype != jnp.float32:  # TPUs refuse a wider FFT, and the result has no unit
        means, centred = (one / (jnp.abs(centred).max() + 1e-30) for one in (means, centred))
    power = jnp.abs(jnp.fft.rfft(centred.astype(jnp.float32), 2 * length, axis=0)) ** 2
    covariance = jnp.fft.irfft(power.mean(1))[:length].astype(series.dtype) / count
    variance = covariance[0] + means.var(ddof=1)
    correlation = 1 - (covariance[0] * count / (count - 1) - covariance) / variance
    pairs = correlation.at[0].set(1).reshape(-1, 2).sum(1)
    pairs = jnp.where(jnp.arange(len(pairs)) < count // 2, jnp.maximum(pairs, 0), 0)
    return chains * count / jnp.maximum(2 * lax.cummin(pairs).sum() - 1, 1)


def split_rhat(series: Series, count: Array | int) -> Array:
    """The Gelman-Rubin statistic over the two halves of every chain."""
    half = count // 2
    first = _filled(series, half)
    second = _filled(series, count) & ~_filled(series, count - half)
    means, centred = zip(
        *(_centred(series - series[0, 0], one) for one in (first, second)), strict=True
    )
    within = jnp.mean(jnp.sum(jnp.concatenate(centred, axis=1) ** 2, axis=0)) / (half - 1)
    return jnp.sqrt((half - 1) / half + jnp.concatenate(means).var(ddof=1) / within)


def variance_of_mean(series: Series, count: Array | int) -> Array:
    """The larger of two estimates: from the autocorrelation, and from the chains' spread.

    The first misses what is slower than the run; the second alone is noisy with few chains.
    """
    chains = series.shape[1]
    means, centred = _centred(series, _filled(series, count))
    between = means.var(ddof=1)
    variance = jnp.sum(centred**2) / (count * chains) + between
    return jnp.fmax(variance / effective_size(series, count), between / chains)
