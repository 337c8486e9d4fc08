"""The interface of a noise model, and Gaussian noise."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array

from binojax.errors import InputError
from binojax.model.distributions import make
from binojax.model.scales import Scales, count_variance, smoothed
from binojax.model.special import reciprocal
from binojax.model.spectrum import Spectrum
from binojax.model.term import Setting, Term
from binojax.tracing import is_traced, namespace

Observed = dict[str, Any]

# Noise correlated over more than about ten points cannot be told from a peak.
MAX_CORRELATION = 0.9
# Between one step and two, and above the jitter of an x that was rounded.
_GAP, _NEIGHBOURS = 1.75, 5


def gaps(x: Any) -> Any:
    """Which steps of a rising x leave out a point or more.

    A step is judged by the usual one on its coarser side, so a change of the spacing is no gap.
    """
    xp, steps = namespace(x), namespace(x).diff(x)
    padded = xp.pad(steps, _NEIGHBOURS, mode="reflect")
    beside = xp.stack([padded[start:][: len(steps)] for start in range(2 * _NEIGHBOURS + 1)])
    usual = xp.maximum(xp.median(beside[:_NEIGHBOURS], 0), xp.median(beside[-_NEIGHBOURS:], 0))
    return steps > _GAP * usual


class Noise(Term):
    """A subclass writes `energy` and `variance`. Every method sees whole vectors."""

    # Whether `energy` applies min(curve, 1) itself, and so wants to see how far above 1 it is.
    clips: ClassVar[bool] = False

    def observe(self, spectrum: Spectrum, scales: Scales) -> Observed:
        """The per-point arrays that the other methods get as `data`, prepared in float64.

        Under `jit` the spectrum may be traced, and then only the `scatter` of `scales` is known.
        """
        return {"y": spectrum.y}

    def constant(self, data: Observed) -> Any:
        """The part of -log p(data) that `energy` leaves out, to stay accurate in float32."""
        return 0.0

    def wall(self, data: Observed) -> Any:
        """The energy that stands for zero likelihood; see `Target.wall`."""
        return math.inf

    def energy(self, mean: Array, data: Observed, *args: Any, **kwargs: Any) -> Array:
        """-log p of each point."""
        raise NotImplementedError

    def variance(self, mean: Array, data: Observed, *args: Any, **kwargs: Any) -> Array:
        """Of each point. It shapes proposals and scales residuals, so it may be approximate."""
        raise NotImplementedError

    def whiten(self, change: Array, mean: Array, data: Observed, **values: Array) -> Array:
        """Scale a change of the curve so that the noise is white with variance 1."""
        return change * jax.lax.rsqrt(self.variance(mean, data, **values))

    def whitened_slope(self, mean: Array, data: Observed, **values: Array) -> Array:
        """The energy's gradient by the whitened curve. Correlated noise must override this."""
        slope = jax.grad(lambda mean: self.energy(mean, data, **values).sum())(mean)
        weight = self.whiten(jnp.ones_like(mean), mean, data, **values)
        return jnp.where(weight > 0, slope / weight, 0)

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        """Simulated data: absorbed counts where there are `incident` ones, else values of y."""
        raise NotImplementedError(f"{self.label} noise has no draw method, so cannot be simulated")


