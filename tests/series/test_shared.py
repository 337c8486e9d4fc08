"""From `shared` to the result of a series. A stand-in takes the place of the joint fit itself."""

import json

import numpy as np
import pytest
import xarray as xr

import binojax as bj
from binojax.deconvolution.selection.choose import Choice
from binojax.deconvolution.summary.result import Curves
from binojax.io.csv_writer import write_spectrum
from binojax.model.distributions import make
from binojax.model.spec import to_spec
from binojax.series.families import Witness
from binojax.series.joint.outcome import Joint
from binojax.series.together import common_model, weight_under

X = np.linspace(0, 10, 101)
LINE = np.exp(-(((X - 4) / 0.8) ** 2))


def spectra(*heights):
    rng = np.random.default_rng(0)
    return [bj.Spectrum(X, rng.normal(one * LINE, 0.01), name=f"{one}V") for one in heights]


@pytest.fixture
def jointly(fitted, monkeypatch):
    """What each joint fit was asked to share. It always finds `LINE`."""
    calls = []

    async def fit(driver, spectra, model, shared, *others):
        calls.append(shared)
        heights = np.array([[one.y @ LINE / (LINE @ LINE)] for one in spectra])
        best = {"center": 4 + 0 * heights, "fwhm": 1.3 + 0 * heights, "height": heights}
        best |= {"area": 1.4 * heights, "constant.level": np.zeros(len(spectra))}
        samples = {name: np.array([one - 0.01, one + 0.01]) for name, one in best.items()}
        curves = [
            Curves(line, line, line, 0 * X, line[None], 0.01 + 0 * X, (one.y - line) / 0.01)
            for one, line in zip(spectra, heights * LINE, strict=True)
        ]
        energies, errors = {0: 900.0, 1: 0.0, 2: np.log(19)}, dict.fromkeys(range(3), 0.1)
        return Joint(energies, errors, 1, (), to_spec(model), {}, samples, best, curves)

    monkeypatch.setattr("binojax.series.together.fit_jointly", fit)
    return calls


def test_one_count_and_each_spectrum_its_own_height(jointly, tmp_path):
    empty, moved = bj.Spectrum(X, 0 * X, name="0V"), bj.Spectrum(X, np.roll(LINE, 3), name="9V")
    bj.fit_series([empty, *spectra(2, 3), moved], shared=["center", "fwhm"]).save(tmp_path / "a.nc")
    result = bj.load(tmp_path / "a.nc")
    assert result.best_peaks == 1 and result.probability[1] == pytest.approx(0.95)
    data = result.to_xarray()
    assert data.free_energy.dims == ("K",) and data.best_peaks.item() == 1
    assert data.height.values[:3, 0] == pytest.approx([np.nan, 2, 3], abs=0.01, nan_ok=True)
    assert data.misfit.values.tolist() == ["", "", "", "lines"]
    assert "4.000 ± 0.010" in str(result.summary())
    assert [text.get_text() for text in result.plot().axes[4].texts] == ["4.000 ± 0.010 in all"]


def test_a_folder_holds_one_kind_of_fit(jointly, no_figures, tmp_path):
    three = spectra(1, 2, 3)
    first = bj.fit_series(three, shared="center", out=tmp_path)
    again = bj.fit_series(three, shared="center", out=tmp_path)
    xr.testing.assert_identical(first.to_xarray(), again.to_xarray())
    for series, shared, cause in (
        (three, None, "shared"),
        (spectra(1, 2, 3, 4), "center", "spectra"),
    ):
        with pytest.raises(bj.InputError, match=f"differ in {cause}"):
            bj.fit_series(series, shared=shared, out=tmp_path)
    assert jointly == [("center",)]


def test_the_command(jointly, command):
    for one in spectra(1, 2):
        write_spectrum(f"{one.name}.csv", one)
    status, out, _ = command("1V.csv", "2V.csv", "--shared", "center, fwhm", "--json")
    record = json.loads(out)
    assert (status, record["best_peaks"], jointly) == (0, 1, [("center", "fwhm")])
    assert [one["peaks"] for one in record["models"]] == [0, 1, 2]
    for words, message in (
        (["2V.csv", "--shared="], "names of parameters"),
        (["2V.csv", "--shared=center", "--scheduler=unused"], "one job"),
        (["gone.csv", "--shared=center"], "only one (gone.csv"),
    ):
        status, _, err = command("1V.csv", *words)
        assert status == 2 and message in err


def test_every_spectrum_keeps_its_limits_and_its_variance():
    def witness(weight, low, high, knots, sigma):
        peak = bj.Flexible(fwhm=make("loguniform", low=low, high=high))
        model = bj.Model(peak, bj.Spline(knots), bj.GaussianNoise(sigma=sigma), imperfect=0.02)
        return Witness("", Choice(spectra(1)[0], model, {}, weight=1 / (1 + LINE)), weight)

    weak, strong = witness(1, 0.1, 2, 3, 1.0), witness(9, 0.2, 3, 7, 4.0)
    model = common_model([weak, strong], bj.Model("flexible", "spline", "gaussian", imperfect=0.02))
    spec = to_spec(model)
    assert spec["peak"]["fwhm"] == {"dist": "loguniform", "low": 0.1, "high": 3}
    assert spec["background"][0]["knots"] == 7
    assert spec["noise"]["sigma"] ** 2 / weight_under(model, weak.choice) == pytest.approx(1 + LINE)
