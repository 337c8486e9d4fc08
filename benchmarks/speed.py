"""CPU seconds to F within 0.2 nat RMS, for binojax and its peers in one run.

A peer's time is scaled up or down by its mean squared error / 0.04. Ours is only ever scaled up.
Needs a C compiler; --jax-peers names a Python that has blackjax and tfp-nightly.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import REFERENCE, geometric_mean, reference_case, reference_free_energy, rms, timed

import binojax as bj
from binojax.io.csv_writer import write_spectrum

PEERS = Path(__file__).parent / "peers"
SEEDS = range(1, 11)
C_SWEEPS = 8000


def scaled(runs, truth):
    """From (F, seconds) pairs: the time as measured, and the factor to reach 0.2 nat."""
    free_energy, seconds = np.transpose(runs)
    return seconds.mean(), rms(free_energy - truth) ** 2 / 0.04


def ours(spectrum, model, peaks, truth):
    bj.fit(spectrum, model, peaks, max_sweeps=1)  # compile
    runs = [timed(bj.fit, spectrum, model, peaks, seed=seed) for seed in SEEDS]
    seconds, factor = scaled([(one.free_energy[peaks], time) for one, time in runs], truth)
    return seconds * max(factor, 1), 0.2 * factor**0.5


def baseline(program, file, prior, peaks, truth, ladders):
    def run(replicas, seed):
        words = map(str, (program, file, prior, peaks, replicas, C_SWEEPS, seed, "plain"))
        return [float(word) for word in subprocess.check_output(list(words)).split()[:2]]

    return min(np.prod(scaled([run(one, seed) for seed in SEEDS], truth)) for one in ladders)


def jax_peer(python, script, file, prior, peaks, truth):
    words = map(str, (python, PEERS / script, file, prior, peaks, *SEEDS))
    lines = subprocess.check_output(list(words), text=True).splitlines()
    return np.prod(scaled([list(map(float, line.split()[1:4:2])) for line in lines], truth))


def reference_cases(program, python):
    ratios = []
    for prior in ("observable", "saturated"):
        for peaks in (3, 4):
            name = f"{prior}_1000"
            case = REFERENCE / f"{name}.csv", prior, peaks, reference_free_energy(name, peaks)[0]
            seconds, error = ours(*reference_case(name), *case[2:])
            peers = {"C": baseline(program, *case, (32, 64))}
            if python and peaks == 3:
                peers["blackjax"] = jax_peer(python, "blackjax_smc.py", *case)
                peers["TFP"] = jax_peer(python, "tfp_remc.py", *case)
            ratios.append(peers["C"] / seconds)
            others = (
                f"{peer} {time:.2f} s ({time / seconds:.1f}x)" for peer, time in peers.items()
            )
            print(
                f"{name} K={peaks}: ours {seconds:.2f} s (RMS {error:.3f})",
                *others,
                sep=", ",
                flush=True,
            )
    return ratios


def unseen_cases(program, folder):
    """Spectra drawn from the two priors. The true F is from a run of ours to 0.03 nat."""
    ratios = []
    for index in range(20):
        prior, peaks = ("observable", "saturated")[index // 6 % 2], index % 6 + 1
        photons = (100, 1000, 10_000, 10)[(index + index // 12) % 4]
        grid, model = reference_case(f"{prior}_10")
        spectrum = bj.simulate(model, grid.x, peaks, incident=photons, seed=2000 + index)
        write_spectrum(file := folder / f"{index}.csv", spectrum)
        truth = bj.fit(spectrum, model, peaks, tolerance=0.03).free_energy[peaks]
        seconds, error = ours(spectrum, model, peaks, truth)
        peer = baseline(program, file, prior, peaks, truth, (32,))
        ratios.append(peer / seconds)
        print(
            f"{prior} N={photons} K={peaks}: ours {seconds:.2f} s (RMS {error:.3f}), C {peer:.2f} s"
            f" ({ratios[-1]:.2g}x)",
            flush=True,
        )
    return ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unseen", action="store_true", help="twenty spectra from the priors")
    parser.add_argument("--jax-peers", metavar="PYTHON")
    options = parser.parse_args()
    bj.enable_cache()
    with tempfile.TemporaryDirectory() as scratch:
        built, flags = Path(scratch) / "baseline", ["-O3", "-march=native", "-ffast-math", "-w"]
        subprocess.run(
            ["cc", *flags, PEERS / "exchange_reference.c", "-o", built, "-lm"], check=True
        )
        found = (
            unseen_cases(built, Path(scratch))
            if options.unseen
            else reference_cases(built, options.jax_peers)
        )
    print(f"geometric mean: {geometric_mean(found):.1f} times the C baseline")