class GaussianNoise(Noise):
    """Standard deviation `sigma`. Where the spectrum has errors, `sigma` multiplies them and is 1
    unless it is given a prior. Points clipped at an instrument's limit count as censored.

    With `scaling="counts"` the variance follows the signal as that of counts does, and `sigma` is
    the standard deviation at a typical point. With `scaling="rounding"` a run of equal values
    shares one error, so that it is worth one point.
    """

    kind = "gaussian"
    parameters: tuple[str, ...] = ("sigma",)
    domains: ClassVar = {"sigma": (0.0, math.inf), "correlation": (-0.999, 0.999)}

    def __init__(self, scaling: str = "constant", **settings: Setting | None):
        if scaling not in ("constant", "counts", "rounding"):
            raise InputError(f"scaling must be constant, counts or rounding, not {scaling!r}")
        self.scaling = scaling
        super().__init__(**settings)

    def options(self) -> dict[str, Any]:
        return {} if self.scaling == "constant" else {"scaling": self.scaling}

    def errors(self, spectrum: Spectrum) -> np.ndarray:
        """What `sigma` multiplies at each point."""
        if spectrum.error is not None:
            return spectrum.error
        if self.scaling == "constant":
            return np.ones(len(spectrum.y))
        if is_traced(spectrum.y, spectrum.incident):
            raise InputError(
                f'scaling="{self.scaling}" needs data that are not traced; give their errors'
            )
        if self.scaling == "rounding":
            run = np.concatenate([[0], np.cumsum(np.diff(spectrum.y) != 0)])
            return np.sqrt(np.bincount(run)[run])
        error = np.sqrt(count_variance(spectrum, smoothed(spectrum.y)))
        return error / np.median(error)

    def observe(self, spectrum: Spectrum, scales: Scales) -> Observed:
        error = self.errors(spectrum)
        xp = namespace(error, scales.scatter)
        unit = scales.scatter / xp.median(error)
        # It cancels between `energy` and `constant`, and so would its derivative.
        unit = jax.lax.stop_gradient(unit) if is_traced(unit) else unit
        data = {"y": spectrum.y, "error": error, "unit": unit * xp.ones(len(error))}
        if spectrum.censored is not None and spectrum.censored.any():
            data["censored"] = spectrum.censored.astype(float)
        return data

    def constant(self, data: Observed) -> Any:
        measured = data.get("censored", 0) == 0
        widths = data["error"] * data["unit"] * math.sqrt(2 * math.pi * math.e)
        return (measured * namespace(widths).log(widths)).sum()

    def _decorrelate(self, change: Array, data: Observed, **values: Array) -> Array:
        return change

    def _log_gain(self, data: Observed, **values: Array) -> Array | float:
        return 0.0

    def energy(self, mean: Array, data: Observed, **values: Array) -> Array:
        z = self._standardise(mean - data["y"], data, **values)
        width = values["sigma"] * (1 / data["unit"][0])
        log_width = jnp.log(width) - self._log_gain(data, **values)
        energy = (z * z - 1) / 2 + log_width
        if "censored" not in data:
            return energy
        return jnp.where(data["censored"] == 0, energy, -log_ndtr(data["censored"] * z))

    def _standardise(self, change: Array, data: Observed, **values: Array) -> Array:
        fresh = self._decorrelate(change * (1 / data["error"]), data, **values)
        return fresh * reciprocal(values["sigma"])

    def variance(self, mean: Array, data: Observed, **values: Array) -> Array:
        return (values["sigma"] * data["error"]) ** 2

    def whiten(self, change: Array, mean: Array, data: Observed, **values: Array) -> Array:
        whitened = self._standardise(change, data, **values)
        if "censored" not in data:
            return whitened
        # A clipped point says nothing more once the curve is beyond the limit.
        beyond = data["censored"] * (mean - data["y"]) / (values["sigma"] * data["error"])
        return whitened * jnp.where(data["censored"] == 0, 1, jax.nn.sigmoid(-beyond))

    def whitened_slope(self, mean: Array, data: Observed, **values: Array) -> Array:
        z = self._standardise(mean - data["y"], data, **values)
        if "censored" not in data:
            return z
        return jnp.where(data["censored"] == 0, z, super().whitened_slope(mean, data, **values))

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        return mean + values["sigma"] * self._relative_error(mean) * rng.standard_normal(mean.shape)

    def _relative_error(self, mean: np.ndarray) -> np.ndarray:
        return self.errors(Spectrum(np.arange(len(mean)), mean))

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        return {"sigma": make("loguniform", low=1e-6 * scales.amplitude, high=2 * scales.amplitude)}


class CorrelatedNoise(GaussianNoise):
    """Each point's error is `correlation` times the one before, plus fresh noise of size `sigma`.

    The chain starts anew after a gap in x or a censored point.
    """

    kind = "correlated"
    parameters = ("sigma", "correlation")

    def observe(self, spectrum: Spectrum, scales: Scales) -> Observed:
        data = super().observe(spectrum, scales)
        xp = namespace(spectrum.x)
        linked = ~gaps(spectrum.x)
        if "censored" in data:
            linked &= (data["censored"][1:] == 0) & (data["censored"][:-1] == 0)
        return data | {"linked": xp.pad(linked, (1, 0)).astype(float)}

    def _decorrelate(self, change: Array, data: Observed, **values: Array) -> Array:
        correlation = values["correlation"]
        xp = namespace(change, correlation, data["linked"])
        fresh = change - correlation * xp.pad(change[:-1], (1, 0))
        return xp.where(data["linked"] > 0, fresh, change * xp.sqrt(1 - correlation**2))

    def _log_gain(self, data: Observed, **values: Array) -> Array:
        return (1 - data["linked"]) * (jnp.log1p(-(values["correlation"] ** 2)) / 2)

    def variance(self, mean: Array, data: Observed, **values: Array) -> Array:
        return super().variance(mean, data, **values) / (1 - values["correlation"] ** 2)

    def draw(
        self, rng: np.random.Generator, mean: np.ndarray, incident: Any, **values: float
    ) -> np.ndarray:
        correlation = values["correlation"]
        errors = values["sigma"] * rng.standard_normal(mean.shape)
        errors[0] /= math.sqrt(1 - correlation**2)
        for index in range(1, len(errors)):
            errors[index] += correlation * errors[index - 1]
        return mean + self._relative_error(mean) * errors

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        correlation = make("uniform", low=0, high=MAX_CORRELATION)
        return super().default_priors(scales) | {"correlation": correlation}
