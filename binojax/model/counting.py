"""Noise in counts: binomial, Poisson, and their overdispersed forms.

Energies are deviances, zero where the curve meets the data. The textbook form is a difference of
sums near counts x points, which float32 cannot hold.
"""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.special import gammaln, xlogy

from binojax.model.distributions import make
from binojax.model.noise import Noise, Observed
from binojax.model.scales import Scales
from binojax.model.spectrum import Spectrum
from binojax.model.term import Setting
from binojax.tracing import namespace

_TINY = 1e-30
# An allowed state costs at most -log(_TINY) = 69 nats a count; the wall must stand above that.
_WALL_PER_COUNT = 100.0
_LEAST_ROOM = 1e-3  # below the greatest variance that a beta-binomial count can have
_FEW = np.arange(16)
_LEAST_ENERGY_OF_FEW = (gammaln(_FEW + 1) + _FEW - xlogy(_FEW, _FEW)).tolist()


def _log1p(t: Array) -> Array:
    """As accurate as `log1p` where t is small, at the price of a plain logarithm."""
    rounded = jnp.maximum(1 + t, _TINY)
    return jnp.log(rounded) + jax.lax.stop_gradient(t - (rounded - 1))


def _deviance(excess: Array, count: Array, reciprocal: Array) -> Array:
    """Poisson's -log p(count | mean = count + excess), less its value at excess = 0."""
    return excess - count * _log1p(excess * reciprocal)


def _reciprocal(count: np.ndarray) -> np.ndarray:
    xp = namespace(count)
    return xp.where(count > 0, 1 / xp.maximum(count, 1), 0)


def _least_energy(count: np.ndarray) -> np.ndarray:
    """Poisson's -log p(count | mean = count). Stirling's series avoids a difference of giants."""
    xp = namespace(count)
    many = xp.maximum(count, len(_FEW))
    few = xp.asarray(_LEAST_ENERGY_OF_FEW)[xp.clip(count, 0, _FEW[-1]).astype(int)]
    return xp.where(count < len(_FEW), few, xp.log(2 * math.pi * many) / 2 + _stirling_series(many))


def _stirling_series(z: Any) -> Any:
    inverse_square = 1 / (z * z)
    return (1 / 12 - inverse_square * (1 / 360 - inverse_square / 1260)) / z


def _stirling_remainder(z: Array) -> Array:
    """lgamma(z) less Stirling's formula, to 1e-6: the series, after two steps of the recurrence."""
    return _stirling_series(z + 2) + (z + 1.5) * _log1p(2 / z) - _log1p(1 / z) - 2


def _negative_binomial(excess: Array, count: Array, reciprocal: Array, extra: Array) -> Array:
    """Like `_deviance`, for counts whose variance is 1 + `extra` times their mean."""
    size = jnp.maximum(jnp.maximum(count + excess, 1e-12) / extra, 1e-16)
    both = count + size
    return (
        -count * _log1p(excess * reciprocal)
        + both * _log1p(excess / both)
        + _log1p(count / size) / 2
        + (_stirling_remainder(size) - _stirling_remainder(both))
    )


def _behind_wall(data: Observed, overshoot: Array) -> Array:
    """The energy of a forbidden point. Its slope leads a cooling replica to the allowed region."""
    return data["wall"] * (2 + 100 * overshoot)


class Poisson(Noise):
    """The curve is the expected count. The likelihood is zero where it is not positive but a
    count is."""

    kind = "poisson"

    def observe(self, spectrum: Spectrum, scales: Scales) -> Observed:
        spectrum.require_counts()
        return self._with_wall({"y": spectrum.y, "per_count": _reciprocal(spectrum.y)})

    def _with_wall(self, data: Observed) -> Observed:
        return data | {"wall": namespace(data).full_like(data["y"], self.wall(data))}

    def constant(self, data: Observed) -> Any:
        return _least_energy(data["y"]).sum()

    def wall(self, data: Observed) -> Any:
        # A curve far above the data costs without limit, so leave room for that too.
        return _WALL_PER_COUNT * len(data["y"]) * (10 + data["y"].max())

    def _count_energy(self, excess: Array, count: Array, reciprocal: Array, **_: Array) -> Array:
        return _deviance(excess, count, reciprocal)

    def energy(self, mean: Array, data: Observed, **values: Array) -> Array:
        excess = jnp.maximum(mean, 0) - data["y"]
        energy = self._count_energy(excess, data["y"], data["per_count"], **values)
        return jnp.where(
            (mean <= 0) & (data["y"] > 0), _behind_wall(data, -mean / (data["y"] + 1)), energy
        )

    def variance(self, mean: Array, data: Observed, **values: Array) -> Array:
        return values.get("dispersion", 1) * jnp.maximum(mean, 0.05)

    def whitened_slope(self, mean: Array, data: Observed, **values: Array) -> Array:
        if values:
            return super().whitened_slope(mean, data, **values)
        return self.whiten(mean - data["y"], mean, data)

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        return rng.poisson(np.maximum(mean, 0))


