"""The pilot's curvature, as a fixed metric for the peaks that sit where it found them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from binojax.model.forward import Forward

_WITHIN = 7.0  # standard deviations of a site


class Frame(NamedTuple):
    """Along each of the `axes`, the start density's precision is 1 and the posterior's is its
    `stiffness`. The `sites` are the pilot's peaks, and `reach` their standard deviations."""

    axes: Float[Array, "dimension dimension"]
    stiffness: Float[Array, " dimension"]
    sites: Float[Array, "slots coordinates"]
    reach: Float[Array, "slots coordinates"]

    @classmethod
    def of(cls, forward: Forward, mode: Any, curvature: Any, start_sd: np.ndarray) -> "Frame":
        """On the host."""
        scaled = np.nan_to_num(np.asarray(curvature, float) * np.outer(start_sd, start_sd))
        stiffness, turn = np.linalg.eigh(scaled)
        # The prior's share of the curvature keeps it above this, but for rounding.
        stiffness = np.maximum(stiffness, 1e-3)
        axes = start_sd[:, None] * turn
        sd: Any = np.sqrt(np.sum(axes**2 / stiffness, axis=1))
        fields: Any = axes, stiffness, *(forward.split(one)[1] for one in (mode, sd))
        return cls(*fields)

    def seats(self, rows: Array, used: Array) -> Bool[Array, "sites peaks"]:
        """Each site's nearest peak, if that is near."""
        apart = (jnp.abs(rows.T[:, None] - self.sites.T[..., None]) / self.reach.T[..., None]).max(
            0
        )
        apart = jnp.where(used[:, None] & used[None], apart, jnp.inf)
        nearest = (apart == apart.min(1, keepdims=True)) & (apart == apart.min(0, keepdims=True))
        return nearest & (apart < _WITHIN)
