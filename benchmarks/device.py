"""Check the answers and print the timings on whichever device JAX finds, in wall-clock seconds.

It needs nothing outside this checkout, and no reader or report library. Each part runs in a new
process with no compilation cache. With BINOJAX_LAYOUT=accelerator, `answers` checks that layout
on a CPU.
"""

import argparse
import collections
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import jax
import numpy as np
from accuracy import against_references
from common import reference_case, timed

import binojax as bj
from binojax.backend.threads import usable_cores
from binojax.exchange.driver import drive, jobs_at_once
from binojax.io.model_file import read_toml
from binojax.study.trial import run_job

EXAMPLES = Path(__file__).parents[1] / "examples"
SWEEP_SECONDS = 25


def answers():
    case, wall = reference_case("observable_1000"), {"clock": time.perf_counter}
    print(f"jax {jax.__version__} on {jax.device_count()} x {jax.devices()[0].device_kind}")
    result, first = timed(bj.fit, *case, range(1, 6), **wall)
    print(f"one spectrum, K = 1..5, {result.settings['layout']} layout: {first:.1f} s at first")
    if result.settings["device"] != "cpu" or result.settings["layout"] == "cpu":
        runs = [timed(bj.fit, *case, range(1, 6), seed=seed, **wall) for seed in range(10)]
        low, median, high = np.quantile([seconds for _, seconds in runs], [0, 0.5, 1])
        print(f"compiled: {median:.2f} s, the median of ten seeds ({low:.2f} to {high:.2f})")
        print(f"the same seed gives the same F: {runs[0][0].free_energy == result.free_energy}")
    return against_references("wall", **wall)


def table():
    """Both halves side by side, without the study's folder and figures."""
    names = "observable", "saturated"
    halves = [bj.read_study(EXAMPLES / "paper" / f"{name}_printed.toml") for name in names]
    jobs = (half.job(number) for number in range(len(halves[0])) for half in halves)
    wins, failed, began = collections.defaultdict(collections.Counter), 0, time.perf_counter()
    for job, record in drive(run_job, jobs):
        row = names[job.simulation["x"][0] > 1], job.simulation["incident"]
        wins[row][record["best_peaks"]] += 1
        failed += bool(record["faults"])
    print(f"Table 1 with compilation: {time.perf_counter() - began:.0f} s; {failed} not converged")
    for row, counts in sorted(wins.items()):
        print(" ", *row, "photons, wins of K = 2..5:", *(counts[peaks] for peaks in range(2, 6)))
    return not failed


def sweep():
    """The steady pace through 10,000 spectra of the calibration study, for a fixed time."""
    study = bj.read_study(read_toml(EXAMPLES / "calibration.toml") | {"repeats": 2500})
    skipped, ends = jobs_at_once(), []
    with closing(drive(run_job, map(study.job, range(len(study))))) as stream:
        for _ in stream:
            ends.append(time.perf_counter())
            if len(ends) > skipped and ends[-1] - ends[skipped] > SWEEP_SECONDS:
                break
    pace = (len(ends) - 1 - skipped) / (ends[-1] - ends[skipped])
    where = f"{usable_cores()} cores" if jax.default_backend() == "cpu" else jax.default_backend()
    print(f"a sweep on {where}: {pace:.1f} spectra a second, so 10,000 take {1e4 / pace:.0f} s")
    return True


def in_new_process(part, **environment):
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"} | environment
    return subprocess.run([sys.executable, "-u", __file__, part], env=environment).returncode == 0


if __name__ == "__main__":
    parts = {part.__name__: part for part in (answers, table, sweep)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="Only this, in this process.")
    if part := parser.parse_args().part:
        sys.exit(0 if parts[part]() else 1)
    passed = [*map(in_new_process, parts), in_new_process("sweep", JAX_PLATFORMS="cpu")]
    sys.exit(0 if all(passed) else 1)
