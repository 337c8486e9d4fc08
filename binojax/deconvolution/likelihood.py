"""A model's energy on one spectrum, and its local quadratic form."""

import dataclasses
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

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
    """-log p(data | parameters) is `energy` plus a constant that `of` returns in float64."""

    forward: Forward
    data: Observed
    measured: Any
    wall: Any

    @classmethod
    def of(cls, model: Model, spectrum: Spectrum, scales: Scales) -> tuple["Likelihood", Any]:
        assert model.noise
        size = padded_size(len(spectrum.x))
        data = model.noise.observe(spectrum, scales)
        padded = {
            name: namespace(one).pad(as_float(one), (0, size - len(one)), mode="edge")
            for name, one in data.items()
        }
        measured = np.arange(size) < len(spectrum.x)
        wall = as_float(model.noise.wall(data))
        likelihood = cls(Forward.of(model, spectrum.x, size), padded, measured, wall)
        return likelihood, model.noise.constant(data)

    def point_energies(self, singles: Array, mean: Array) -> Array:
        noise = self.forward.noise
        return jnp.where(
            self.measured, noise.term.energy(mean, self.data, **noise.values(singles)), 0
        )

    def energy(self, singles: Array, peaks: Array) -> Array:
        """Given the sum of the K peaks."""
        forward = self.forward
        if forward.absorption == "clipped" and forward.noise.term.clips:
            forward = dataclasses.replace(forward, absorption="none")
        return self.point_energies(singles, forward.mean(singles, peaks)).sum()

    def energy_at(self, position: Array, used: Array) -> Array:
        singles, rows = self.forward.split(position)
        return self.energy(singles, self.forward.peaks_curve(singles, rows, used))

    def whiten(self, singles: Array, mean: Array, change: Array) -> Array:
        noise = self.forward.noise
        whitened = noise.term.whiten(change, mean, self.data, **noise.values(singles))
        return jnp.where(self.measured, whitened, 0)

    def mean_at(self, position: Array, used: Array) -> Array:
        singles, rows = self.forward.split(position)
        return self.forward.mean(singles, self.forward.peaks_curve(singles, rows, used))

    def information(self, position: Array, used: Array) -> Array:
        """The typical 1 / variance of the data per unit of x."""
        mean = self.mean_at(position, used)
        weights = jnp.abs(self.whiten(self.forward.split(position)[0], mean, jnp.ones_like(mean)))
        points = self.measured.sum()
        # A geometric mean, since a few saturated points would dominate any other.
        logs = jnp.where(self.measured, jnp.log(weights + 1e-3 * weights.mean()), 0)
        return jnp.exp(2 * logs.sum() / points) * points / (2 * self.forward.axis.half_span)

    def linearise(self, position: Array, used: Array) -> Linearised:
        """The model to first order, and the energy to second.

        Each peak is differentiated alone, so that the derivatives cost K and not its square.
        """
        forward, noise = self.forward, self.forward.noise
        singles, rows = forward.split(position)

        def by_peak(row: Array, is_used: Array) -> tuple[Array, list[Array]]:
            values, slopes = jax.jvp(
                lambda row: forward.peak_values(singles, row), (row,), (jnp.ones_like(row),)
            )
            values["height"] = jnp.where(is_used, values["height"], 0)

            def along(name: str) -> tuple[Array, Array]:
                def varied(value: Array) -> Array:
                    return forward.peak.term.curve(forward.axis.x, **values | {name: value})

                return jax.jvp(varied, (values[name],), (jnp.where(is_used, slopes[name], 0),))

            curves, changes = zip(*map(along, forward.peak.names), strict=True)
            return curves[0], list(changes)

        curves, changes = jax.vmap(by_peak)(rows, used)
        peaks = sum(curves[1:], curves[0])
        mean, response = jax.linearize(lambda peaks: forward.mean(singles, peaks), peaks)

        def by_single(index: int) -> Array:
            def varied(value: Array) -> Array:
                moved = singles.at[index].set(value)
                shared = forward.common.start <= index < forward.common.stop
                return forward.mean(
                    moved, forward.peaks_curve(moved, rows, used) if shared else peaks
                )

            return jax.jvp(varied, (singles[index],), (jnp.ones_like(singles[index]),))[1]

        parts = [
            *(by_single(index)[None] for index in range(noise.start)),
            jnp.zeros((len(noise.free), len(mean))),
            *(jax.vmap(response)(change) for change in changes),
        ]
        whiten = functools.partial(self.whiten, singles, mean)
        slope = noise.term.whitened_slope(mean, self.data, **noise.values(singles))
        # With the slope as one more row, a single product gives the matrix and the gradient.
        stacked = jnp.concatenate([*map(jax.vmap(whiten), parts), slope[None]])
        products = jnp.matmul(stacked, stacked.T, precision="highest")
        gradient = products[-1, :-1]
        if noise.free:
            by_noise = jax.grad(lambda singles: self.point_energies(singles, mean).sum())(singles)
            gradient = gradient.at[: len(singles)].add(by_noise)
        (weighted,) = jax.vmap(jax.linear_transpose(whiten, mean))(stacked[:-1])
        energy = self.energy(singles, peaks)
        return Linearised(
            energy, gradient, products[:-1, :-1], mean, jnp.concatenate(parts), weighted
        )
