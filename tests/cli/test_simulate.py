import json
from pathlib import Path

import numpy as np
import pytest

import binojax as bj

MODEL = Path(__file__).parents[1] / "data" / "binomial" / "observable.toml"
FROM_PRIORS = ("simulate", "--model", MODEL, "--grid=0.5:1:301", "--peaks=2", "--incident=100")


def test_the_file_holds_what_the_library_draws(binojax):
    run = binojax(*FROM_PRIORS, "--seed=4", "--out=new/a.csv", "--json")
    expected = bj.simulate(bj.read_model(MODEL), np.linspace(0.5, 1, 301), 2, incident=100, seed=4)
    written = bj.read("new/a.csv")
    np.testing.assert_array_equal(written.x, expected.x)
    np.testing.assert_array_equal(written.absorbed, expected.absorbed)
    assert json.loads(run.out)["truth"]["center"] == expected.truth["center"].tolist()


def test_true_values_need_no_model_file(binojax):
    truth = ("center=-2,3", "height=1,2", "fwhm=0.5", "constant.level=5", "noise.sigma=1e-6")
    model = ("--shape=lorentzian", "--noise=gaussian", "--dips", "--grid", "-5:5:101")
    run = binojax("simulate", *model, *(f"--true={one}" for one in truth), "--out=a.csv")
    x, y = np.loadtxt("a.csv", delimiter=",", skiprows=1).T
    expected = 5 - 1 / (1 + 16 * (x + 2) ** 2) - 2 / (1 + 16 * (x - 3) ** 2)
    np.testing.assert_allclose(y, expected, atol=1e-5)
    assert "center = -2, 3" in run.out


def test_a_file_is_replaced_only_when_asked(binojax):
    Path("a.csv").write_text("precious")
    assert "--overwrite" in binojax(*FROM_PRIORS, "--out=a.csv").err
    assert Path("a.csv").read_text() == "precious"
    assert binojax(*FROM_PRIORS, "--out=a.csv", "--overwrite").status == 0
    assert len(bj.read("a.csv")) == 301


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--grid=1:0:10", "LO:HI:N"),
        ("--grid=0:1:99999999999", "limit"),
        ("--true=center", "--true takes"),
        ("--true=center=a", "--true takes"),
        ("--true=center=1 --true=center=2", "twice"),
        ("--true=center=1,2,3", "each of 2 peaks"),
        ("--true=colour=1", "no parameter 'colour'"),
        ("--shape=gaussian,voigt", "one model"),
        ("--noise=poisson", "incident"),
        ("--out=.", "is a folder"),
    ],
)
def test_bad_input_is_refused(binojax, options, cause):
    run = binojax(*FROM_PRIORS, "--out=a.csv", *options.split())
    assert run.status == 2
    assert cause in run.err
    assert not Path("a.csv").exists()
