"""Recover an instrument's resolution from a line whose own width is roughly known."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import optax

import binojax as bj

TRUE_RESOLUTION, STEPS = 0.8, 40


class Blurred(bj.Gaussian):
    """A Gaussian line seen through a Gaussian response of fwhm `resolution`."""

    extras: ClassVar = {"resolution": 0.0}
    continuous = True  # the curve has no jumps, so the free energy can be differentiated

    def curve(self, x, height, center, fwhm, resolution):
        seen = jnp.hypot(fwhm, resolution)
        return super().curve(x, height * fwhm / seen, center, seen)


class Instrument(eqx.Module):
    log_resolution: jax.Array

    def model(self):
        line = Blurred(
            height=dist.Uniform(500, 5000),
            center=dist.Uniform(7110, 7115),
            fwhm=dist.Normal(1.0, 0.02),
            resolution=jnp.exp(self.log_resolution),
        )
        return bj.Model(line, bj.Constant(level=50), "poisson")


truth = {"height": 2000, "center": 7112.4, "fwhm": 1.0}
true_model = Instrument(jnp.log(TRUE_RESOLUTION)).model()
spectrum = bj.simulate(true_model, np.linspace(7108, 7117, 60), truth=truth)


def free_energy(instrument, key):
    return bj.infer(instrument.model(), spectrum, 1, key, sweeps=64).free_energy


optimiser = optax.adam(optax.cosine_decay_schedule(0.15, STEPS), b1=0.5)


@eqx.filter_jit
def step(instrument, state, key):
    loss, gradient = eqx.filter_value_and_grad(free_energy)(instrument, key)
    updates, state = optimiser.update(gradient, state)
    return eqx.apply_updates(instrument, updates), state, loss


instrument = Instrument(jnp.log(jnp.full((), 0.3, float)))
state = optimiser.init(instrument)
for index, key in enumerate(jax.random.split(jax.random.key(0), STEPS)):
    instrument, state, loss = step(instrument, state, key)
    if index % 5 == 0:
        print(f"step {index:2}: F = {loss:.2f}")

resolution = float(jnp.exp(instrument.log_resolution))
print(f"resolution {resolution:.3f} eV; the true one is {TRUE_RESOLUTION} eV")
