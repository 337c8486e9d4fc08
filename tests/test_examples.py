"""The worked examples find what was put into their data."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import binojax as bj

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


def assert_recovers(result, truth):
    assert result.converged
    assert result.best_peaks == len(truth["center"])
    for name, samples in result.best.samples.items():
        if name in truth:
            slack = 4 * samples.std((0, 1)) + 1e-6 * np.abs(truth[name])
            assert np.all(np.abs(samples.mean((0, 1)) - truth[name]) <= slack), name


@pytest.fixture(scope="module")
def simulated():
    return runpy.run_path(str(EXAMPLES / "make_data.py"))["SPECTRA"]


@pytest.mark.parametrize("name", ["xas_pre_edge", "xps_doublet", "saturated_band"])
@pytest.mark.long
def test_model_files(simulated, name):
    result = bj.fit(
        bj.read(EXAMPLES / "data" / f"{name}.csv"), bj.read_model(EXAMPLES / f"{name}.toml")
    )
    assert_recovers(result, simulated[name].truth)


def test_custom_classes():
    example = runpy.run_path(str(EXAMPLES / "custom_model.py"))
    assert_recovers(example["result"], example["spectrum"].truth)
