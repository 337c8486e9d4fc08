"""Public measurements with a named model, against certified or independent values.

The files are not part of the project; docs/benchmarks.md says where each comes from.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
from common import timed_without_compilation

import binojax as bj


def pre_edge(result, _):
    centers = np.array([peak["center"].mean for peak in result.peaks])
    print(f"  centres {centers.round(2).tolist()}")
    return all(np.abs(centers - [7113.26, 7116]) <= [0.1, 0.3])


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


NIST = bj.Model("gaussian", "exponential", "gaussian")
# name: file, window, model, K if given, and the check
CASES = {
    "gauss1": ("Gauss1.dat", None, NIST, None, certified),
    "gauss2": ("Gauss2.dat", None, NIST, None, certified),
    "hematite": ("Fe2O3_rt_01.xdi", (7105, 7120), bj.Model("pseudo-voigt", "arctan"), 2, pre_edge),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    options, passed = parser.parse_args(), []
    bj.enable_cache()
    for name in options.cases:
        file, window, model, peaks, check = CASES[name]
        spectrum = bj.read(options.folder / file, window=window)
        result, seconds = timed_without_compilation(spectrum, model, peaks)
        print(f"{name}: K={result.best_peaks}, {seconds:.0f} CPU s", *result.faults, flush=True)
        passed.append(check(result, options.folder / file) and result.converged)
    print(f"{sum(passed)} of {len(passed)} as expected")
    sys.exit(0 if all(passed) else 1)
