"""F(K) against independent answers, and its stated error against the spread between seeds."""

import sys

import numpy as np
from common import ANSWERS, reference_case, reference_free_energy, rms, timed
from scipy.special import softmax

import binojax as bj
from binojax.deconvolution.thresholds import CLEAR_LOSS

SEEDS = 20


def against_references(clock_name="CPU", **timing):
    """Print a row for each file, and return whether every F was within four standard errors."""
    print(f"{'file':17}{clock_name + ' s':>7}  F less the reference, for K = 1..5")
    contenders, scores = [], []
    for name in ANSWERS:
        result, seconds = timed(bj.fit, *reference_case(name), range(1, 6), **timing)
        cells = []
        for peaks, fit in result.fits.items():
            expected, error = reference_free_energy(name, peaks)
            off = fit.free_energy - expected
            scores.append(abs(off) / np.hypot(error, fit.free_energy_error))
            cells.append(f"{off:+.2f} ± {fit.free_energy_error:.2f}")
            if fit.free_energy < result.best.free_energy + CLEAR_LOSS:
                contenders.append(off)
        print(f"{name:17}{seconds:7.1f}  " + "  ".join(cells), *result.faults, flush=True)
    print(f"RMS over the K that can win {rms(contenders):.3f} nat; worst {max(scores):.1f} SE")
    return max(scores) < 4


def across_seeds(name, peaks):
    """The real error is taken from a far longer run, as the reference's own is too large."""
    case = reference_case(name)
    long_run = bj.fit(*case, peaks, tolerance=0.004, max_sweeps=30_000, seed=SEEDS).best
    fits = [bj.fit(*case, peaks, seed=seed).best for seed in range(SEEDS)]
    real = rms([fit.free_energy - long_run.free_energy for fit in fits])
    stated = rms([fit.free_energy_error for fit in fits])
    expected, error = reference_free_energy(name, peaks)
    print(
        f"{name} K={peaks}, {SEEDS} seeds: stated error {stated:.4f}, real {real:.4f}; long run"
        f" {long_run.free_energy:.3f} ± {long_run.free_energy_error:.3f},"
        f" reference {expected} ± {error}"
    )
    return real < 1.5 * stated


def probabilities_across_seeds(name="saturated_1000"):
    """A short run can miss the modes of spare peaks here."""
    expected = softmax([-reference_free_energy(name, peaks)[0] for peaks in range(1, 6)])
    results = [bj.fit(*reference_case(name), range(1, 6), seed=seed) for seed in range(SEEDS)]
    converged = [list(one.probability.values()) for one in results if one.converged]
    worst = np.abs(converged - expected).max()
    print(
        f"{name}, K = 1..5: {len(converged)} of {SEEDS} converge; P(K) is at most {worst:.3f} off"
    )
    return worst < 0.05


if __name__ == "__main__":
    bj.enable_cache()
    checks = (
        against_references(),
        across_seeds("observable_1000", 3),
        across_seeds("saturated_1000", 4),
        probabilities_across_seeds(),
    )
    sys.exit(0 if all(checks) else 1)
