"""The provisional answer, Ctrl-C, and going on from a result."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import binojax as bj

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "data" / "results"


def assert_right(result, answer):
    for peaks, fit in result.fits.items():
        expected, error = answer["free_energy"][str(peaks)]
        assert abs(fit.free_energy - expected) < 4 * np.hypot(error, fit.free_energy_error)


def test_the_pilots_peaks_come_first_and_then_the_time_left(reference):
    spectrum, model, answer = reference("observable_1000")
    told = []
    bj.fit(spectrum, model, [2, 3], progress=lambda *news: told.append(news))
    first, later = (
        next(index for index, (status, _) in enumerate(told) if word in status)
        for word in ("provisional: 3 peaks at", " left")
    )
    assert first < later and all(0 <= done <= 1 for _, done in told)
    centers = map(float, re.findall(r"0\.\d+", told[first][0]))
    for center, expected in zip(centers, answer["peaks"], strict=True):
        assert abs(center - expected["center"][0]) < 2 * expected["center"][1]


def test_ctrl_c_keeps_what_is_known_and_refine_goes_on_from_its_file(reference, tmp_path):
    spectrum, model, answer = reference("observable_100")

    def press(status, done):
        if "sampling" in status:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        bj.fit(spectrum, model, [1, 2], tolerance=1e-4, progress=press)
    partial = caught.value.result
    assert not partial.converged and "the fit was interrupted" in partial.faults
    assert_right(partial, answer)

    partial.save(tmp_path / "fit.nc")
    refined = bj.load(tmp_path / "fit.nc").refine(tolerance=0.005)
    assert refined.converged and refined.model == partial.model
    assert refined.best.free_energy_error < 0.005 < partial.best.free_energy_error
    assert_right(refined, answer)
    assert refined.free_energy == partial.refine(tolerance=0.005).free_energy


def test_a_stored_term_of_the_users_own_is_named():
    result = bj.load(STORED / "peaks_v1.nc")
    model = result.model | {"peak": result.model["peak"] | {"shape": "Triangle"}}
    with pytest.raises(bj.InputError, match=r"of your own.*Triangle"):
        dataclasses.replace(result, model=model).refine()
