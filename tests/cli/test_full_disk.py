"""A full disk costs the files, but not the result."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"
# In a process of its own, since HDF5 used to crash it. A stored result stands in for the sampler.
COMMAND = f"""
import resource
import binojax, binojax.cli, binojax.study.many, binojax.report.folder
stored = binojax.load({str(DATA / "results" / "peaks_v1.nc")!r})
binojax.study.many.fitting = lambda driver, *arguments: driver.work(lambda: stored)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_960, 40_960))
binojax.cli.main()
"""


def test_the_result_comes_first_and_then_one_message(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "fit.nc").write_text("old")
    words = "fit", DATA / "binomial" / "observable_10.csv", "--out", tmp_path, "--overwrite"
    run = subprocess.run(
        [sys.executable, "-c", COMMAND, *words, "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    result, message = run.stdout.splitlines()
    assert json.loads(result)["best_peaks"] == 3
    assert message.startswith(f"binojax: error: cannot write {tmp_path}: File too large")
    assert run.returncode == 2
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("fit.nc", "old")]
