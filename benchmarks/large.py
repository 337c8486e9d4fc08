"""Long spectra and many peaks: does a fit converge, and what does a sweep cost?"""

import argparse
import resource

import numpy as np
from common import timed_without_compilation

import binojax as bj

MODEL = bj.Model("gaussian", "constant", "gaussian")


def spectrum_of(points, peaks):
    """Each peak stands about 60 standard errors clear of the noise, however many points."""
    rng, pitch = np.random.default_rng(peaks), 1 / peaks
    truth = {
        "center": pitch * (np.arange(peaks) + rng.uniform(0.35, 0.65, peaks)),
        "height": rng.uniform(0.5, 1, peaks),
        "fwhm": pitch * rng.uniform(0.2, 0.4, peaks),
        "constant.level": 0.1,
        "noise.sigma": 0.006 * np.sqrt(points * pitch),
    }
    return bj.simulate(MODEL, np.linspace(0, 1, points), truth=truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sizes",
        nargs="*",
        default=["300x3", "3000x3", "30000x3", "3000x10", "3000x20"],
        metavar="POINTSxPEAKS",
    )
    bj.enable_cache()
    for size in parser.parse_args().sizes:
        points, peaks = map(int, size.split("x"))
        spectrum = spectrum_of(points, peaks)
        result, seconds = timed_without_compilation(spectrum, MODEL, peaks)
        run = result.best.diagnostics
        worst = max(
            abs(peak["center"].mean - true) / peak["center"].sd
            for peak, true in zip(result.peaks, spectrum.truth["center"], strict=True)
        )
        each = seconds / (run["total_sweeps"] * run["rungs"] * points * peaks)
        print(
            f"{points} points, {peaks} peaks: {seconds:.1f} CPU s, {run['total_sweeps']} sweeps of"
            f" {run['rungs']} rungs, {each * 1e9:.0f} ns per sweep, rung, point and peak; F ±"
            f" {result.best.free_energy_error:.3f}; worst centre {worst:.1f} sd off;"
            f" {'converged' if result.converged else result.faults};"
            f" {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB so far",
            flush=True,
        )
