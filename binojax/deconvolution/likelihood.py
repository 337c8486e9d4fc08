"""A model's energy on one spectrum, and its local quadratic form."""

import dataclasses
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from binojax.deconvolution.baseline import Baseline
from binojax.frozen import as_float
from binojax.model.forward import Forward
from binojax.model.model import Model
from binojax.model.noise import Observed
from binojax.model.scales import Scales
from binojax.model.spectrum import Spectrum
from binojax.tracing import namespace


def padded_size(points: int) -> int:
    """The next of 4, 5 or 6 times a power of two, so that similar lengths share a program."""
    step = max(2 ** (max(points - 1, 1).bit_length() - 3), 16)
    multiple = max(-(-points // step), 4)
    return step * (8 if multiple == 7 else multiple)


class Linearised(NamedTuple):
    """`tangents` are the derivatives of the expected data `mean`, one row a coordinate, and
    `weighted` the same times the noise's precision. `fisher` leaves out the noise parameters."""

    energy: Array
    gradient: Array
    fisher: Array
    mean: Array
    tangents: Array
    weighted: Array


class Likelihood(eqx.Module):
    """-log p(data | parameters) is `energy` plus a constant that `of` returns in float64.

    `weight` is the noise's share of each point's variance, where the lines' shape adds to it.
    A `baseline` is integrated out, so the expected data here are without it.
    """

    forward: Forward
    data: Observed
    measured: Any
    wall: Any
    weight: Any = None
    baseline: Baseline | None = None

    @classmethod
    def of(
        cls, model: Model, spectrum: Spectrum, scales: Scales, forward: Forward | None = None
    ) -> tuple["Likelihood", Any]:
        """`forward` is the model's on this axis, if that is at hand."""
        assert model.noise
        forward = forward or Forward.of(model, spectrum.x, padded_size(len(spectrum.x)))
        size = len(forward.axis.x)
        data = model.noise.observe(spectrum, scales)
        padded = {
            name: namespace(one).pad(as_float(one), (0, size - len(one)), mode="edge")
            for name, one in data.items()
        }
        measured = np.arange(size) < len(spectrum.x)
        wall = as_float(model.noise.wall(data))
        likelihood = cls(forward, padded, measured, wall)
        return likelihood, model.noise.constant(data)

    def point_energies(self, singles: Array, mean: Array) -> Array:
        noise, y = self.forward.noise, self.data["y"]
        energy = functools.partial(noise.term.energy, data=self.data, **noise.values(singles))
        if self.baseline:
            occam = self.baseline.occam(self.sigma(singles)) / self.measured.sum()
            energies = energy(y) + self.residual(singles, mean) ** 2 / 2 + occam
        elif self.weight is not None:
            # No allowance lowers the wall.
            full = energy(mean)
            energies = jnp.where(full < self.wall, self.weight, 1) * (full - energy(y)) + energy(y)
        else:
            energies = energy(mean)
        return jnp.where(self.measured, energies, 0)

    def sigma(self, singles: Array) -> Array:
        return self.forward.noise.values(singles)["sigma"]

    def energy(self, singles: Array, peaks: Array) -> Array:
        """Given the sum of the K peaks."""
        forward = self.forward
        if forward.absorption == "clipped" and forward.noise.term.clips:
            forward = dataclasses.replace(forward, absorption="none")
        return self.point_energies(singles, forward.mean(singles, peaks)).sum()

    def energy_at(self, position: Array, used: Array) -> Array:
        singles, rows = self.forward.split(position)
        return self.energy(singles, self.forward.peaks_curve(singles, rows, used))

    def _weighed(self, whitened: Array) -> Array:
        weighed = whitened if self.weight is None else whitened * jnp.sqrt(self.weight)
        return jnp.where(self.measured, weighed, 0)

    def standardise(self, singles: Array, mean: Array, change: Array) -> Array:
        """A change of the curve in units of the noise, if the baseline stays as it is."""
        noise = self.forward.noise
        return self._weighed(noise.term.whiten(change, mean, self.data, **noise.values(singles)))

    def whiten(self, singles: Array, mean: Array, change: Array) -> Array:
        whitened = self.standardise(singles, mean, change)
        return self.baseline.whiten(whitened, self.sigma(singles)) if self.baseline else whitened

    def _excess(self, mean: Array) -> Array:
        return self.data["y"] - (self.baseline.usual if self.baseline else 0) - mean

    def residual(self, singles: Array, mean: Array) -> Array:
        return self.whiten(singles, mean, self._excess(mean))

    def amplitudes(self, singles: Array, mean: Array, normal: Array | float = 0.0) -> Array:
        """See `Baseline.amplitudes`."""
        assert self.baseline
        residual = self.standardise(singles, mean, self._excess(mean))
        return self.baseline.amplitudes(residual, self.sigma(singles), normal)

    def under(self, singles: Array, mean: Array, normal: Array | float = 0.0) -> Array:
        """The integrated baseline that goes with the rest of the curve."""
        if not self.baseline:
            return jnp.zeros_like(mean)
        return self.baseline.curve(self.amplitudes(singles, mean, normal))

    def variance(self, singles: Array, mean: Array) -> Array:
        """Of the noise alone."""
        noise = self.forward.noise
        return noise.term.variance(mean, self.data, **noise.values(singles))

    def mean_at(self, position: Array, used: Array) -> Array:
        singles, rows = self.forward.split(position)
        return self.forward.mean(singles, self.forward.peaks_curve(singles, rows, used))

    def information(self, position: Array, used: Array) -> Array:
        """The root of the data's typical 1 / variance per unit of x, whose square may overflow."""
        mean = self.mean_at(position, used)
        singles = self.forward.split(position)[0]
        weights = jnp.abs(self.standardise(singles, mean, jnp.ones_like(mean)))
        points = self.measured.sum()
        # A geometric mean, since a few saturated points would dominate any other.
        logs = jnp.where(self.measured, jnp.log(weights + 1e-3 * weights.mean()), 0)
        return jnp.exp(logs.sum() / points) * jnp.sqrt(points / (2 * self.forward.axis.half_span))

    def linearise(self, position: Array, used: Array) -> Linearised:
        """The model to first order, and the energy to second.

        Each peak is differentiated alone, so that the derivatives cost K and not its square.
        """
        forward, noise = self.forward, self.forward.noise
        singles, rows = forward.split(position)

        common, shared_slopes = jax.jvp(
            forward.common.values, (singles,), (jnp.ones_like(singles),)
        )
        names = [*forward.common.names, *forward.peak.names]

        def by_peak(row: Array, is_used: Array) -> tuple[Array, list[Array]]:
            values, slopes = jax.jvp(forward.peak.values, (row,), (jnp.ones_like(row),))
            values, slopes = common | values, shared_slopes | slopes
            values["height"] = jnp.where(is_used, values["height"], 0)

            def along(name: str) -> tuple[Array, Array]:
                def varied(value: Array) -> Array:
                    return forward.peak.term.curve(forward.axis.x, **values | {name: value})

                return jax.jvp(varied, (values[name],), (jnp.where(is_used, slopes[name], 0),))

            curves, changes = zip(*map(along, names), strict=True)
            return curves[0], list(changes)

        def total(curves: Array) -> Array:
            return sum(curves[1:], curves[0])

        curves, changes = jax.vmap(by_peak)(rows, used)
        peaks, count = total(curves), len(forward.common.free)
        mean, response = jax.linearize(lambda peaks: forward.mean(singles, peaks), peaks)

        def by_single(index: int) -> Array:
            def varied(value: Array) -> Array:
                return forward.mean(singles.at[index].set(value), peaks)

            return jax.jvp(varied, (singles[index],), (jnp.ones_like(singles[index]),))[1]

        by_peaks = [
            *(total(change)[None] for change in changes[:count]),
            jnp.zeros((len(noise.free), len(mean))),
            *changes[count:],
        ]
        tangents = jnp.concatenate(
            [
                *(by_single(index)[None] for index in range(forward.common.start)),
                jax.vmap(response)(jnp.concatenate(by_peaks)),
            ]
        )
        whiten = functools.partial(self.whiten, singles, mean)
        if self.baseline:
            slope = -self.residual(singles, mean)
        else:
            slope = noise.term.whitened_slope(mean, self.data, **noise.values(singles))
            slope = self._weighed(slope)
        # With the slope as one more row, a single product gives the matrix and the gradient.
        stacked = jnp.concatenate([jax.vmap(whiten)(tangents), slope[None]])
        products = jnp.matmul(stacked, stacked.T, precision="highest")
        gradient = products[-1, :-1]
        if noise.free:
            by_noise = jax.grad(lambda singles: self.point_energies(singles, mean).sum())(singles)
            gradient = gradient.at[: len(singles)].add(by_noise)
        (weighted,) = jax.vmap(jax.linear_transpose(whiten, mean))(stacked[:-1])
        energy = self.energy(singles, peaks)
        return Linearised(energy, gradient, products[:-1, :-1], mean, tangents, weighted)
