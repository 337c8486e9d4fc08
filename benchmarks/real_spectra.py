"""Public measurements, fitted with nothing but a window and the direction of the peaks.

The files are not part of the project; docs/benchmarks.md says where each comes from.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
from common import timed_without_compilation

import binojax as bj


def centers(result):
    return np.array([peak["center"].mean for peak in result.peaks])


def near(found, expected, slack):
    return len(found) > 0 and all(np.abs(found - one).min() <= slack for one in expected)


def main_bands(result, count):
    """The centroids of the largest bands, and their share of the area."""
    bands = sorted(result.bands, key=lambda band: -band["area"].mean)
    areas = [band["area"].mean for band in bands]
    return np.array([one["centroid"].mean for one in bands[:count]]), sum(areas[:count]) / sum(
        areas
    )


def iron_sextet(result, _):
    lines = [72.73, 96.48, 120.19, 137.78, 161.89, 185.91]
    return result.best_peaks == 6 and near(centers(result), lines, 0.1)


def five_bands(result, _):
    centroids, share = main_bands(result, 5)
    return near(centroids, [-3.15, -0.91, 0.77, 3.01, 5.26], 0.07) and share > 0.95


def certified(result, file):
    """NIST's b1..b8 within half their standard deviations, and those within 20%."""
    rows = re.findall(r"b\d\s*=\s*\S+\s+\S+\s+(\S+)\s+(\S+)", file.read_text())
    value, sd = np.array(rows, float).T
    samples = result.best.samples
    found = [samples["exponential.intercept"], samples["exponential.rate"]]
    for peak in range(result.best_peaks):
        found += [samples[name][..., peak] for name in ("height", "center")]
        found.append(samples["fwhm"][..., peak] / np.sqrt(4 * np.log(2)))
    if len(found) != len(value):
        return False
    offset, ratio = np.abs(np.mean(found, (1, 2)) - value) / sd, np.std(found, (1, 2)) / sd
    print(
        f"  off by at most {offset.max():.2f} sd; sds {ratio.min():.2f} to {ratio.max():.2f} times"
    )
    return offset.max() < 0.5 and np.abs(ratio - 1).max() < 0.2


def pyroxene(result, _):
    correlated = result.model["noise"]["kind"] == "correlated"
    return (
        correlated and result.best_peaks <= 9 and near(centers(result), [3359, 3443, 3461, 3647], 4)
    )


def dye(result, _):
    top = result.spectrum.x[result.best.curves.fit.argmax()]
    return abs(top - 615) <= 5.1 and near(centers(result), [670], 10)


def at(*expected, slack):
    return lambda result, _: near(centers(result), expected, slack)


def not_counts(result, _):
    return result.model["noise"]["kind"] in ("gaussian", "correlated")


NIST = {"peak": "gaussian", "background": "exponential", "noise": "gaussian"}
EDGE = {"peak": "pseudo-voigt", "background": "arctan"}
# name: file, window, what is given of the model, K if given, and the check
CASES = {
    "iron": ("calibration.adt", (2, 255), {"dips": True}, None, iron_sextet),
    "esrf": ("alphaFe_calibracion_ESRF.dat", (-4.2, 6.3), {"dips": True}, None, five_bands),
    "gauss1": ("Gauss1.dat", None, NIST, None, certified),
    "gauss2": ("Gauss2.dat", None, NIST, None, certified),
    "chromate": (
        "k2cro4_rt_001.xdi",
        (5985, 6000),
        {},
        None,
        lambda result, _: near(main_bands(result, 1)[0], [5994.85], 0.2),
    ),
    "hematite": ("Fe2O3_rt_01.xdi", (7105, 7120), {}, None, at(7113.25, slack=0.3)),
    "hematite-edge": (
        "Fe2O3_rt_01.xdi",
        (7105, 7120),
        EDGE,
        2,
        lambda result, _: all(np.abs(centers(result) - [7113.26, 7116]) <= [0.1, 0.3]),
    ),
    "gold": ("clean_Au_4f.csv", None, {}, None, at(88.56, 88.87, 92.24, 92.54, slack=0.06)),
    "pyroxene": ("J1_adc10.CSV", (3200, 3700), {}, None, pyroxene),
    "dye": ("CuPCtS_H2O_vis.csv", (480, 850), {}, None, dye),
    "manganese": ("MnO2_rt_01.xdi", (6530, 6548), {}, None, not_counts),
    "zinc": ("Chorover13BM_ZnSO4_rt_01.xdi", (9650, 9675), {}, None, not_counts),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    options, passed = parser.parse_args(), []
    bj.enable_cache()
    for name in options.cases:
        file, window, given, peaks, check = CASES[name]
        spectrum = bj.read(options.folder / file, window=window)
        result, seconds = timed_without_compilation(spectrum, bj.Model(**given), peaks)
        passed.append(check(result, options.folder / file))
        centroids, areas = ([one[key].mean for one in result.bands] for key in ("centroid", "area"))
        chosen = ", ".join(reason.split(":")[0] for reason in result.choices.values())
        print(
            f"{name}: {'as expected' if passed[-1] else 'NOT as expected'}, {seconds:.0f} CPU s,"
            f" {'converged' if result.converged else 'not converged'},"
            f" K={result.best_peaks} ({chosen})",
            f"  centres {centers(result).round(2).tolist()}",
            f"  fwhm {[round(peak['fwhm'].mean, 2) for peak in result.peaks]}",
            f"  bands at {np.round(centroids, 2).tolist()}"
            f" with areas {np.round(areas, 3).tolist()}",
            "  F "
            + ", ".join(
                f"{k}: {fit.free_energy - result.best.free_energy:.1f}±{fit.free_energy_error:.2f}"
                f" ({fit.diagnostics['total_sweeps']})"
                for k, fit in result.fits.items()
            ),
            f"  effective size {result.best.diagnostics['effective_size']:.0f}",
            *(f"  {fault}" for fault in result.faults),
            sep="\n",
            flush=True,
        )
    sys.exit(0 if all(passed) else 1)
