"""Spectra whose lines are known, fitted with no option but the window.

FOLDER holds `answers.json`: a list of cases with a `file`, perhaps a `window`, and `lines` as pairs
of position and slack. docs/benchmarks.md says where the public files come from.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from common import timed

import binojax as bj


def complaints(case, result):
    """Each line must have exactly one peak. Any other must be `optional` or under 3% of the
    tallest, or, where the case allows `more`, half a width from the next."""
    center, height, fwhm = (
        np.array([peak[key].mean for peak in result.peaks]) for key in ("center", "height", "fwhm")
    )
    found, known = list(result.faults), np.zeros(len(center), bool)
    for line in [*case["lines"], *case.get("optional", [])]:
        near = np.abs(center - line[0]) <= line[1]
        known |= near
        if line in case["lines"] and near.sum() != 1:
            found.append(f"{near.sum()} peaks at {line[0]}")
    if case.get("more"):
        close = np.abs(center[:, None] - center) < np.minimum(fwhm[:, None], fwhm) / 2
        return found + [f"stacked at {one:.6g}" for one in center[close.sum(1) > 1]]
    strays = ~known & (height >= 0.03 * height.max(initial=0))
    return found + [f"a peak at {one:.6g}" for one in center[strays]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="Stems of files; all by default.")
    parser.add_argument("--figures", type=Path, help="A folder for each case's figure.")
    parser.add_argument("--seeds", type=int, default=3)
    options, passed, times = parser.parse_intermixed_args(), [], []
    bj.enable_cache()
    cases = json.loads((options.folder / "answers.json").read_text())
    cases = {Path(case["file"]).stem: case for case in cases}
    for name in options.cases or cases:
        case = cases[name]
        window = tuple(map(float, case["window"].split(":"))) if "window" in case else None
        spectrum = bj.read(options.folder / case["file"], window=window)
        runs = [timed(bj.fit, spectrum, seed=seed) for seed in range(options.seeds)]
        results, seconds = zip(*runs, strict=True)
        found = [one for result in results for one in complaints(case, result)]
        passed.append(not found)
        # The first seed also compiles.
        times.append(np.mean(seconds[1:] or seconds))
        counts = [f"{one.best_peaks} ({one.probability[one.best_peaks]:.2f})" for one in results]
        families = ", ".join(results[0].families.values())
        print(f"{name}: K =", *counts, f"({families}), {times[-1]:.1f} CPU s", *found, flush=True)
        if options.figures:
            results[0].plot().savefig(options.figures / f"{name}.png")
    print(f"{sum(passed)} of {len(passed)} pass; the median takes {np.median(times):.1f} CPU s")
    sys.exit(0 if all(passed) else 1)
