"""Separate fits of series and maps: tracks, counts, areas, time and memory.

python benchmarks/series.py heated map large    simulated, as in examples/
python benchmarks/series.py --data FOLDER heating.csv map.h5 lactose

FOLDER holds those three. The first two have the examples' lines, and the chromatograms of lactose
are from github.com/cremerlab/hplc-py. A 50 x 50 map's cost is extrapolated from `map` or `map.h5`,
and measured by `large`.
With --out, each case keeps its report and resumes.
"""

import argparse
import resource
import runpy
import time
from pathlib import Path

import numpy as np

import binojax as bj

EXAMPLES = Path(__file__).parents[1] / "examples"
HEATED = runpy.run_path(EXAMPLES / "temperature_series.py")["heated"]
MAPPED = runpy.run_path(EXAMPLES / "raman_map.py")["mapped"]
LARGE = 50


def fitted(source, out):
    """Also prints the cost. The first tenth of the spectra wait for compilation."""
    clock = []

    def tick(done, total):
        clock.append((time.process_time(), time.monotonic(), resident()))

    fits = bj.fit_series(source, out=out, progress=tick)
    print(f"  {fits}; {fits.model['peak']['shape']}, {fits.model['background']}")
    if len(steady := clock[max(len(clock) // 10, 4) :]) > 1:
        cpu, wall, growth = np.subtract(steady[-1], steady[0]) / (len(steady) - 1)
        print(f"  a spectrum: {cpu:.2f} CPU s, {wall:.2f} s, {1000 * growth:.0f} kB more memory")
        print(f"  in all: {clock[-1][1] - clock[0][1]:.0f} s, and at most {resident():.0f} MB")
        if fits.coordinates.is_map and (more := LARGE**2 - len(fits)) > 0:
            minutes, memory = LARGE**2 * cpu / 2 / 60, resident() + more * growth
            print(
                f"  {LARGE} x {LARGE}, extrapolated: {minutes:.0f} min on 2 cores, {memory:.0f} MB"
            )
    return fits


def resident():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def judge_tracks(fits, truth):
    """A peak is swapped if another true line is nearer than its track's own."""
    found = fits.to_xarray().center.to_numpy()
    nearest = np.nanargmin(abs(np.nan_to_num(found)[..., None] - truth[:, None]), axis=2)
    swapped = np.isfinite(found) & (nearest != np.arange(fits.tracks))
    seen, present = (np.isfinite(one).sum(0).tolist() for one in (found, truth))
    print(f"  {fits.tracks} tracks, {swapped.sum()} swapped; seen in {seen} of {present}")


def judge_counts(fits, truth):
    print(f"  K right in {np.sum(fits.best_peaks == truth)} of {truth.size}; {fits.tracks} tracks")


def heated(options, out):
    spectra, truth = HEATED(options.seed)
    judge_tracks(fitted(spectra, out), truth)


def simulated_map(options, out, side=10):
    cube, truth = MAPPED(side, options.seed)
    judge_counts(fitted(cube, out), truth)


def heating_file(options, out):
    judge_tracks(fitted(options.data / "heating.csv", out), HEATED()[1])


def map_file(options, out):
    judge_counts(fitted(options.data / "map.h5", out), MAPPED()[1])


def lactose(options, out):
    fits = fitted(sorted((options.data / "lactose").glob("*.csv")), out)
    data = fits.to_xarray()
    r = np.corrcoef(data.concentration, data.area.sel(peak=1))[0, 1]
    print(f"  K = {fits.best_peaks.tolist()}; areas against concentration: r = {r:.5f}")


CASES = {
    "heated": heated,
    "map": simulated_map,
    "large": lambda options, out: simulated_map(options, out, LARGE),
    "heating.csv": heating_file,
    "map.h5": map_file,
    "lactose": lactose,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--out", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    bj.enable_cache()
    for name in options.cases:
        print(name)
        CASES[name](options, options.out and options.out / name)
