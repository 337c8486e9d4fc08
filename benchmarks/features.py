"""The cost of a sweep with each shape, background and noise model, on two peaks."""

import argparse

import numpy as np
from common import timed_without_compilation

import binojax as bj

PEAKS = {"center": [0.35, 0.6], "height": [0.5, 0.3], "fwhm": [0.06, 0.08]}
COUNTS = {"height": [250, 150], "constant.level": 100}
# name: what differs from Gaussian peaks on a constant with white noise, and the true values
FEATURES = {
    "gaussian": ({}, {}),
    "lorentzian": ({"peak": "lorentzian"}, {}),
    "pseudo-voigt": ({"peak": "pseudo-voigt"}, {"eta": 0.5}),
    "split": ({"peak": "split"}, {"eta": 0.5, "asymmetry": 0.2}),
    "voigt": ({"peak": "voigt"}, {"eta": 0.5}),
    "doniach-sunjic": ({"peak": "doniach-sunjic"}, {"asymmetry": 0.1}),
    "linear": ({"background": "linear"}, {"linear.level": 0.2, "linear.slope": 0.1}),
    "polynomial": (
        {"background": "polynomial2"},
        {"polynomial.level": 0.2, "polynomial.c1": 0.05, "polynomial.c2": 0.05},
    ),
    "exponential": (
        {"background": "exponential"},
        {"exponential.amplitude": 0.2, "exponential.rate": 1},
    ),
    **{
        edge: (
            {"background": f"constant+{edge}"},
            {f"{edge}.height": 0.3, f"{edge}.center": 0.8, f"{edge}.width": 0.05},
        )
        for edge in ("arctan", "erf")
    },
    "shirley": ({"background": "shirley"}, {"shirley.strength": 1}),
    "correlated": ({"noise": "correlated"}, {"noise.correlation": 0.5}),
    "poisson": ({"noise": "poisson"}, COUNTS),
    "negative-binomial": ({"noise": "negative-binomial"}, COUNTS | {"noise.dispersion": 3}),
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
        usual = {"constant.level": 0.2} if model.background[0].kind == "constant" else {}
        if isinstance(model.noise, bj.GaussianNoise):
            usual["noise.sigma"] = 0.02
        x = np.linspace(0, 1, options.points)
        incident = 500 if isinstance(model.noise, bj.Binomial) else None
        spectrum = bj.simulate(model, x, truth=PEAKS | usual | truth, incident=incident)
        result, seconds = timed_without_compilation(spectrum, model, 2)
        run = result.best.diagnostics
        worst = max(
            np.max(np.abs(samples.mean((0, 1)) - spectrum.truth[key]) / samples.std((0, 1)))
            for key, samples in result.best.samples.items()
            if key in spectrum.truth
        )
        print(
            f"{name}: {seconds:.2f} CPU s,"
            f" {seconds / (run['total_sweeps'] * run['rungs']) * 1e6:.0f} µs"
            f" a sweep and rung; worst parameter {worst:.1f} sd off",
            *result.faults,
            flush=True,
        )
