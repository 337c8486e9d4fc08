"""What a derivative of a fit costs beside its value, and how much it scatters between keys.

    taskset -c 0 python benchmarks/gradients.py [--jit]

Three peaks on 301 binomial points, in float32. Times are CPU time.
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

import binojax as bj

TARGET = 2
KEYS = 8
X = np.linspace(0.5, 1, 301)
TRUTH = {
    "height": [0.0587, 0.1522, 0.1183],
    "center": [0.7016, 0.7426, 0.7838],
    "sigma": [0.01705, 0.01375, 0.013],
    "constant.level": 0.01,
}
INPUTS = {"height rate": 10.0, "lowest center": 0.5, "level": 0.01, "x stretch": 1.0}
OUTPUTS = {
    "free energy": lambda fit: fit.free_energy,
    "posterior mean": lambda fit: fit.mean["center"][1],
    "MAP": lambda fit: fit.map["center"][1],
}


def fit(inputs, absorbed, key):
    peak = bj.Gaussian(
        height=dist.Exponential(inputs["height rate"]),
        center=dist.Uniform(inputs["lowest center"], 1.0),
        sigma=dist.LogNormal(np.log(0.015), 0.5),
    )
    data = bj.Data(inputs["x stretch"] * X, incident=1000, absorbed=absorbed)
    return bj.infer(bj.Model(peak, bj.Constant(level=inputs["level"])), data, 3, key)


def timed(function, inputs):
    """The results over keys, the seconds of a first call, and the mean seconds of later ones."""
    keys, start = jax.random.split(jax.random.key(0), KEYS + 1), time.process_time()
    jax.block_until_ready(function(inputs, keys[0]))
    ready = time.process_time()
    results = [jax.block_until_ready(function(inputs, key)) for key in keys[1:]]
    return results, ready - start, (time.process_time() - ready) / KEYS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jit", action="store_true", help="only F, inside the caller's jit")
    jitted = parser.parse_args().jit
    absorbed = bj.simulate(bj.Model(), X, truth=TRUTH, incident=1000).absorbed
    inputs, ratios = jax.tree.map(jnp.float32, INPUTS), []
    for name, output in list(OUTPUTS.items())[: 1 if jitted else None]:

        def value(inputs, key, output=output):
            return output(fit(inputs, absorbed, key))

        wrap = jax.jit if jitted else lambda function: function
        _, first, plain = timed(wrap(value), inputs)
        slopes, first_slope, sloped = timed(wrap(jax.grad(value)), inputs)
        ratios.append(sloped / plain)
        print(
            f"{name}: value {plain:.2f} s, gradient {sloped:.2f} s, ratio {ratios[-1]:.2f};"
            f" first calls {first:.0f} s and {first_slope:.0f} s"
        )
        for key in INPUTS:
            runs = np.array([one[key] for one in slopes])
            print(f"    by {key}: {runs.mean():.5g}, sd between keys {runs.std(ddof=1):.2g}")
    print(f"target of {TARGET}: {'met' if max(ratios) <= TARGET else 'MISSED'}")
    return max(ratios) > TARGET


if __name__ == "__main__":
    raise SystemExit(main())
