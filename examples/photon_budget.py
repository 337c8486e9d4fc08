"""Spread a fixed number of photons over energies so that a peak's centre is measured best."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import optax

import binojax as bj

PHOTONS, STEPS = 20_000, 25

x = np.linspace(-3, 3, 31)
peak = bj.Gaussian(height=dist.Uniform(0.1, 0.6), center=dist.Uniform(-1, 1), sigma=0.7)
model = bj.Model(peak, bj.Constant(level=0.1))
expected = bj.predict(model, x, {"height": 0.3, "center": 0.0})


class Plan(eqx.Module):
    logits: jax.Array

    @property
    def photons(self):
        return PHOTONS * jax.nn.softmax(self.logits)


def log_center_sd(plan, key):
    """After a typical measurement. Counts have no derivative, so their errors stand in."""
    error = jnp.sqrt(expected * (1 - expected) / plan.photons)
    fit = bj.infer(model, bj.Data(x, expected, error=error), 1, key)
    return jnp.log(fit.sd["center"][0])


optimiser = optax.adam(0.25, b1=0.5, b2=0.9)


@eqx.filter_jit
def step(plan, state, key):
    log_sd, gradient = eqx.filter_value_and_grad(log_center_sd)(plan, key)
    updates, state = optimiser.update(gradient, state)
    return eqx.apply_updates(plan, updates), state, log_sd


plan = Plan(jnp.zeros(len(x)))
state, history = optimiser.init(plan), []
for key in jax.random.split(jax.random.key(0), STEPS):
    plan, state, log_sd = step(plan, state, key)
    history.append(np.exp(float(log_sd)))

print(f"sd of the centre: {history[0]:.4f} with an even spread, {history[-1]:.4f} with this plan")
for energy, photons in zip(x, np.asarray(plan.photons), strict=True):
    print(f"{energy:5.1f} {photons:6.0f} {'#' * round(100 * photons / PHOTONS)}")
