"""A line shape, a background and a noise model of your own: one small class each."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy import stats

import binojax as bj


class PearsonVII(bj.Shape):
    extras: ClassVar = {"power": dist.Uniform(1.0, 6.0)}

    def profile(self, z, power):
        return (1 + (2 ** (1 / power) - 1) * z**2) ** -power


class Fringes(bj.Background):
    """Interference in a thin sample, with a known period of 2."""

    parameters = ("amplitude",)

    def curve(self, axis, peaks, amplitude):
        return amplitude * jnp.sin(jnp.pi * (axis.x + axis.middle))


class Spiky(bj.Noise):
    """Student's t with 4 degrees of freedom, which shrugs off a cosmic ray."""

    parameters = ("scale",)

    def energy(self, mean, data, scale):
        return -stats.t.logpdf(data["y"], 4, mean, scale)

    def variance(self, mean, data, scale):
        return jnp.full_like(mean, 1.4 * scale**2)

    def draw(self, rng, mean, incident, scale):
        return mean + scale * rng.standard_t(4, mean.shape)


model = bj.Model(
    peak=PearsonVII(),
    background=bj.Constant() + Fringes(amplitude=dist.Normal(0.0, 0.2)),
    noise=Spiky(scale=dist.LogUniform(1e-3, 1.0)),
)
truth = {"center": [3.5, 6], "height": [1, 0.6], "fwhm": [0.8, 1.1], "power": 2}
truth |= {"constant.level": 0.2, "fringes.amplitude": 0.05, "noise.scale": 0.02}
spectrum = bj.simulate(model, np.linspace(0, 10, 200), truth=truth)

bj.enable_cache()
result = bj.fit(spectrum, model, peaks=range(1, 4))
print(result.summary())
