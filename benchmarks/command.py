"""Wall time and peak memory of the whole `binojax` process, from an empty cache and a full one."""

import os
import subprocess
import sys
import tempfile
import time

from common import REFERENCE


def run(label, cache, *words):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "binojax", *words],
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    print(
        f"{label}: {time.perf_counter() - started:.2f} s"
        f" ({usage.ru_utime + usage.ru_stime:.1f} CPU s),"
        f" {usage.ru_maxrss / 2**20:.2f} GB, exit status {os.waitstatus_to_exitcode(status)}",
        flush=True,
    )


if __name__ == "__main__":
    fit = ["fit", REFERENCE / "observable_1000.csv", "--peaks", "1:5"]
    for name, options in (
        ("model file", ["--model", REFERENCE / "observable.toml"]),
        ("no model", []),
    ):
        with tempfile.TemporaryDirectory() as folder:
            for state in ("first run ever", "cache warm"):
                run(f"{name}, {state}", folder, *fit, *options)
            if options:
                run(f"{name}, with --out", folder, *fit, *options, "--out", f"{folder}/report")
    run("--help", "", "--help")
    run("missing file", "", "fit", "missing.csv")
