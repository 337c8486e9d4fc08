"""Lines that are beyond doubt start the ladder in place.

A line that is sharply determined and far from the others is independent of them. Annealing it from
the prior would only lengthen the ladder, for every such line of a long pattern. So at beta = 0 one
peak, whichever it is, is drawn from a small patch round each of these anchors, and only the rest
from the prior. The ratio to the real prior moves into the energy, so the posterior and the evidence
are unchanged.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, logsumexp
from jaxtyping import Array, Bool, Float

from binojax.deconvolution.moves.jumps import PRIOR_SPREAD
from binojax.deconvolution.thresholds import ANCHOR_CLEARANCE, ANCHOR_SHARPNESS

_WITHIN = 5.0  # standard deviations


class Anchors(NamedTuple):
    """Logistic patches over a peak's coordinates. Those that are `held` do not overlap."""

    mean: Float[Array, "slots coordinates"]
    sd: Float[Array, "slots coordinates"]
    held: Bool[Array, " slots"]

    @classmethod
    def of(cls, rows: Array, sd: Array, used: Array, center: int) -> "Anchors":
        """From a mode and its marginal standard deviations. `center` is the centres' column."""
        apart = jnp.abs(rows[:, None, center] - rows[None, :, center])
        clear = apart > ANCHOR_CLEARANCE * jnp.hypot(sd[:, None, center], sd[None, :, center])
        sharp = used & (sd[:, 0] < ANCHOR_SHARPNESS[1]) & jnp.isfinite(rows + sd).all(1)
        held = sharp & (clear | ~sharp[None] | jnp.eye(len(used), dtype=bool)).all(1)
        return cls(jnp.where(held[:, None], rows, 0), jnp.where(held[:, None], sd, 1), held)

    def sharpest(self, count: int, limit: float) -> "Anchors":
        """At most `count`, none with a height less sharp than `limit`. On the host."""
        doubt = np.where(self.held, np.asarray(self.sd)[:, 0], np.inf)
        held: Any = (doubt < limit) & (doubt.argsort().argsort() < count)
        return self._replace(held=held)

    def _distances(self, rows: Array) -> Array:
        """In standard deviations, along the axes (coordinate, anchor, peak)."""
        return jnp.abs(rows.T[:, None] - self.mean.T[..., None]) / self.sd.T[..., None]

    def exchange(self, rows: Array, log_priors: Array, used: Array) -> Array:
        """log (start density / prior). No peak is in two patches, so the product of sums over
        the peaks is the sum over all ways to deal peaks to anchors."""
        z = self._distances(rows) / PRIOR_SPREAD
        patches = -z.sum(0) - 2 * jnp.log((1 + jnp.exp(-jnp.minimum(z, 30))).prod(0))
        each = logsumexp(jnp.where(used[None], patches - log_priors[None], -1e30), axis=1)
        each -= jnp.log(PRIOR_SPREAD * self.sd).sum(1)
        peaks, count = used.sum() + 1.0, self.held.sum()
        return jnp.where(self.held, each, 0).sum() - gammaln(peaks) + gammaln(peaks - count)

    def holds(self, rows: Array) -> Bool[Array, "anchors peaks"]:
        return self.held[:, None] & (self._distances(rows) < _WITHIN).all(0)

    def curvature(self, rows: Array) -> Array:
        """Of the start density, for each coordinate of each peak."""
        return jnp.where(self.holds(rows)[..., None], self.sd[:, None] ** -2, 0).sum(0)
