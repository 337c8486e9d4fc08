"""The command with the real sampler."""

import html
import json
import re
import shlex
from pathlib import Path

import pytest

import binojax as bj

pytestmark = pytest.mark.slow

REFERENCE = Path(__file__).parents[1] / "data" / "binomial"


def test_the_pages_command_reproduces_the_fit(binojax, monkeypatch):
    scan, model = REFERENCE / "observable_1000.csv", REFERENCE / "observable.toml"
    run = binojax("fit", scan, "--model", model, "--peaks=2:3", "--seed=7", "--out=a b", "--json")
    found = json.loads(run.out)
    assert (run.status, found["best_peaks"], found["converged"]) == (0, 3, True)
    assert found["models"][1]["free_energy"] == pytest.approx(1187.94, abs=0.5)
    assert bj.load("a b/fit.nc").peaks[0]["center"]._asdict() == found["peaks"][0]["center"]

    page = Path("a b/report.html").read_text(encoding="utf-8")
    command = html.unescape(re.search('<pre id="command">(.*)</pre>', page)[1])
    monkeypatch.delattr("jax.export.export")  # a second run traces nothing
    again = json.loads(binojax(*shlex.split(command)[1:], "--json").out)
    assert (again["models"], again["peaks"]) == (found["models"], found["peaks"])
