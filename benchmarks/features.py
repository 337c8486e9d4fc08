"""The cost of a sweep with each shape, background and noise model, on two peaks."""

import argparse

import numpy as np
from common import timed_without_compilation

import binojax as bj

PEAKS = {"center": [0.35, 0.6], "height": [0.5, 0.3], "fwhm": [0.06, 0.08]}
# name: what differs from Gaussian peaks on a constant with white noise, and the true values
FEATURES = {
    "gaussian": ({}, {}),
    "lorentzian": ({"peak": "lorentzian"}, {}),
    "pseudo-voigt": ({"peak": "pseudo-voigt"}, {"eta": 0.5}),
    "split": ({"peak": "split"}, {"eta": 0.5, "asymmetry": 0.2}),
    "voigt": ({"peak": "voigt"}, {"eta": 0.5}),
    "doniach-sunjic": ({"peak": "doniach-sunjic"}, {"asymmetry": 0.1}),
    "shirley": ({"background": "shirley"}, {"shirley.strength": 1}),
    "correlated": ({"noise": "correlated"}, {"noise.correlation": 0.5}),
    "binomial": ({"noise": "binomial"}, {}),
    "beta-binomial": ({"noise": "beta-binomial"}, {"noise.dispersion": 3}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(FEATURES), metavar="FEATURE")
    parser.add_argument("--points", type=int, default=300)
    options = parser.parse_args()
    bj.enable_cache()
    for name in options.features:
        changes, truth = FEATURES[name]
        model = bj.Model(
            **{"peak": "gaussian", "background": "constant", "noise": "gaussian"} | changes
        )
        counted = "binomial" in name
        truth = PEAKS | truth | {"constant.level": 0.2} | ({} if counted else {"noise.sigma": 0.02})
        x = np.linspace(0, 1, options.points)
        spectrum = bj.simulate(model, x, truth=truth, incident=500 if counted else None)
        result, seconds = timed_without_compilation(spectrum, model, 2)
        run = result.best.diagnostics
        worst = max(
            np.max(np.abs(samples.mean((0, 1)) - spectrum.truth[key]) / samples.std((0, 1)))
            for key, samples in result.best.samples.items()
        )
        print(
            f"{name}: {seconds:.2f} CPU s,"
            f" {seconds / (run['total_sweeps'] * run['rungs']) * 1e6:.0f} µs"
            f" a sweep and rung; worst parameter {worst:.1f} sd off",
            *result.faults,
            flush=True,
        )
