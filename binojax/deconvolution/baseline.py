"""A baseline that is integrated out, not sampled.

Under Gaussian noise, coefficients with normal priors have a closed-form integral. What is left is
noise with a few more smooth components, which whitening removes. So the baseline follows every move
of a peak at once, adds no dimension, and is data to the program whatever its kind.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import lax
from jaxtyping import Array, Float

from binojax.backend.linear_algebra import product
from binojax.model.backgrounds import MAX_KNOTS, Series
from binojax.model.model import Model
from binojax.model.noise import CorrelatedNoise, GaussianNoise, Observed
from binojax.model.special import reciprocal
from binojax.model.spectrum import Spectrum

MOST_MODES = MAX_KNOTS + 2


def can_integrate(spectrum: Spectrum, model: Model) -> bool:
    """Whether the data are linear in a baseline, with noise that is known up to its scale."""
    noise = model.noise
    is_plain = type(noise) is GaussianNoise or (
        type(noise) is CorrelatedNoise and isinstance(noise.settings.get("correlation"), float)
    )
    return is_plain and model.absorption == "none" and spectrum.censored is None


def integrable(spectrum: Spectrum, model: Model, kind: type[Series]) -> Series | None:
    """The first background of this `kind` that can be integrated out of a complete model."""
    for term in (model.background or ()) if can_integrate(spectrum, model) else ():
        settings = term.settings.values()
        if isinstance(term, kind) and all(
            type(s) is dist.Normal or np.isscalar(s) for s in settings
        ):
            return term
    return None


class Baseline(NamedTuple):
    """Its modes are independent under both the prior and the data.

    At one prior standard deviation, a mode adds its row of `curves` to the curve `usual`, and its
    row of `changes` to the coefficients. Whitened at sigma = 1, that curve is `strengths` times a
    unit vector, its row of `directions`.
    """

    directions: Float[Array, "modes points"]
    transposed: Float[Array, "points modes"]  # a product with a transpose is five times slower
    strengths: Float[Array, " modes"]
    usual: Float[Array, " points"]
    curves: Float[Array, "modes points"]
    coefficients: Float[Array, " modes"]
    changes: Float[Array, "modes modes"]

    @classmethod
    def of(
        cls, term: Series, t: np.ndarray, noise: Any, data: Observed, weight: np.ndarray, modes: int
    ) -> "Baseline":
        settings: list[Any] = [term.settings[name] for name in term.parameters]
        spare = 0, modes - len(settings)
        mean = np.pad([float(getattr(one, "loc", one)) for one in settings], spare)
        sd = np.pad([float(getattr(one, "scale", 0)) for one in settings], spare)
        rows = np.pad([np.ones_like(t), *term.rows(t)], (spare, (0, 0)))
        fixed = {name: float(one) for name, one in noise.settings.items() if name != "sigma"}
        whitened = [noise.whiten(row, None, data, sigma=1.0, **fixed) for row in rows]
        turn, strengths, directions = np.linalg.svd(
            sd[:, None] * whitened * np.sqrt(weight), full_matrices=False
        )
        changes = turn.T * sd
        fields: Any = (
            directions,
            directions.T.copy(),
            strengths,
            mean @ rows,
            changes @ rows,
            mean,
            changes,
        )
        return cls(*fields)

    def _left(self, sigma: Array) -> Array:
        """The share of each mode's prior standard deviation that the data leave."""
        return lax.rsqrt(1 + (self.strengths * reciprocal(sigma)) ** 2)

    def whiten(self, whitened: Array, sigma: Array) -> Array:
        """Take from a whitened curve what the baseline could explain."""
        along = (1 - self._left(sigma)) * product(whitened, self.transposed)
        return whitened - product(along, self.directions)

    def occam(self, sigma: Array) -> Array:
        return -jnp.log(self._left(sigma)).sum()

    def amplitudes(self, residual: Array, sigma: Array, normal: Array | float) -> Array:
        """Of the modes, given the whitened `residual`: their mean, or a draw for a `normal` one."""
        left, seen = self._left(sigma), product(self.directions, residual)
        return left * (left * self.strengths / sigma * seen + normal)

    def curve(self, amplitudes: Array) -> Array:
        return self.usual + product(amplitudes, self.curves)

    def values(self, amplitudes: Array) -> Array:
        return self.coefficients + product(amplitudes, self.changes)
