"""MaxEnt on fresh noise: the error of each rule, and how often its error bars hold the truth.

python benchmarks/maxent_accuracy.py [errors] [coverage]
"""

import sys

import jax
import numpy as np
from maxent import distance
from maxent_peers import NAMES, load

import binojax as bj

DRAWS, RESAMPLED_DRAWS, REGIONS = 256, 32, 10
# The rule, and the stated sigma as a multiple of the true one.
CASES = [("guarded", 1), ("guarded", 0.8), ("guarded", 0.5), ("guarded", None)] + [
    (rule, 1) for rule in ("historic", "kink", "classic")
]


X = np.linspace(0, 1, 120)
# Kernels and shapes that no constant of the method was chosen on.
OTHERS = {
    "box": lambda: (bj.maxent.kernels.blur(X, 0.05, "lorentzian"), 1.0 * (abs(X - 0.45) < 0.2)),
    "baseline": lambda: (bj.maxent.kernels.blur(X, 0.08), 0.5 + np.exp(-(((X - 0.4) / 0.07) ** 2))),
}


def simulate(name):
    if name in OTHERS:
        matrix, truth = OTHERS[name]()
        sigma, default = np.full(len(X), 0.01), None
    else:
        (matrix, _, sigma, default), known = load(name)
        truth = known["rho_true"]
    noise = sigma * np.random.default_rng(7).standard_normal((DRAWS, len(sigma)))
    return matrix, np.asarray(matrix) @ truth + noise, sigma, default, truth


def errors(name):
    matrix, rows, sigma, default, truth = simulate(name)
    for rule, stated in CASES:
        given = None if stated is None else stated * sigma
        solution = bj.maxent.solve(matrix, rows, given, default, rule)
        ok = np.asarray(solution.ok)
        error = distance(solution.rho, truth)[ok]
        print(
            f"{name} {rule}, sigma {stated or 'estimated'}: median {np.median(error):.3f}, "
            f"worst {error.max():.3f}, no answer {np.sum(~ok)}"
        )


def coverage(name):
    matrix, rows, sigma, default, truth = simulate(name)
    weights = np.arange(len(truth)) * REGIONS // len(truth) == np.arange(REGIONS)[:, None]
    signal = weights @ truth > 0.01 * truth.sum()
    regions, bins = [], []
    for number, data in enumerate(rows):
        solution = bj.maxent.solve(matrix, data, sigma, default)
        found = bj.maxent.integrals(matrix, solution, weights)
        regions.append(np.abs(found.value - weights @ truth) / found.error)
        if number < RESAMPLED_DRAWS:
            band = bj.maxent.resample(matrix, solution, jax.random.key(number))
            sd = np.sqrt(np.diag(bj.maxent.covariance(matrix, solution)))
            inside = (band.low <= truth) & (truth <= band.high)
            bins.append([inside, np.abs(solution.rho - truth) < 1.96 * sd])
    regions, bins = np.array(regions), np.array(bins)
    peaks = truth > 0.05 * truth.max()
    for label, chosen, columns in (("with", signal, peaks), ("without", ~signal, ~peaks)):
        if not columns.any():
            continue
        band, posterior = bins[:, :, columns].mean(axis=(0, 2))
        near, far = (np.mean(regions[:, chosen] < reach) for reach in (1, 1.96))
        print(
            f"{name}, {label} signal: regions within 1 error {near:.0%}, 1.96 errors {far:.0%}; "
            f"bins in the 95% band {band:.0%}, within 1.96 posterior sd {posterior:.0%}"
        )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for part in sys.argv[1:] or ("errors", "coverage"):
        for name in (*NAMES, *OTHERS):
            {"errors": errors, "coverage": coverage}[part](name)
