import csv
import html
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import binojax as bj
from binojax.model.spec import to_spec
from binojax.report import names
from binojax.report.csv_tables import write_peaks

NAMED = "_Fe $K_$ <b>[red]"


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def drawn(figure, label):
    return next(line for line in figure.axes[0].lines if line.get_label() == label).get_xydata()


@pytest.fixture(scope="module")
def folder(dips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "it's; $here"
    dips.report(folder)
    return folder


def test_the_folder_is_complete_and_never_silently_replaced(folder, dips):
    assert {path.name for path in folder.iterdir()} == {*names.REPORT, names.DATA}
    assert bj.load(folder / "fit.nc").free_energy == dips.free_energy
    with pytest.raises(bj.InputError, match="earlier result"):
        dips.report(folder)


def test_the_tables_hold_every_digit(folder, dips):
    lines, bands, curves = (rows(folder / name) for name in names.TABLES)
    assert [row["component"] for row in lines] == ["1", "2", "3", NAMED]
    assert float(lines[1]["center_high"]) == dips.peaks[1]["center"].high
    assert float(lines[3]["area_share"]) == dips.areas[NAMED]["share"].mean
    assert (lines[3]["eta"], lines[3]["cut"], lines[3]["places"]) == ("", "False", "")
    assert float(bands[1]["area_sd"]) == dips.bands[1]["area"].sd
    column = {key: np.array([float(row[key]) for row in curves]) for key in curves[0]}
    parts = sum(column[key] for key in column if key.startswith(("peak_", "component_")))
    np.testing.assert_allclose(column["background"] - parts, column["fit"], rtol=1e-5)
    assert column["x"][column[f"component_{NAMED}"].argmax()] == pytest.approx(7124, abs=0.1)


def test_a_name_is_no_formula_in_a_spreadsheet(dips, tmp_path):
    def renamed(values):
        return {key.replace(NAMED, "=1+1"): one for key, one in values.items()}

    fit = replace(dips.best, samples=renamed(dips.best.samples), map=renamed(dips.best.map))
    model = dips.model | {"component": renamed(dips.model["component"])}
    write_peaks(tmp_path / "peaks.csv", replace(dips, fits={3: fit}, model=model))
    assert rows(tmp_path / "peaks.csv")[3]["component"] == "'=1+1"


def test_the_page_is_self_contained_and_escaped(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{15})', page) == ["data:image/png;"] * 3
    assert not re.search("<b>|<i>|<script", page)
    for part in ("Not converged", "Overall centroid", "Sampler health", html.escape(NAMED)):
        assert part in page


def test_the_page_names_the_data_and_model_of_the_run(folder, dips):
    page = (folder / "report.html").read_text(encoding="utf-8")
    command, model = map(html.unescape, re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL))
    data, model_file = folder / "data.csv", folder / "model.toml"
    assert shlex.split(command)[2:5] == [str(data), f"--model={model_file}", "--peaks=2:4"]
    assert model == model_file.read_text(encoding="utf-8")
    assert to_spec(bj.read_model(model_file)) == dips.model
    for key in ("x", "y", "censored"):
        np.testing.assert_array_equal(getattr(bj.read(data), key), getattr(dips.spectrum, key))


def test_no_peaks_make_a_whole_report(peaks, tmp_path):
    replace(peaks, fits={0: peaks.fits[0]}).report(tmp_path)
    assert rows(tmp_path / "peaks.csv") == rows(tmp_path / "bands.csv") == []
    assert "no peaks" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_figure_shows_censoring_and_gaps(dips):
    figure = dips.plot()
    assert len(drawn(figure, "censored")) == np.count_nonzero(dips.spectrum.censored)
    assert np.isnan(drawn(figure, "fit (MAP)")[:, 0]).sum() == 1
    assert [text.get_text() for text in figure.axes[0].texts] == [NAMED, "1", "2", "3"]


def test_the_figure_marks_outliers_and_keeps_its_scale(peaks):
    figure = replace(peaks, outliers=({"x": 0.6, "y": 0.1}, {"x": 0.9, "y": 50.0})).plot()
    assert drawn(figure, "outlier").tolist() == [[0.6, 0.1]]
    assert drawn(figure, "outlier, off scale")[0, 0] == 0.9
    assert figure.axes[0].get_ylim()[1] < 2 * peaks.spectrum.y.max()


def test_the_figure_shows_any_k_that_was_fitted(peaks):
    np.testing.assert_array_equal(drawn(peaks.plot(4), "fit (MAP)")[:, 1], peaks.fits[4].curves.fit)
    with pytest.raises(bj.InputError, match=r"K=7 was not fitted; choose from \[0, 3, 4\]"):
        peaks.plot(7)


def test_beer_lambert_parts_are_drawn_as_absorbed_fractions(peaks):
    figure = replace(peaks, model=peaks.model | {"absorption": "beer-lambert"}).plot()
    expected = 1 - np.exp(-peaks.best.curves.background)
    np.testing.assert_allclose(drawn(figure, "background")[:, 1], expected)


def test_a_long_curve_is_thinned_but_keeps_a_narrow_line(peaks):
    x, spike = np.linspace(0, 1, 100_000), np.zeros(100_000)
    spike[54_321] = 7
    curves = type(peaks.best.curves)(*[spike] * 4, np.stack([spike] * 3), spike, spike)
    fits = {3: replace(peaks.best, curves=curves)}
    line = drawn(replace(peaks, spectrum=bj.Spectrum(x, spike), fits=fits).plot(), "fit (MAP)")
    assert len(line) < 4000
    assert line[:, 1].max() == 7


def test_a_notebook_gets_the_figure_without_pyplot(folder):
    code = (
        "import sys, binojax; cell = binojax.load(sys.argv[1])._repr_html_();"
        "print('data:image/png' in cell, '<table>' in cell, 'matplotlib.pyplot' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code, folder / "fit.nc"], capture_output=True)
    assert run.stdout.split() == [b"True", b"True", b"False"]


def test_folder_names_are_safe_and_distinct():
    labels = ["scan", "Scan", "scan-2", "..", "a/b, c", "comparison.csv"]
    expected = ["scan", "Scan-2", "scan-2-2", "unnamed", "a_b_c", "comparison.csv-2"]
    assert names.folder_names(labels) == expected
