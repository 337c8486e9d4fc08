"""`binojax fit` on many files, and `binojax study`. Stored results stand in for the sampler."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import binojax as bj
from binojax.errors import WriteError

DATA = Path(__file__).parents[1] / "data"
STORED = bj.load(DATA / "results" / "peaks_v1.nc")


@pytest.fixture
def fitted(binojax, monkeypatch):
    """The names of the spectra that were fitted. A report is one file, and c.csv fills the disk."""
    names, failures = [], [WriteError("No space left on device")]

    async def fit(driver, spectrum, *others):
        names.append(Path(spectrum.name).stem)
        return STORED

    def write_report(result, folder, overwrite, source):
        (folder / "fit.nc").write_text(source[0])
        if folder.name == "c" and failures:
            raise failures.pop()

    monkeypatch.setattr("binojax.study.many.fitting", fit)
    monkeypatch.setattr("binojax.exchange.driver.jobs_at_once", lambda: 2)
    monkeypatch.setattr("binojax.report.folder.write_report", write_report)
    for name in "abc":
        shutil.copy(DATA / "binomial" / "observable_10.csv", f"{name}.csv")
    return names


def table():
    with Path("out/summary.csv").open() as file:
        return list(csv.DictReader(file))


def test_many_files_make_one_table(binojax, fitted):
    run = binojax("fit", "a.csv", "=gone.csv", "b.csv", "--out=out")
    rows = table()
    assert [row["file"] for row in rows] == [*["a.csv"] * 3, "'=gone.csv", *["b.csv"] * 3]
    assert float(rows[5]["center_sd"]) == STORED.peaks[1]["center"].sd
    assert "no such file" in rows[3]["error"]
    assert run.status == 2
    assert run.out.count("Overall centroid") == 2
    assert "failed" in run.out.partition("All files")[2]


def test_the_same_command_resumes(binojax, fitted):
    words = "fit", "a.csv", "b.csv", "c.csv", "--out=out", "--json"
    first = binojax(*words)
    assert (first.status, "No space" in first.err) == (2, True)
    assert json.loads(first.out.splitlines()[2])["best_peaks"] == 3
    second = binojax(*words)
    assert (second.status, fitted) == (0, ["a", "b", "c", "c"])
    assert second.out.startswith(first.out)
    assert [json.loads(line)["file"] for line in second.out.splitlines()] == list(words[1:4])


def test_earlier_fits_are_defended(binojax, fitted):
    words = "fit", "a.csv", "b.csv", "--out=out"
    binojax(*words)
    assert "differ in seed" in binojax(*words, "--seed=1").err
    shutil.copy(DATA / "binomial" / "observable_100.csv", "b.csv")
    assert "holds an earlier result" in binojax(*words).err
    assert fitted == ["a", "b"]
    assert binojax(*words, "--overwrite").status == 0
    assert fitted == ["a", "b", "a", "b"]
    binojax("fit", "a.csv", shutil.copy("a.csv", "d.csv"), "--out=out")
    assert [row["file"] for row in table()[::3]] == ["b.csv", "a.csv", "d.csv"]


def test_a_file_keeps_its_folder_when_a_namesake_joins(binojax, fitted):
    binojax("fit", "a.csv", "b.csv", "--out=out")
    Path("more").mkdir()
    namesake = shutil.copy(DATA / "binomial" / "observable_100.csv", "more/a.csv")
    words = "fit", namesake, "a.csv", "b.csv", "--out=out"
    assert (binojax(*words).status, fitted) == (0, ["a", "b", "a"])
    assert [row["file"] for row in table()[::3]] == list(words[1:4])
    assert binojax(*words, "--seed=1", "--overwrite").status == 0
    assert [Path("out", one, "fit.nc").read_text() for one in ("a-2", "a")] == list(words[1:3])


def test_a_moved_file_resumes_and_a_changed_one_has_one_row(binojax, fitted):
    binojax("fit", "a.csv", "b.csv", "--out=out")
    Path("moved").mkdir()
    shutil.copy(DATA / "binomial" / "observable_100.csv", "b.csv")
    binojax("fit", shutil.move("a.csv", "moved"), "b.csv", "--out=out")
    assert fitted == ["a", "b"]
    assert [row["file"] for row in table()] == [*["moved/a.csv"] * 3, "b.csv"]


@pytest.mark.parametrize(
    ("record", "status", "told"),
    [
        ({"faults": []}, 0, "2 of 2 fits finished\n"),
        ({"faults": ["stuck"]}, 3, "2 did not converge"),
        ({"error": "impossible"}, 2, "the first because impossible"),
    ],
)
def test_a_studys_exit_status(binojax, monkeypatch, record, status, told):
    usual = {"true_peaks": 1, "best_peaks": 1, "evidence": [[1, 0, 0, 1]], "estimates": []}
    monkeypatch.setattr(
        "binojax.study.trial.run_job", lambda job, driver: driver.work(lambda: usual | record)
    )
    Path("in").mkdir()
    shutil.copy(DATA / "binomial" / "observable.toml", "in/m.toml")
    Path("in/s.toml").write_text(
        'repeats = 2\nmodels.m = "m.toml"\n'
        "simulate = { x = [0.5, 1], points = 301, incident = 10, peaks = 1 }"
    )
    run = binojax("study", "in/s.toml", "--out=out")
    assert run.status == status
    assert told in run.out + run.err
