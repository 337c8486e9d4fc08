"""Fits with no options of lines whose shape is outside every family, and of exact close pairs."""

import argparse
import sys

import numpy as np
from common import timed
from scipy import signal, special

import binojax as bj

POINTS, FINE = 256, 8
X = np.linspace(0, 100, POINTS)
# Far wider than the window, so that areas include the wings.
_WIDE = np.arange(-20 * POINTS * FINE, 20 * POINTS * FINE + 1) * (X[1] / FINE)


def _voigt(fwhm, share):
    return special.voigt_profile(_WIDE, (1 - share) * fwhm / 2.355, share * fwhm / 2)


def _tailing(rng):
    share, length = rng.uniform(0, 0.4), rng.uniform(0.2, 0.8) * rng.choice([-1, 1])

    def line(fwhm):
        tail = np.exp(-np.abs(_WIDE / (length * fwhm))) * (_WIDE * length >= 0)
        return signal.fftconvolve(_voigt(fwhm, share), tail, "same")

    return line


def _slit(rng):
    share, slit = rng.uniform(0.3, 1), rng.uniform(2, 6)
    return lambda fwhm: signal.fftconvolve(_voigt(fwhm, share), np.abs(_WIDE) < slit / 2, "same")


def _thick(rng):
    share, depth = rng.uniform(0.5, 1), rng.uniform(0.5, 3)
    return lambda fwhm: -np.expm1(-depth * _voigt(fwhm, share) / _voigt(fwhm, share).max())


def imperfect_case(seed):
    """One to four lines of one kind on a curved baseline. Returns the true areas too."""
    rng = np.random.default_rng([1, seed])
    kind, count = (_tailing, _slit, _thick)[seed % 3], rng.integers(1, 5)
    line, usual = kind(rng), rng.uniform(2, 4)
    centers = 10 + 80 * (np.arange(count) + rng.uniform(0.25, 0.75, count)) / count
    t = X / 50 - 1
    y = 0.5 + rng.uniform(-0.2, 0.2, 2) @ [t, t * t]
    y += rng.uniform(0, 0.05) * np.sin(rng.uniform(2, 4) * t + rng.uniform(0, 6))
    areas = []
    for center in centers:
        curve = line(usual * rng.uniform(0.8, 1.25))
        curve *= rng.uniform(0.25, 1) / curve.max()
        y += np.interp(X - center, _WIDE, curve)
        areas.append(np.trapezoid(curve, _WIDE))
    noise = 10 ** rng.uniform(-4, -2)
    name = f"{kind.__name__[1:]}, noise {noise:.0e}"
    return bj.Spectrum(X, y + noise * rng.standard_normal(POINTS), name=name), areas


def pair_case(seed):
    """Two Gaussians 0.75 to 1.2 fwhm apart, with noise of 1/300 of the taller."""
    rng = np.random.default_rng([2, seed])
    fwhm, apart, ratio = rng.uniform(5, 12), rng.uniform(0.75, 1.2), rng.uniform(0.2, 1)
    truth = {
        "center": rng.uniform(40, 60) + np.array([0, rng.choice([-1, 1]) * apart * fwhm]),
        "height": [1, ratio],
        "fwhm": fwhm,
        "constant.level": 0.1,
        "noise.sigma": 1 / 300,
    }
    return bj.simulate(PAIR, X, truth=truth, seed=seed)


PAIR = bj.Model("gaussian", "constant", "gaussian")


def _tell(seed, result, seconds, *more):
    families = ", ".join(result.families.values())
    print(f"{seed}: K={result.best_peaks} ({families}), {seconds:.1f} CPU s", *more, flush=True)
    print(*(f"  {fault}\n" for fault in result.faults), end="")


def imperfect(seeds):
    right, converged, covered = 0, 0, []
    for seed in seeds:
        spectrum, areas = imperfect_case(seed)
        result, seconds = timed(bj.fit, spectrum)
        right, converged = right + (result.best_peaks == len(areas)), converged + result.converged
        scores = []
        if result.best_peaks == len(areas):
            pairs = [(peak["area"], true) for peak, true in zip(result.peaks, areas, strict=True)]
            covered += [area.low <= true <= area.high for area, true in pairs]
            scores = [f"{(area.mean - true) / area.sd:+.1f}" for area, true in pairs]
        _tell(seed, result, seconds, f"of {len(areas)};", spectrum.name, *scores)
    count = len(seeds)
    print(f"true K in {right} of {count}; {converged} converged;", end=" ")
    print(f"95% intervals cover {sum(covered)} of {len(covered)} areas")
    return right >= 0.9 * count and converged >= 0.97 * count and np.mean(covered) >= 0.88


def pairs(seeds):
    ratios = []
    for seed in seeds:
        spectrum = pair_case(seed)
        result, seconds = timed(bj.fit, spectrum)
        if result.best_peaks == 2 and result.converged:
            both = zip(result.peaks, bj.fit(spectrum, PAIR, 2, seed=1).peaks, strict=True)
            keys = ("center", "height", "fwhm", "area")
            ratios.append(np.mean([own[k].sd / named[k].sd for own, named in both for k in keys]))
        _tell(seed, result, seconds)
    sharp = int(np.sum(np.array(ratios) <= 1.2))
    print(f"K=2 and converged in {len(ratios)} of {len(seeds)}; {sharp} with sds at most 20% wider")
    print(f"than the named model's; the median ratio is {np.median(ratios):.2f}")
    return sharp >= 0.94 * len(seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["imperfect", "pairs"])
    parser.add_argument("--first", type=int, default=1000, help="Seeds below 1000 served to tune.")
    parser.add_argument("--cases", type=int)
    options = parser.parse_args()
    study, cases = (imperfect, 100) if options.study == "imperfect" else (pairs, 50)
    bj.enable_cache()
    sys.exit(0 if study(range(options.first, options.first + (options.cases or cases))) else 1)
