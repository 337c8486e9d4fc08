"""How often a fit with no options finds the true K of clear pseudo-Voigt peaks on a curved
background with correlated noise."""

import argparse
import collections
import sys

import numpy as np
from common import timed

import binojax as bj

MODEL = bj.Model("pseudo-voigt", "polynomial2", "correlated")


def case(seed):
    """One to three peaks, at least two widths apart and 20 to 80 times as high as the noise."""
    rng = np.random.default_rng(seed)
    peaks, correlation = seed % 3 + 1, rng.uniform(0.4, 0.8)
    truth = {
        "center": 15 + 70 * (np.arange(peaks) + rng.uniform(0.3, 0.7, peaks)) / peaks,
        "height": rng.uniform(0.5, 1, peaks),
        "fwhm": rng.uniform(3, 7, peaks),
        "eta": rng.uniform(0.2, 0.8, peaks),
        "polynomial.level": 0.5,
        "polynomial.c1": rng.uniform(-0.2, 0.2),
        "polynomial.c2": rng.choice([-1, 1]) * rng.uniform(0.08, 0.2),
        "noise.correlation": correlation,
        "noise.sigma": rng.uniform(0.0125, 0.025) * np.sqrt(1 - correlation**2),
    }
    return bj.simulate(MODEL, np.linspace(0, 100, 256), truth=truth, seed=seed), peaks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=50)
    count, right, converged, families = parser.parse_args().cases, 0, 0, collections.Counter()
    bj.enable_cache()
    for seed in range(count):
        spectrum, peaks = case(seed)
        result, seconds = timed(bj.fit, spectrum)
        chosen = [reason.split(":")[0] for reason in result.choices.values()]
        right, converged = right + (result.best_peaks == peaks), converged + result.converged
        families.update(chosen)
        print(
            f"{seed}: K={result.best_peaks} of {peaks}, {seconds:.1f} CPU s",
            *chosen,
            *result.faults,
            flush=True,
        )
    print(f"true K in {right} of {count}; {converged} converged; chosen: {dict(families)}")
    sys.exit(0 if right >= 0.9 * count else 1)
