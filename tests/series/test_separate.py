"""Separate fits, from the call to the stored file. A stand-in reads the peaks off the data."""

import csv
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import binojax as bj
from binojax.errors import WriteError
from binojax.io.csv_writer import write_csv, write_spectrum


@pytest.fixture
def heated(peaks_at):
    centers = {30: (2, 5.2, 8), 10: (2, 8), 20: (2, 5, 8), 40: (5.4, 8)}
    return [peaks_at(*one, name=f"{kelvin}K") for kelvin, one in centers.items()]


def test_the_dataset_of_a_line(fitted, heated):
    result = bj.fit_series(heated)
    data = result.to_xarray()
    assert result.best_peaks.tolist() == [3, 2, 3, 2]
    assert data.center.dims == ("temperature", "peak") and data.temperature.units == "K"
    assert np.allclose(data.center.sel(peak=2), [5.2, np.nan, 5, 5.4], atol=0.01, equal_nan=True)
    assert np.isnan(data.area_sd.sel(peak=1, temperature=40))
    assert data.probability.values == pytest.approx(0.95)
    assert result.probability[3] == pytest.approx([0.95, 0.05, 0.95, 0.05])


def test_a_map_with_bad_pixels_is_stored_and_drawn(fitted, peaks_at, tmp_path):
    cube = np.array(
        [[peaks_at(*[3 + y / 5, 7][: 1 + x % 2]).y for x in range(3)] for y in range(2)]
    )
    cube[0, 1, 5], cube[1, 2] = np.nan, 0
    axes = {"height": [9, 8], r"$\bad/<b>$": [0, 1, 2], "energy": peaks_at().x}
    result = bj.fit_series(xr.DataArray(cube, axes), out=tmp_path)
    assert result.best_peaks.tolist() == [[1, 2, -1], [1, -1, 1]]
    data = bj.load(tmp_path / "series.nc").to_xarray()
    xr.testing.assert_identical(data, result.to_xarray())
    assert data.center.sel(height_=8, peak=1)[0] == pytest.approx(3.2, abs=0.01)
    assert "every value is 0" in data.error.sel(height_=8)[2].item()
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and page.count("<img") == 2

    with h5py.File(tmp_path / "series.nc", "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(bj.InputError, match="upgrade"):
        bj.load(tmp_path / "series.nc")


def test_the_first_format_still_opens():
    result = bj.load(Path(__file__).parents[1] / "data" / "results" / "series_v1.nc")
    assert result.best_peaks.tolist() == [3, 2, 3, 2]
    assert result.curves_of(3)["y"].argmax() in (54, 80)


def test_the_figure_of_a_line_follows_the_coordinate(fitted, heated):
    panels = bj.fit_series(heated).plot().axes
    at, center = panels[8].lines[0].get_data()
    assert (panels[8].get_ylabel(), at.tolist()) == ("peak 2\ncenter", [10, 20, 30, 40])
    assert center[1:] == pytest.approx([5, 5.2, 5.4], abs=0.01)


def test_replicates_and_empty_spectra(fitted, peaks_at):
    series = bj.read_series([peaks_at()] * 3, coordinates={"dose": [1, 1, 2]})
    result = bj.fit_series(series)
    assert result.to_xarray().center.sizes == {"spectrum": 3, "peak": 0}
    assert "no peaks tracked through 3 spectra" in str(result.summary())


def test_a_run_resumes_and_a_series_may_grow(fitted, no_figures, heated, peaks_at, tmp_path):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bj.fit_series(heated, out=tmp_path, progress=stop)
    fitted.clear()
    resumed = bj.fit_series(heated, out=tmp_path)
    assert len(fitted) == 2
    xr.testing.assert_identical(resumed.to_xarray(), bj.fit_series(heated).to_xarray())
    fitted.clear()
    assert len(bj.fit_series([peaks_at(8, name="5K"), *heated], out=tmp_path)) == 5
    assert fitted == ["5K"]

    for arguments, message in (((heated,), r"\(1 of 5"), ((heated, None, 2), "peaks")):
        with pytest.raises(bj.InputError, match=message):
            bj.fit_series(*arguments, out=tmp_path)
    assert len(bj.load(tmp_path / "series.nc")) == 5
    bj.fit_series(heated, out=tmp_path, overwrite=True)
    assert len(bj.load(tmp_path / "series.nc")) == 4


def test_nothing_fitted_is_an_error(fitted, peaks_at):
    with pytest.raises(bj.InputError, match="this one is odd"):
        bj.fit_series([peaks_at(1, name="odd")] * 2)


def test_the_command_on_one_file(fitted, no_figures, command, heated):
    write_csv("a.csv", {"x": heated[0].x} | {one.name: one.y for one in heated})
    status, out, _ = command("a.csv", "--spectrum=all", "--out=out")
    assert status == 0 and len(out.splitlines()) < 25
    assert "a.csv: 3 peaks tracked through 4 spectra" in out
    rows = list(csv.DictReader(Path("out/series.csv").read_text().splitlines()))
    assert [(row["temperature"], row["peak"]) for row in rows[3:5]] == [
        ("10.0", "1"),
        ("10.0", "3"),
    ]
    assert float(rows[4]["center"]) == pytest.approx(8, abs=0.01)
    assert command("a.csv", "--spectrum=all", "--shape=gaussian,voigt")[0] == 2
    status, _, err = command("a.csv", "--spectrum=all", "--out=out", "--model=out/model.toml")
    assert status == 2 and "would replace" in err


def test_the_command_on_files(fitted, no_figures, command, peaks_at, monkeypatch):
    names = ["=slow_1V.csv", "=slow_2V.csv", "=slow_3V.csv"]
    for name in names[:2]:
        write_spectrum(name, peaks_at(4))
    assert command(*names[:2], "--spectrum=all")[0] == 3
    status, out, err = command(*names, "--spectrum=all", "--json", "--out=out")
    record = json.loads(out)
    assert (status, record["best_peaks"]) == (2, [1, 1, -1]) and "slow_3V" in err
    assert record["spectra"][1]["coordinates"] == {"voltage": 2}
    assert record["spectra"][1]["peaks"][0]["center"]["map"] == 4
    assert Path("out/series.csv").read_text().count("\n'=slow") == 3

    def full(*_):
        raise WriteError("No space left on device")

    monkeypatch.setattr("binojax.report.series_folder.write_rows", full)
    status, out, err = command(*names[:2], "--spectrum=all", "--out=out")
    assert status == 2 and "No space" in err and "1 peak tracked" in out
    assert len(bj.load("out/series.nc")) == 3
