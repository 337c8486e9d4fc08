"""MaxEnt's speed: against SciPy and ana_cont, gradients, a batch, large problems, the command.

    taskset -c 0 python benchmarks/maxent.py [--ana-cont PYTHON] [PART ...]

Times are CPU time. PYTHON is an interpreter that has ana-cont, which needs an older NumPy.
Each part runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from maxent_peers import NAMES, PROBLEMS, load, scipy_dual, timed

import binojax as bj

PEER_TARGETS = {"SciPy": 3, "ana_cont": 100}
GRADIENT_TARGET = 2


def distance(rho, truth):
    return np.linalg.norm(np.asarray(rho) - truth, axis=-1) / np.linalg.norm(truth)


def timed_jax(function, *arguments, repeats=30):
    """The result, the seconds of a first call, and the median seconds of later ones."""
    start = time.process_time()
    jax.block_until_ready(function(*arguments))
    first = time.process_time() - start
    result, seconds = timed(lambda: jax.block_until_ready(function(*arguments)), repeats)
    return result, first, seconds


def peak_memory():
    return f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"


def peers(ana_cont):
    ratios = {}
    for name in NAMES:
        arrays, known = load(name)
        solution, first, ours = timed_jax(bj.maxent.solve, *arrays, "historic")
        print(
            f"{name}: {1e3 * ours:.2f} ms (first call {first:.1f} s), rho off by "
            f"{distance(solution.rho, known['rho']):.0e}, "
            f"alpha by {abs(solution.alpha / known['alpha'] - 1):.0e}"
        )
        others = {"SciPy": timed(lambda arrays=arrays: scipy_dual(*arrays), 7)}
        if ana_cont:
            script = Path(__file__).with_name("maxent_peers.py")
            output = subprocess.run([ana_cont, script, name], check=True, capture_output=True)
            others["ana_cont"] = json.loads(output.stdout.splitlines()[-1])
        for peer, (rho, seconds) in others.items():
            ratios.setdefault(peer, []).append(seconds / ours)
            print(f"  {peer}: {1e3 * seconds:.1f} ms, rho off by {distance(rho, known['rho']):.0e}")
    for peer, values in ratios.items():
        mean = np.exp(np.mean(np.log(values)))
        print(f"{mean:.1f} times faster than {peer} (target {PEER_TARGETS[peer]})")


def gradients(_):
    def total(arrays):
        return bj.maxent.solve(*arrays).rho.var()

    for name in NAMES:
        arrays = jax.device_put(load(name)[0])
        _, _, value = timed_jax(jax.jit(total), arrays)
        _, first, gradient = timed_jax(jax.jit(jax.grad(total)), arrays)
        print(
            f"{name}: value {1e3 * value:.2f} ms, gradient by all inputs {1e3 * gradient:.2f} "
            f"ms (first {first:.0f} s): ratio {gradient / value:.2f} (target {GRADIENT_TARGET})"
        )


def batch(_):
    for name in NAMES:
        (matrix, data, sigma, default), known = load(name)
        noise = sigma * np.random.default_rng(0).standard_normal((1000, len(data)))
        rows = matrix @ known["rho_true"] + noise
        solution, _, seconds = timed_jax(bj.maxent.solve, matrix, rows, sigma, default, repeats=1)
        print(f"{name}: {solution.ok.sum()} of 1,000 solved in {seconds:.2f} s, {peak_memory()}")


def large(kernel):
    x = (np.arange(3000) + 0.5) / 3000
    truth = np.exp(-0.5 * ((x - 0.3) / 0.03) ** 2) + 0.6 * np.exp(-0.5 * ((x - 0.6) / 0.06) ** 2)
    matrix = np.asarray(kernel(x))
    data = matrix @ truth + 0.002 * np.random.default_rng(0).standard_normal(3000)
    solution, first, seconds = timed_jax(bj.maxent.solve, matrix, data, 0.002, repeats=1)
    print(
        f"3,000 x 3,000: {seconds:.1f} s (first call {first:.1f} s), "
        f"error {distance(solution.rho, truth):.3f}, {peak_memory()}"
    )


def command(_):
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"}
        line = [sys.executable, "-m", "binojax", "maxent", PROBLEMS / "blur.npz"]
        for label, more in (("--json", []), ("--out", [folder, "--overwrite"])):
            for cache in ("first run", "cached"):
                before = sum(os.times()[2:4])
                subprocess.run(
                    [*line, label, *more], env=environment, check=True, capture_output=True
                )
                print(f"blur.npz {label}, {cache}: {sum(os.times()[2:4]) - before:.1f} s")


PARTS = {
    "peers": peers,
    "gradients": gradients,
    "batch": batch,
    "large-blur": lambda _: large(lambda x: bj.maxent.kernels.blur(x, 0.05)),
    "large-abel": lambda _: large(lambda x: bj.maxent.kernels.abel(x - x[0], x)),
    "command": command,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--ana-cont", default="", metavar="PYTHON")
    options = parser.parse_args()
    if len(options.parts) == 1:
        jax.config.update("jax_enable_x64", True)
        print(f"== {options.parts[0]}", flush=True)
        PARTS[options.parts[0]](options.ana_cont)
    else:
        for part in options.parts:
            subprocess.run(
                [sys.executable, __file__, part, "--ana-cont", options.ana_cont], check=True
            )
