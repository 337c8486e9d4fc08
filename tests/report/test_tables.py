import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from binojax.report.record import record
from binojax.report.text import with_error

NAMED = "_Fe $K_$ <b>[red]"


def changed(result, change):
    """With the same change to the best fit's samples and to its MAP."""
    fit = replace(result.best, samples=change(result.best.samples), map=change(result.best.map))
    return replace(result, fits={fit.peaks: fit})


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (7112.12345, 0.0123, "7112.123 ± 0.012"),
        (1234.5, 321.0, "1230 ± 320"),
        (1.0, 0.0996, "1.00 ± 0.10"),
        (-0.0001, 0.5, "0.00 ± 0.50"),
        (1.23456e-12, 2.2e-15, "1.2346e-12 ± 2.2e-15"),
        (9.87654e12, 1.5e9, "9.8765e+12 ± 1.5e+09"),
        (1.5, 1e-17, "1.5"),
        (0.0, 0.0, "0"),
        (2.0, math.inf, "2 ± inf"),
        (math.nan, math.nan, "nan"),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, text):
    assert with_error(value, error) == text


def test_the_summary_holds_every_part(peaks):
    text = str(replace(peaks, choices={"noise": "the scatter is binomial"}).summary())
    center = peaks.peaks[0]["center"]
    for part in (
        "incident is column 2",
        "noise: the scatter is binomial",
        "gamma(shape=10, scale=160)",
        "1187.94 ± 0.01",
        "< 1e-09",
        f"{center.mean:.4f} ± {center.sd:.4f}",
        f"{center.low:.4f} to {center.high:.4f}",
        "Overall centroid: 0.747",
        "constant.level",
        "Reduced chi-square 1.059",
        "precision of peak 2 lies far out",
    ):
        assert part in text
    assert text.endswith("observable_1000.csv: 3 peaks, with probability 0.998")
    assert "K counts components" not in text
    assert "Not converged" not in text
    assert repr(peaks) == "<Result: observable_1000.csv: 3 peaks, with probability 0.998>"


def test_the_summary_gives_its_doubts(dips, peaks):
    text = str(dips.summary())
    assert "K counts components here, not lines: 4 components make up 3 bands" in text
    assert "K=3: too few round trips" in text
    assert "--max-sweeps 8000" in text
    assert "The largest K tried is the best" in text
    assert text.endswith("(NOT CONVERGED)")
    flat = str(replace(peaks, fits={0: peaks.fits[0]}).summary())
    assert "scatter more than the model allows" in flat
    assert "residuals have structure" in flat
    assert "THE MODEL MISFITS" in flat
    assert " ".join(flat.split()).endswith("no peaks, the only number tried")


def test_the_priors_show_options_and_shared_values(peaks):
    fwhm = {"dist": "uniform", "low": 1.0, "high": 2.0, "shared": True}
    model = peaks.model | {
        "noise": {"kind": "gaussian", "scaling": "counts", "sigma": 0.5},
        "peak": {"shape": "voigt", "lines": 2, "fwhm": fwhm},
        "background": [{"kind": "polynomial", "degree": 3}, {"kind": "erf"}],
    }
    text = " ".join(str(replace(peaks, model=model).summary()).split())
    assert "shape voigt ×2, background polynomial3+erf" in text
    assert "uniform(low=1, high=2), shared noise scaling counts noise sigma fixed at 0.5" in text


def test_outliers_and_imperfection_are_said(peaks):
    allowed = {"size": 0.03, "exact_peaks": 5, "exact_is_bound": True}
    result = replace(peaks, outliers=({"x": 0.61, "y": 9.0},), imperfection=allowed)
    text = str(result.summary())
    for part in ("about 3% of its height", "K ≥ 5", "1 point left out of the fit, at x = 0.61."):
        assert part in text
    found = record(result)
    assert (found["outliers"], found["imperfection"]) == ([{"x": 0.61, "y": 9.0}], allowed)
    assert "structure" not in str(replace(result, fits={0: peaks.fits[0]}).summary())


def test_a_splines_coefficients_take_one_row(peaks):
    def splined(values):
        return values | dict.fromkeys(("spline.level", "spline.c1"), values["constant.level"])

    model = peaks.model | {"background": [{"kind": "spline", "knots": 8, "level": 1, "c1": 2}]}
    text = str(replace(changed(peaks, splined), model=model).summary())
    assert "spline.level" in text
    assert "on 8 knots" in text
    assert "c1" not in text


def test_labels_stay_text(dips):
    summary = replace(dips, spectrum=replace(dips.spectrum, name="[/b]\x1b[2J")).summary()
    assert NAMED in str(summary)
    assert "[/b]?[2J" in str(summary)
    assert "&lt;b&gt;[red]" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()


