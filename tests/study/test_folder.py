"""Storing, resuming and summing up. Records with known statistics stand in for fits."""

import csv
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import binojax as bj
from binojax.study.outcome import OUTPUTS
from binojax.study.statistics import wilson
from binojax.study.store import Store

STORED = Path(__file__).parent / "stored_v1"


@pytest.fixture(autouse=True)
def ran(monkeypatch):
    """K=1 wins from 30 photons on, but for 40. Estimates have a bias of 0.5 and an sd of 1."""
    numbers = []

    async def run_job(job, driver):
        numbers.append(job.number)
        photons = job.simulation["incident"]
        if photons == 13:
            return {"error": "=impossible"}
        best = int(photons >= 30 and photons != 40)
        mean = np.random.default_rng(job.fit_seed).normal(0.5)
        return {
            "true_peaks": 1,
            "best_peaks": best,
            "faults": ["stuck"] * (photons == 40),
            "evidence": [[peaks, 5.0, 0.1, 0.8 if peaks == best else 0.2] for peaks in (0, 1)],
            "estimates": [["center", 1, 0, mean, 1, -2, 2, mean, stats.norm.cdf(-mean)]],
        }

    monkeypatch.setattr("binojax.study.trial.run_job", run_job)
    return numbers


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(bj.StudyResult, "report", lambda *args, **kwargs: None)


def test_summaries_agree_with_pandas(tables, tmp_path):
    tables |= {"repeats": 60, "grid": {"incident": [60, 10, 30, 40, 50]}}
    result = bj.run_study(tables, tmp_path)
    fits, estimates, selection, accuracy = (pd.read_csv(tmp_path / name) for name in OUTPUTS[:4])
    assert list(fits.job) == list(range(300))
    assert list(selection.wins_1) == list(fits.groupby("incident", sort=False).best_peaks.sum())
    assert list(selection.correct) == [1, 0, 1, 0, 1]
    assert (result.unconverged, result.failed, sum(fits.converged)) == (60, 0, 240)
    assert result.photons_needed() == [{"model": "paper", "incident": 50}]

    errors = estimates.groupby("incident", sort=False)["mean"]
    assert list(accuracy.bias) == pytest.approx(list(errors.mean()))
    assert list(accuracy.bias_error) == pytest.approx(list(errors.sem()))
    inside = errors.apply(lambda error: np.mean(abs(error) <= stats.norm.ppf(0.95)))
    assert list(accuracy.coverage_90) == pytest.approx(list(inside))
    ranks, _ = np.histogram(estimates["rank"], 10, (0, 1))
    assert result.totals.ranks["paper", "center"] == list(ranks)
    assert result.totals.claims["paper"][5] == pytest.approx([300, 240, 180])


@pytest.mark.parametrize("successes", [0, 7, 50])
def test_the_interval_of_a_frequency_is_wilsons(successes):
    expected = stats.binomtest(successes, 50).proportion_ci(method="wilson")
    assert wilson(successes, 50) == pytest.approx(tuple(expected), abs=1e-6)


def test_a_failed_fit_stops_nothing_and_text_stays_text(tables, tmp_path):
    names = ["=cmd()", "_$\\frac$ [red]"]
    tables["models"] = dict.fromkeys(names, tables["models"]["paper"])
    result = bj.run_study(tables | {"grid": {"incident": [10, 13]}}, tmp_path)
    with (tmp_path / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (result.finished, result.failed) == (16, 8)
    assert (rows[2]["model"], rows[2]["error"]) == ("'=cmd()", "'=impossible")
    assert names[1] in str(result.summary())
    assert "more than 13" in str(result.summary())


def test_a_study_in_which_every_fit_fails_is_still_written(tables, tmp_path):
    assert bj.run_study(tables | {"grid": {"incident": [13]}}, tmp_path).failed == 4
    assert all((tmp_path / name).exists() for name in OUTPUTS)


def test_only_unfinished_jobs_run_again(tables, tmp_path, ran, no_report):
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bj.run_study(tables, tmp_path, progress=interrupt)
    kept = [row["job"] for row in bj.load_study(tmp_path).results()]
    ran.clear()
    told = []
    bj.run_study(tables, tmp_path, progress=lambda *counts: told.append(counts))
    assert sorted(kept + ran) == list(range(8))
    assert told == [(done, 8) for done in range(3, 9)]


def test_a_changed_study_or_model_is_refused(tables, tmp_path, ran, no_report):
    model = Path(shutil.copy(tables["models"]["paper"], tmp_path))
    tables["models"]["paper"] = model
    tables["grid"]["height"] = [tables["truth"].pop("height")]
    bj.run_study(tables, tmp_path)
    model.write_text("# a remark changes nothing\n" + model.read_text())
    bj.run_study(tables, tmp_path)
    for change, cause in [
        ({"seed": 1}, "in seed"),
        ({"grid": dict(reversed(tables["grid"].items()))}, "the order of"),
    ]:
        with pytest.raises(bj.InputError, match=cause):
            bj.run_study(tables | change, tmp_path)
    model.write_text(model.read_text().replace("160", "161"))
    with pytest.raises(bj.InputError, match=r"in models\.paper\.peak\.precision\.scale"):
        bj.run_study(tables, tmp_path)
    assert len(ran) == 8


def test_another_persons_file_is_not_replaced(tables, tmp_path):
    (tmp_path / "results.csv").write_text("precious")
    with pytest.raises(bj.InputError, match="would be replaced"):
        bj.run_study(tables, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "precious"


def test_a_full_disk_loses_no_finished_job(tmp_path, start):
    pytest.importorskip("resource")
    script = """
import pathlib, resource, sys
from binojax.study.store import Store
store = Store(pathlib.Path(sys.argv[1]))
store.begin({})
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
for number in range(100):
    store.add(number, {"text": "x" * 3000})
    print(number)
"""
    process = start("-c", script, tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = process.communicate()
    assert "free space" in err.splitlines()[-1]
    store, added = Store(tmp_path), len(out.split())
    assert 3 < added < 100
    store.add(added, {"text": "x" * 3000})
    assert list(store.records()) == [(one, {"text": "x" * 3000}) for one in range(added + 1)]


def test_a_stored_study_of_format_1_opens():
    result = bj.load_study(STORED)
    assert [(row["incident"], row["wins_1"]) for row in result.selection] == [(10, 1), (30, 1)]
    center = next(row for row in result.estimates() if row["parameter"] == "center")
    assert center["mean"] == pytest.approx(center["truth"], abs=4 * center["sd"])
    assert "2 of 2 fits finished" in str(result.summary())


def test_a_newer_damaged_or_missing_study_is_refused(tmp_path):
    with pytest.raises(bj.InputError, match="holds no study"):
        bj.load_study(tmp_path)
    path = Path(shutil.copy(STORED / "jobs.sqlite", tmp_path))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(bj.InputError, match="has format 2"):
        bj.load_study(tmp_path)
    path.write_text("not a database" * 100)
    with pytest.raises(bj.InputError, match="damaged"):
        bj.load_study(tmp_path)
