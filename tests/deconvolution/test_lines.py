"""K counts lines, whatever else the spectrum holds. These share test_automatic.py's programs."""

import numpy as np
import pytest
from scipy import special, stats

import binojax as bj
from binojax.deconvolution.selection.choose import choose
from binojax.io.model_file import model_text

pytestmark = pytest.mark.slow

X = np.linspace(0, 100, 256)


def gaussian(center, fwhm, height=1.0):
    return height * np.exp(-4 * np.log(2) * ((X - center) / fwhm) ** 2)


def tailing(center, area):
    return area * stats.exponnorm.pdf(X, 1.5, center, 1.2)


def noisy(y, sd, seed=0):
    return bj.Spectrum(X, y + sd * np.random.default_rng(seed).standard_normal(len(X)))


def found(spectrum, **model):
    choice = choose(spectrum, bj.Model(**model), 8)
    return choice, np.sort(choice.modes[0].lines["center"] + 50)


@pytest.fixture(scope="module")
def imperfect():
    y = tailing(30, 4) + tailing(62, 2) + 0.3 + 0.1 * np.sin(X / 17)
    y[200] += 0.5
    return bj.fit(noisy(y, 2e-4))


def test_precise_lines_of_no_textbook_shape(imperfect):
    assert imperfect.converged and imperfect.best_peaks == 2
    for peak, area in zip(imperfect.peaks, (4, 2), strict=True):
        assert abs(peak["area"].mean - area) < 4 * peak["area"].sd < 0.15 * area
    assert imperfect.imperfection["size"] == 0.02 and imperfect.imperfection["exact_peaks"] > 2
    assert [one["x"] for one in imperfect.outliers] == [X[200]]
    baseline = 0.3 + 0.1 * np.sin(imperfect.spectrum.x / 17)
    np.testing.assert_allclose(imperfect.best.curves.background, baseline, atol=0.01)


def test_the_evidence_of_a_spline_alone(imperfect):
    spectrum, (spline,) = imperfect.spectrum, imperfect.model["background"]
    rows = np.array([np.ones(255), *bj.Spline(spline["knots"]).rows(spectrum.x / 50 - 1)])
    priors = [one for one in spline.values() if isinstance(one, dict)]
    mean, sd = np.array([(one["mean"], one["sd"]) for one in priors]).T
    covariance = np.diag(imperfect.fits[0].curves.noise ** 2) + (rows.T * sd**2) @ rows
    excess = spectrum.y - mean @ rows
    exact = (
        excess @ np.linalg.solve(covariance, excess) + np.linalg.slogdet(2 * np.pi * covariance)[1]
    ) / 2
    assert imperfect.free_energy[0] == pytest.approx(exact, rel=1e-4)


def test_its_model_file_and_values_give_the_fit_again(imperfect, tmp_path):
    (tmp_path / "model.toml").write_text(model_text(imperfect.model))
    model, best = bj.read_model(tmp_path / "model.toml"), imperfect.best
    curve = bj.predict(model, imperfect.spectrum.x, best.map)
    np.testing.assert_allclose(curve, best.curves.fit, atol=1e-5)
    again = choose(imperfect.spectrum, model, 8)
    assert again.modes[0].peaks == 2 and again.model.imperfect == 0.02
    added = np.sqrt(again.modes[0].variance / again.weight)
    np.testing.assert_allclose(added, best.curves.noise, rtol=0.05)


def test_an_exact_shape_is_kept_on_request():
    choice, centers = found(noisy(tailing(30, 4) + 0.3, 2e-4), imperfect=False)
    assert len(centers) > 1 and not choice.imperfection and not choice.model.separation


@pytest.mark.parametrize(("apart", "ratio"), [(0.75, 0.25), (0.8, 1.0)])
def test_an_exact_blend_is_resolved(apart, ratio):
    y = gaussian(45, 8) + gaussian(45 + 8 * apart, 8, ratio)
    choice, centers = found(noisy(y, 1 / 300))
    assert choice.model.peak.kind == "gaussian" and not choice.imperfection
    np.testing.assert_allclose(centers, [45, 45 + 8 * apart], atol=0.8)


@pytest.mark.parametrize("main", [gaussian(40, 4), tailing(40, 4.6)], ids=["exact", "tailing"])
def test_a_line_of_one_percent_is_found(main):
    _, centers = found(noisy(main + gaussian(70, 4, 0.01), 0.001))
    assert len(centers) == 2 and abs(centers[1] - 70) < 1


def test_a_hump_is_baseline_and_a_broad_band_is_a_line():
    lines = gaussian(25, 2) + gaussian(70, 2, 0.7)
    assert len(found(noisy(lines + gaussian(45, 60, 1.5), 0.005))[1]) == 2
    _, centers = found(noisy(lines + gaussian(48, 16, 0.5) + X / 300, 0.005))
    np.testing.assert_allclose(centers, [25, 48, 70], atol=0.5)


def test_a_band_over_half_the_window_is_a_line():
    assert found(noisy(gaussian(50, 55), 0.005))[1] == pytest.approx([50], abs=0.5)


@pytest.mark.parametrize("edge", [np.tanh, special.erf, np.arctan])
def test_an_edge_is_no_line(edge):
    _, centers = found(noisy(gaussian(35, 5, 0.4) + edge((X - 62) / 4), 0.004))
    assert centers == pytest.approx([35], abs=0.5)


@pytest.mark.parametrize("named", [{}, {"peak": "gaussian", "background": "constant"}])
def test_the_direction_is_chosen_unless_it_is_given(named):
    spectrum = noisy(1 - gaussian(50, 10, 0.4), 0.02)
    choice, centers = found(spectrum, **named)
    assert choice.model.dips and centers == pytest.approx([50], abs=0.5)
    assert found(spectrum, dips=False, **named)[0].model.dips is False


def test_a_line_just_beyond_the_window_is_one_line():
    choice, centers = found(noisy(0.2 + gaussian(40, 10, 0.6) + gaussian(103, 15), 0.01))
    assert choice.model.cut_lines and centers == pytest.approx([40, 103], abs=2)
    assert not found(noisy(0.2 + gaussian(40, 10, 0.6), 0.01))[0].model.cut_lines


def test_rounding_and_copies_invent_nothing():
    spectrum = noisy(0.2 + gaussian(50, 12, 0.3), 0.001)
    choice, centers = found(bj.Spectrum(X, spectrum.y.round(2)))
    assert len(centers) == 1
    assert 1 <= choice.model.noise.settings["sigma"] / stats.uniform(0, 0.01).std() < 1.75
    assert len(found(bj.Spectrum(np.repeat(X, 3), np.repeat(spectrum.y, 3)))[1]) == 1


@pytest.mark.parametrize("key", ["imperfect", "separation"])
@pytest.mark.parametrize("value", [-0.1, 2, "yes", float("nan")])
def test_refusals(key, value):
    with pytest.raises(bj.InputError, match=key):
        bj.Model(**{key: value})