def test_a_narrow_terminal_cuts_no_number(dips, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    text = str(dips.summary())
    assert max(map(len, text.splitlines())) <= 50
    assert "…" not in text
    assert all(with_error(*one[:2]) in text for line in dips.peaks for one in line.values())


def test_ratios_and_centroid_come_from_the_samples(dips):
    samples = dips.best.samples
    area, center = (
        np.concatenate([samples[key], samples[f"{NAMED}.{key}"][..., None]], -1)
        for key in ("area", "center")
    )
    centroid = np.average(center, -1, area)
    assert dips.centroid[:2] == pytest.approx((centroid.mean(), centroid.std()), rel=1e-9)
    ratio = area[..., 3] / area[..., 0]
    assert dips.areas[NAMED]["ratio"].high == pytest.approx(np.quantile(ratio, 0.975))
    assert sum(one["share"].mean for one in dips.areas.values()) == pytest.approx(1)
    assert list(dips.parameters)[:3] == ["linear.level", "linear.slope", "noise.sigma"]
    assert dips.parameters["window.low"].mean == pytest.approx(dips.spectrum.x[0])
    assert "window." not in str(dips.summary())


def test_doublets_count_whole_and_have_a_band_for_each_line(peaks):
    def doubled(values):
        ones = np.ones_like(values["center"])
        return values | {"splitting": 0.24 * ones, "ratio": 0.5 * ones}

    result = changed(peaks, doubled)
    assert result.centroid.mean == pytest.approx(peaks.centroid.mean + 0.08)
    assert (result.cut, result.areas) == ([3], peaks.areas)
    assert record(result)["bands"][3]["lines"] == [{"component": 1, "number": 2}]
    text = str(result.summary())
    assert "1 (line 2)" in text
    assert "Counted whole, with their lines beyond the window: peak 3." in text
    assert "K counts components" not in text


def test_a_line_beyond_the_window_is_cut_and_has_no_share(peaks):
    moved = peaks.best.map["center"] * [0, 0, 0.3]
    result = changed(peaks, lambda values: values | {"center": values["center"] + moved})
    assert (peaks.cut, result.cut, record(result)["cut"]) == ([], [3], [3])
    area, center = (peaks.best.samples[key][..., :2] for key in ("area", "center"))
    assert list(result.areas) == [1, 2]
    assert result.areas[1]["share"].mean == pytest.approx(np.mean(area[..., 0] / area.sum(-1)))
    assert result.centroid.mean == pytest.approx(np.average(center, -1, area).mean())
    text = str(result.summary())
    assert "peak 3 (cut)" in text
    assert "Left out of the shares and the centroid, as centred beyond the window: peak 3" in text


def test_a_peak_with_two_places_is_not_quoted_between_them(peaks):
    center = peaks.best.samples["center"].copy()
    center[0, :, 0] += 0.25
    samples = peaks.best.samples | {"center": center}
    result = replace(peaks, fits={3: replace(peaks.best, samples=samples)})
    assert (peaks.places, list(result.places)) == ({}, [1])
    usual, other = result.places[1]
    assert (usual["probability"], other["probability"]) == (0.75, 0.25)
    assert other["center"].mean == pytest.approx(center[0, :, 0].mean())
    assert record(result)["places"][0]["places"][1]["center"]["map"] is None
    text = str(result.summary())
    assert with_error(*other["center"][:2]) in text
    assert with_error(*result.peaks[0]["center"][:2]) not in text


def test_a_misfit_comes_before_any_probability_unless_it_is_allowed_for(peaks):
    curves = peaks.best.curves
    residual = curves.residual + 6 * np.sin(200 * peaks.spectrum.x) * (curves.fit > 0.03)
    fit = replace(peaks.best, curves=curves._replace(residual=residual))
    result = replace(peaks, fits=peaks.fits | {3: fit})
    assert (peaks.misfit, record(result)["misfit"]) == (None, "lines")
    assert re.search("MISFITS.*--imperfect.*3 peaks, with probability", repr(result))
    allowed = replace(
        result, imperfection={"size": 0.03, "exact_peaks": 3, "exact_is_bound": False}
    )
    assert "--imperfect" not in str(allowed.summary())
    assert "scatter more" in str(allowed.summary())


def test_the_record_is_strict_json(peaks, dips):
    impossible = replace(peaks.fits[0], free_energy=math.inf)
    result = replace(peaks, fits=peaks.fits | {0: impossible})
    found = json.loads(json.dumps(record(result), allow_nan=False))
    assert (found["best_peaks"], found["noise"], found["points"]) == (3, "binomial", 301)
    assert (found["models"][0]["free_energy"], found["models"][0]["probability"]) == (None, 0)
    assert found["peaks"][1]["area"] == peaks.peaks[1]["area"]._asdict()
    assert "impossible" in str(result.summary())

    found = json.loads(json.dumps(record(dips), allow_nan=False))
    assert (found["dips"], found["converged"]) == (True, False)
    assert [band["components"] for band in found["bands"]] == [[1], [2, 3], [NAMED]]
    assert found["components"][NAMED]["fwhm"]["mean"] == 1.5
