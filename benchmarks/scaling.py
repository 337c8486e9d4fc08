"""Time and memory as a study grows, beside a plain loop, and the cost of planning a million jobs.

Run `python benchmarks/scaling.py` on Linux. The fits are the cheapest there are, so that the
study's own work shows.
"""

import resource
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import binojax as bj
from binojax.io.model_file import read_toml

TABLES = read_toml(Path(__file__).parents[1] / "examples" / "calibration.toml")
TABLES |= {"grid": {"peaks": [1]}, "fit": {"peaks": 1}}


def timed(label: str, work, *arguments) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{label:34} {wall:7.2f} s wall {cpu:7.2f} s CPU {memory:5.0f} MB peak", flush=True)


def study(spectra: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The clock stops here for the fits, since the figures cost the same for any number.
        wall, cpu = time.perf_counter(), time.process_time()

        def progress(done: int, total: int) -> None:
            if done == total:
                times = time.perf_counter() - wall, time.process_time() - cpu
                print("  its fits alone: {:.2f} s wall, {:.2f} s CPU".format(*times))

        bj.run_study(TABLES | {"repeats": spectra}, folder, progress=progress)


def loop(spectra: int) -> None:
    plan = bj.read_study(TABLES | {"repeats": spectra})
    for number in range(spectra):
        plan.replay(number)


def plan_a_million() -> None:
    """All that happens before the first fit starts."""

    def stop(done: int, total: int) -> None:
        raise StopIteration

    grid = {"peaks": [1], "height": [0.001 * (1 + step) for step in range(1000)]}
    with tempfile.TemporaryDirectory() as folder, suppress(StopIteration):
        bj.run_study(TABLES | {"repeats": 1000, "grid": grid}, folder, progress=stop)


bj.enable_cache()
timed("compiling", study, 4)
timed("a loop over 100 fits", loop, 100)
for spectra in (100, 1000):
    timed(f"a study of {spectra:,} spectra", study, spectra)
timed("planning a million jobs", plan_a_million)
