"""The free energy of a joint run so far, and the evidence that the run can be trusted."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.special import logsumexp

from binojax.backend.threads import call
from binojax.exchange.bridge import bridge
from binojax.exchange.diagnostics import effective_size, normal_scores, split_rhat
from binojax.series.joint.marginal import padded

_ROWS = 512


class Estimate(NamedTuple):
    """`effective_size` and `rhat` are the worst over the common coordinates and the weights."""

    free_energy: float
    error: float
    effective_size: float
    rhat: float


def _mixing(series: Array, count: Array) -> tuple[Array, Array]:
    scores = normal_scores(series, count)
    size, rhat = effective_size(scores, count), split_rhat(scores, count)
    return jnp.nan_to_num(size), jnp.nan_to_num(rhat, nan=jnp.inf)


def estimate(offered: np.ndarray, held: np.ndarray, positions: np.ndarray) -> Estimate:
    """From log (posterior / reference) at the reference's draws and at the chains' `positions`,
    with the axes (sweep, chain)."""
    if not np.isfinite(held).any():
        return Estimate(math.inf, 0.0, 0.0, math.inf)
    level, stride = np.median(held[np.isfinite(held)]), -(-len(held) // _ROWS)
    count = np.int32(len(held) // stride)

    def rows(values: np.ndarray) -> np.ndarray:
        """Each holds the sweeps of one stride."""
        return padded(values[: count * stride].reshape(count, stride, -1).swapaxes(1, 2), _ROWS, 0)

    log_evidence, error = map(float, call(bridge, rows(offered - level), rows(held - level), count))
    if not error < math.inf:
        # Each side alone errs in its own direction, so the two bracket the truth.
        low = logsumexp(offered, b=1 / offered.size) - level
        high = -logsumexp(-held[np.isfinite(held)], b=1 / held.size) - level
        log_evidence = float(np.clip(np.nan_to_num(log_evidence), *sorted([low, high])))
        error = max(1.0, abs(high - low) / 2)
    watched = held - level, *np.moveaxis(positions - positions[0, 0], -1, 0)
    sizes, rhats = np.array(
        jax.device_get([call(_mixing, rows(one)[..., 0], count) for one in watched])
    ).T
    return Estimate(-float(level) - log_evidence, error, float(sizes.min()), float(rhats.max()))
