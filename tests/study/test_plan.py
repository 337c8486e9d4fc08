import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import binojax as bj
from binojax.study.trial import rehearse, spectrum_of

EXAMPLES = Path(__file__).parents[2] / "examples"


def jobs(tables):
    study = bj.read_study(tables)
    return [study.job(number) for number in range(len(study))]


def seeds(tables):
    return {(job.data_seed, job.fit_seed) for job in jobs(tables)}


def test_seeds_follow_a_jobs_identity_and_not_its_place(tables):
    small = seeds(tables)
    assert len({seed for pair in small for seed in pair}) == 16
    assert not small & seeds(tables | {"seed": 1})
    tables["grid"] = {"height": [0.1, tables["truth"].pop("height")], "incident": [30.0, 20, 10]}
    tables["models"]["other"] = {"noise": {"kind": "gaussian"}}
    assert small < seeds(tables | {"repeats": 5})


def test_every_model_is_fitted_to_the_same_data(tables):
    tables["models"]["other"] = bj.Model(noise="gaussian")
    first, second, third = jobs(tables)[:3]
    assert (first.model, second.model) == (first.true_model, tables["models"]["other"])
    assert np.array_equal(spectrum_of(first).absorbed, spectrum_of(second).absorbed)
    assert [spectrum_of(job).incident[0] for job in (first, third)] == [10, 30]


def test_the_grid_is_covered_once_a_repeat(tables):
    del tables["truth"]["center"], tables["simulate"]["points"]
    tables["grid"] |= {"center": np.array([[0.6, 0.7], [0.6, 0.8]]), "points": range(50, 53)}
    study = bj.read_study(tables)
    labels = [tuple(study.labels(one).values()) for one in range(study.conditions)]
    assert len(set(labels)) == 12 == len(study) / 4
    assert labels[-1] == (30, "0.6 0.8", 52, "paper")
    spectrum = spectrum_of(study.job(len(study) - 1))
    assert (len(spectrum), list(spectrum.truth["center"])) == (52, [0.6, 0.8])


def test_a_million_jobs_are_not_listed(tables):
    tracemalloc.start()
    study = bj.read_study(tables | {"repeats": 1000, "grid": {"incident": range(1, 1001)}})
    last = study.job(999_999)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(study), last.simulation["incident"]) == (1_000_000, 1000)
    assert peak < 5e6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"repeat": 3}, "unknown key 'repeat'"),
        ({"repeats": 0}, "repeats must be a whole number"),
        ({"repeats": True}, "repeats takes finite numbers"),
        ({"repeats": 10**8}, "more than the limit"),
        ({"models": {}}, "at least one model"),
        ({"models": {"a": "gone.toml"}}, "gone.toml: No such file"),
        ({"models": {"a": 3}}, "models.a must be"),
        ({"models": {"a": {"peek": {}}}}, "models.a: unknown key 'peek'"),
        ({"simulate": {"x": [1, 0], "points": 50}}, "two ends of x"),
        ({"simulate": {"x": [0, 1]}}, "number of points"),
        ({"simulate": {"x": [0, 1], "points": 50, "incident": 5}}, "both fixed and"),
        ({"truth": {"center": [0.7], "hieght": 1}}, "no parameter 'hieght'"),
        ({"truth": {"center": [float("nan")]}}, "finite numbers"),
        ({"truth": {"incident": 4}}, "belongs under"),
        ({"grid": {"incident": 10}}, "must be a list"),
        ({"grid": {"incident": [10, 10.0]}}, "twice"),
        ({"grid": {"incident": [10.5]}}, "whole number"),
        ({"grid": {"incident": [10], "peaks": [1, 2]}}, "one for each of 2 peaks"),
        ({"grid": {"model": ["nobody"]}}, "unknown model 'nobody'"),
        ({"fit": {"peaks": "5:2"}}, "fit.peaks takes"),
        ({"fit": {"peaks": 99}}, "limit of 40"),
        ({"fit": {"tolerance": 0}}, "tolerance must be"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_stored(tables, tmp_path, change, cause):
    with pytest.raises(bj.InputError, match=cause):
        bj.run_study(tables | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("case", ["observable", "saturated"])
def test_both_readings_of_the_paper_fit_the_same_spectra(case):
    printed, second = (
        bj.read_study(EXAMPLES / "paper" / f"{case}_{name}.toml") for name in ("printed", "second")
    )
    assert len(printed) == len(second) == 200
    assert np.array_equal(spectrum_of(printed.job(77)).y, spectrum_of(second.job(77)).y)


@pytest.mark.parametrize("name", ["calibration", "photons", "binomial_or_gaussian"])
def test_the_examples_are_valid(name):
    study = bj.read_study(EXAMPLES / f"{name}.toml")
    rehearse(study)
    assert study.conditions > 1