class Binomial(Poisson):
    """Of `incident` photons, each is absorbed with probability min(curve, 1)."""

    kind = "binomial"
    clips = True

    def observe(self, spectrum: Spectrum, scales: Scales) -> Observed:
        spectrum.require_binomial()
        assert spectrum.incident is not None and spectrum.absorbed is not None
        incident, absorbed = spectrum.incident, spectrum.absorbed
        data = {"y": absorbed / incident, "incident": incident}
        for name, count in (("absorbed", absorbed), ("passed", incident - absorbed)):
            data |= {name: count, f"per_{name}": _reciprocal(count)}
        return self._with_wall(data)

    def constant(self, data: Observed) -> Any:
        absorbed, passed, incident = (
            _least_energy(data[name]) for name in ("absorbed", "passed", "incident")
        )
        return (absorbed + passed - incident).sum()

    def wall(self, data: Observed) -> Any:
        return _WALL_PER_COUNT * data["incident"].sum()

    def energy(self, mean: Array, data: Observed, **values: Array) -> Array:
        # Two independent counts, absorbed and passed, given their sum.
        excess = (jnp.clip(mean, 0, 1) - data["y"]) * data["incident"]
        energy = (
            self._count_energy(excess, data["absorbed"], data["per_absorbed"], **values)
            + self._count_energy(-excess, data["passed"], data["per_passed"], **values)
            - self._total_energy(data["incident"], **values)
        )
        forbidden = ((mean <= 0) & (data["absorbed"] > 0)) | ((mean >= 1) & (data["passed"] > 0))
        return jnp.where(forbidden, _behind_wall(data, jnp.abs(mean - 0.5) - 0.5), energy)

    def _total_energy(self, incident: Array, **_: Array) -> Array | float:
        return 0.0

    def variance(self, mean: Array, data: Observed, **values: Array) -> Array:
        floor = 0.25 / data["incident"]
        spread = jnp.maximum(mean * (1 - mean), floor)
        return values.get("dispersion", 1) * spread / data["incident"]

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        return rng.binomial(incident.astype(np.int64), np.clip(mean, 0, 1))


class _Overdispersed(Noise):
    """The variance is `dispersion` times that of the plain counts."""

    parameters = ("dispersion",)
    domains: ClassVar = {"dispersion": (1.0, math.inf)}

    def _count_energy(
        self, excess: Array, count: Array, reciprocal: Array, **values: Array
    ) -> Array:
        return _negative_binomial(excess, count, reciprocal, values["extra"])

    def _extra(self, dispersion: Any, incident: Any) -> Any:
        """The variance of the underlying negative binomial counts over their mean, less 1."""
        return namespace(dispersion).maximum(dispersion - 1, 1e-4)

    def energy(self, mean: Array, data: Observed, **values: Array) -> Array:
        extra = self._extra(values["dispersion"], data.get("incident"))
        return super().energy(mean, data, extra=extra)

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return {"dispersion": make("loguniform", low=1, high=1e4)}


class NegativeBinomial(_Overdispersed, Poisson):
    """Overdispersed Poisson counts."""

    kind = "negative-binomial"

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        extra = self._extra(values["dispersion"], incident)
        return super().draw(rng, rng.gamma(np.maximum(mean, 0) / extra, extra), incident)


class BetaBinomial(_Overdispersed, Binomial):
    """Overdispersed binomial counts. A point's variance ratio cannot exceed its incident count,
    at which all of its photons or none are absorbed."""

    kind = "beta-binomial"

    def _extra(self, dispersion: Any, incident: Any) -> Any:
        # The beta's two parameters add up to incident / extra.
        room = namespace(dispersion, incident).maximum(1 - dispersion / incident, _LEAST_ROOM)
        return super()._extra(dispersion, incident) / room

    def variance(self, mean: Array, data: Observed, **values: Array) -> Array:
        reachable = jnp.minimum(values["dispersion"], data["incident"])
        return super().variance(mean, data, dispersion=reachable)

    def _total_energy(self, incident: Array, **values: Array) -> Array:
        return self._count_energy(0 * incident, incident, 1 / incident, **values)

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        extra = self._extra(values["dispersion"], incident)
        sizes = np.clip([mean, 1 - mean], 1e-12, 1) * incident / extra
        return super().draw(rng, rng.beta(*sizes), incident)
