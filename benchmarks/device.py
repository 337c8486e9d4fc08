"""Check the answers and print the timings on whichever device JAX finds.

It needs nothing outside this checkout. Times are wall-clock.
"""

import argparse
import sys
import time

import jax
from accuracy import against_references
from common import reference_case, timed
from table1 import table1

import binojax as bj

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table1", action="store_true", help="on a CPU too, where it is long")
    options = parser.parse_args()
    print(f"jax {jax.__version__} on {len(jax.devices())} x {jax.devices()[0].device_kind}")
    case = reference_case("observable_1000")
    for state in ("with compilation", "compiled"):
        seconds = timed(bj.fit, *case, range(1, 6), clock=time.perf_counter)[1]
        print(f"one spectrum, K = 1..5, {state}: {seconds:.2f} s", flush=True)
    right = against_references("wall", clock=time.perf_counter)
    if options.table1 or jax.default_backend() != "cpu":
        jax.clear_caches()
        print(f"Table 1 with compilation: {timed(table1, clock=time.perf_counter)[1]:.0f} s")
    sys.exit(0 if right else 1)
