"""Learn where the lines of a family of spectra lie, by descending their total free energy."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import optax

import binojax as bj

SPECTRA, INCIDENT, STEPS = 8, 200, 30


class Family(eqx.Module):
    """The prior that all the centres share."""

    mean: jax.Array
    log_sd: jax.Array

    def model(self):
        center = dist.Normal(self.mean, jnp.exp(self.log_sd))
        peak = bj.Gaussian(height=dist.Uniform(0.1, 0.7), center=center, fwhm=1.5)
        return bj.Model(peak, bj.Constant(level=0.1))


x = np.linspace(-5, 5, 48)
true_model = Family(jnp.array(1.0), jnp.log(0.6)).model()
spectra = [bj.simulate(true_model, x, 1, incident=INCIDENT, seed=seed) for seed in range(SPECTRA)]
absorbed = np.stack([one.absorbed for one in spectra])
centers = np.concatenate([one.truth["center"] for one in spectra])


def mean_free_energy(family, key):
    def fit(absorbed, key):
        data = bj.Data(x, incident=INCIDENT, absorbed=absorbed)
        return bj.infer(family.model(), data, 1, key, sweeps=64, burn_in=32)

    return jax.vmap(fit)(absorbed, jax.random.split(key, SPECTRA)).free_energy.mean()


optimiser = optax.adam(optax.cosine_decay_schedule(0.3, STEPS), b1=0.5)


@eqx.filter_jit
def step(family, state, key):
    loss, gradient = eqx.filter_value_and_grad(mean_free_energy)(family, key)
    updates, state = optimiser.update(gradient, state)
    return eqx.apply_updates(family, updates), state, loss


family = Family(jnp.zeros(()), jnp.full((), 0.7, float))
state = optimiser.init(family)
for index, key in enumerate(jax.random.split(jax.random.key(0), STEPS)):
    family, state, loss = step(family, state, key)
    if index % 5 == 0:
        print(f"step {index:2}: F = {loss:.2f} a spectrum")

print(f"learnt prior:     {family.mean:.3f} +- {jnp.exp(family.log_sd):.3f}")
print(f"the true centres: {centers.mean():.3f} +- {centers.std():.3f}")
