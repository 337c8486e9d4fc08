"""The command around the fit. A stored result stands in for the sampler."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

import binojax as bj
from binojax.cli.modelling import NAMES
from binojax.deconvolution.summary.result import INTERRUPTED
from binojax.model.backgrounds import BACKGROUNDS
from binojax.model.model import ABSORPTIONS, NOISES
from binojax.model.override import override
from binojax.model.shapes import SHAPES
from binojax.model.spec import from_spec, to_spec

DATA = Path(__file__).parents[1] / "data"
SCAN, MODEL = DATA / "binomial" / "observable_1000.csv", DATA / "binomial" / "observable.toml"
STORED = bj.load(DATA / "results" / "peaks_v1.nc")


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """The arguments of each fit. A Lorentzian loses by 10 nats, and seed 13 does not converge."""
    made = []

    async def fit(driver, spectrum, model, settings, progress):
        made.append((spectrum, model, settings := settings._asdict()))
        if progress:
            driver.tell(progress, "working", 0.5)
        loss = 10 * isinstance(model.peak, bj.Lorentzian)
        fits = {3: replace(STORED.best, free_energy=1000.0 + loss)}
        return replace(STORED, fits=fits, faults=("K=3: stuck",) * (settings["seed"] == 13))

    monkeypatch.setattr("binojax.study.many.fitting", fit)
    return made


def lines(run):
    return [json.loads(line) for line in run.out.splitlines()]


def test_options_reach_the_library(binojax, calls):
    words = "--peaks 1:2,5 --window 0.6:0.9 --exclude 0.7:0.71 --tolerance 0.1 --max-sweeps 99"
    run = binojax("fit", SCAN, *words.split(), "--precision=Float64", "--absorption=Beer_Lambert")
    ((spectrum, model, settings),) = calls
    assert (len(spectrum), model.absorption, model.peak) == (174, "beer-lambert", None)
    expected = {"tolerance": 0.1, "seed": 0, "max_sweeps": 99, "precision": "float64"}
    assert settings == expected | {"peaks": [1, 2, 5]}
    assert (run.status, run.err) == (0, "")
    assert "Overall centroid" in run.out


def test_a_bad_file_does_not_stop_the_rest(binojax):
    Path("bad.csv").write_text("x,incident,absorbed\n1,10,11\n2,10,3\n")
    run = binojax("fit", "gone.csv", SCAN, "bad.csv", "--json", "--seed=13")
    gone, good, bad = lines(run)
    assert gone == {"file": "gone.csv", "error": "gone.csv: no such file"}
    assert (good["file"], good["converged"]) == (str(SCAN), False)
    assert bad["error"].count("bad.csv") == 1
    assert "exceeds incident" in bad["error"]
    assert bad["error"] in run.err
    assert run.status == 2


def test_a_fit_that_does_not_converge_is_written_and_marked(binojax):
    run = binojax("fit", SCAN, "--seed=13", "--out=out")
    assert run.status == 3
    assert "NOT CONVERGED" in run.out
    assert bj.load("out/fit.nc").faults == ("K=3: stuck",)


def test_out_is_checked_before_fitting(binojax, calls):
    Path("out").mkdir()
    Path("out/peaks.csv").write_text("precious")
    for out, cause in [("out", "--overwrite"), ("out/peaks.csv", "cannot create")]:
        run = binojax("fit", SCAN, "--out", out)
        assert run.status == 2
        assert cause in run.err
    assert (calls, Path("out/peaks.csv").read_text()) == ([], "precious")
    assert binojax("fit", SCAN, "--out=out", "--overwrite").status == 0
    assert Path("out/peaks.csv").read_text().startswith("component,center,")


def test_results_never_replace_an_input(binojax, calls):
    shutil.copy(SCAN, "curves.csv")
    shutil.copy(MODEL, "model.toml")
    for words in (["curves.csv"], [SCAN, "--model=model.toml"]):
        assert "would replace" in binojax("fit", *words, "--out=.", "--overwrite").err
    assert calls == []


def test_files_of_one_name_get_a_folder_each(binojax, monkeypatch):
    written = []
    monkeypatch.setattr("binojax.report.folder.write_report", lambda *args: written.append(args))
    Path("b").mkdir()
    files = [shutil.copy(SCAN, name) for name in ("scan.csv", "b/scan.csv")]
    reading = ["--exclude=0.6:0.61", "--exclude=0.7:0.71", "--skip-bad-rows", "--x=1"]
    assert binojax("fit", *files, "--out=out", *reading).status == 0
    written.sort(key=lambda args: args[1])
    assert [str(args[1]) for args in written] == ["out/scan", "out/scan-2"]
    assert sorted(written[1][3]) == sorted(["b/scan.csv", *reading])


def test_several_models_are_compared(binojax, calls):
    run = binojax("fit", SCAN, "--model", MODEL, "--shape=lorentzian,gaussian", "--json", "--out=o")
    (line,) = lines(run)
    ranking = [(one["name"], one["free_energy"]) for one in line["comparison"]]
    assert ranking == [("gaussian", 1000), ("lorentzian", 1010)]
    assert line["models"][0]["free_energy"] == 1000
    assert {one.name for one in Path("o").iterdir()} == {"comparison.csv", "gaussian", "lorentzian"}
    assert to_spec(calls[0][1])["peak"]["height"] == {"dist": "beta", "a": 2, "b": 5}

    Path("wide.toml").write_text('peak = { shape = "lorentzian" }')
    table = binojax("fit", SCAN, "--model", MODEL, "--model=wide.toml").out
    assert table.index("Models compared") < table.index("observable  ") < table.index("wide  ")


def test_dips_in_a_model_file_keep_a_transmittance(binojax, calls):
    Path("t.csv").write_text("x,transmittance\n" + "".join(f"{i},0.{50 + i}\n" for i in range(20)))
    Path("dips.toml").write_text("dips = true")
    binojax("fit", "t.csv", "--model=dips.toml")
    binojax("fit", "t.csv", "--model=dips.toml", "--no-dips")
    assert [spectrum.y[0] for spectrum, *_ in calls] == pytest.approx([0.5, 0.30103])


def test_names_override_families_and_keep_the_priors_that_apply():
    model = from_spec(
        {
            "peak": {"shape": "split", "fwhm": 1, "eta": 0.5, "asymmetry": 0.2, "splitting": 2},
            "background": [{"kind": "linear", "level": 3, "slope": 4}, {"kind": "erf", "width": 5}],
            "noise": {"kind": "correlated", "scaling": "counts", "sigma": 6, "correlation": 0.5},
        }
    )
    assert to_spec(override(model)) == to_spec(model)
    assert to_spec(override(model, "doniach-sunjic", "arctan", "gaussian")) == {
        "peak": {"shape": "doniach-sunjic", "lines": 2, "fwhm": 1, "splitting": 2},
        "background": [{"kind": "constant", "level": 3}, {"kind": "arctan", "width": 5}],
        "noise": {"kind": "gaussian", "scaling": "counts", "sigma": 6},
    }


def test_the_help_lists_the_librarys_names():
    assert list(NAMES.values()) == list(map(tuple, (SHAPES, BACKGROUNDS, NOISES, ABSORPTIONS)))


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--peaks=5:1", "--peaks takes"),
        ("--peaks=-1", "--peaks takes"),
        ("--peaks=999", "limit"),
        ("--tolerance=nan", "--tolerance takes"),
        ("--precision=half", "--precision takes"),
        ("--window=3", "--window takes"),
        ("--shape=gaussian,blob", "unknown shape 'blob'"),
        ("--background=linear+", "unknown background ''"),
        ("--background=polynomial99", "degree"),
        ("--model=gone.toml", "gone.toml: No such file"),
        ("--model=typo.toml", "typo.toml: unknown key 'peeks'"),
    ],
)
def test_a_bad_option_is_refused_once(binojax, calls, option, cause):
    Path("typo.toml").write_text("peeks = 3")
    run = binojax("fit", SCAN, SCAN, option)
    assert (run.status, run.out, calls) == (2, "", [])
    assert cause in run.err
    assert len(run.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("words", "status"),
    [(["--help"], 0), (["gone.csv", "--model", MODEL], 2), ([SCAN, "--noise=loud"], 2)],
)
def test_help_and_refusals_import_nothing_heavy(words, status):
    command = [sys.executable, "-X", "importtime", "-m", "binojax", "fit", *words]
    run = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == status
    assert "typer" in imported
    assert not imported & {"numpy", "jax", "matplotlib", "xarray"}


def test_ctrl_c_prints_and_writes_what_is_known(binojax, monkeypatch):
    def press(*_):
        raise KeyboardInterrupt

    async def fit(driver, spectrum, model, settings, progress):
        driver.tell(progress, "provisional: 1 peak at 0.7", 0.0)
        driver.tell(press)
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        return replace(STORED, faults=(INTERRUPTED,))

    written = []
    monkeypatch.setattr("binojax.study.many.fitting", fit)
    monkeypatch.setattr("binojax.report.folder.write_report", lambda *args: written.append(args[0]))
    run = binojax("fit", SCAN, "--out=out", "--json")
    assert run.status == 130
    assert lines(run)[0]["converged"] is written[0].converged is False
    assert "provisional: 1 peak at 0.7" in run.err and "refine" in run.err
