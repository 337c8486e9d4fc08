"""One choice of families from those that a few spectra make."""

import numpy as np
import pytest

import binojax as bj
from binojax.deconvolution.fit import checked_settings
from binojax.deconvolution.selection.choose import Choice
from binojax.exchange.driver import alone
from binojax.model.distributions import make
from binojax.series.families import Witness, agreed, most_telling, one_precision


def witness(weight, shape, background="constant", noise="gaussian", imperfect=False):
    model = bj.Model(shape, background, noise, False, "none", imperfect=imperfect)
    return Witness("", Choice(None, model, {}), weight)


def test_strong_lines_decide_the_shape_and_any_spectrum_the_background():
    empty = [witness(1, "gaussian"), witness(1, "gaussian", "linear"), witness(1, "gaussian")]
    narrow = bj.Lorentzian(fwhm=make("uniform", low=1, high=2))
    spec = agreed([*empty, witness(500, narrow)], bj.Model()).spec
    assert (spec["peak"], spec["background"]) == ({"shape": "lorentzian"}, [{"kind": "linear"}])


def test_one_spectrum_whose_peaks_cross_is_outvoted():
    crossing = witness(180, "flexible", "spline", imperfect=0.02)
    model = agreed([crossing, witness(100, "gaussian"), witness(100, "gaussian")], bj.Model()).model
    assert (model.imperfect, model.background[0].kind) == (False, "constant")


def test_no_spectrum_lends_its_noise_or_its_knots_to_the_rest():
    own = witness(9, "flexible", bj.Spline(5), bj.GaussianNoise("counts", sigma=3.0), 0.02)
    spec = agreed([own], bj.Model()).spec
    assert spec["noise"] == {"kind": "gaussian", "scaling": "counts"}
    assert (spec["background"], spec["imperfect"]) == ([{"kind": "spline"}], 0.02)


@pytest.mark.parametrize(
    ("plain", "sharp", "precision"), [(3, 0, "auto"), (3, 1, "float64"), (40, 1, "auto")]
)
def test_a_short_series_compiles_for_one_precision(peaks_at, plain, sharp, precision):
    x, y = peaks_at(3).x, peaks_at(3).y
    spectra = [bj.Spectrum(x, y, error=one) for one in [1e-8] * sharp + [0.1] * plain]
    arguments = spectra, bj.Model(), checked_settings()
    found = alone(lambda driver: driver.work(one_precision, driver, *arguments))
    assert found.precision == precision


def test_a_rare_phase_is_heard_and_a_spike_is_not(peaks_at):
    rng = np.random.default_rng(0)
    clean = [peaks_at(*([7] if index == 31 else [3, 3])) for index in range(50)]
    noisy = [one.y + rng.normal(0, 0.01, len(one)) for one in clean]
    noisy[12][50] += 100
    chosen = most_telling([bj.Spectrum(clean[0].x, y) for y in noisy], 2)
    assert chosen[0] != 12 and chosen[1] == 31
