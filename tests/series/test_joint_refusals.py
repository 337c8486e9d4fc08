"""What a joint fit cannot do, it says before it compiles a sampler."""

import numpy as np
import pytest

import binojax as bj
from binojax.deconvolution.fit import checked_settings
from binojax.errors import InputError
from binojax.exchange.driver import alone
from binojax.series.joint.fit import fit_jointly

PLAIN = bj.Model("gaussian", "constant", "gaussian")


def spectrum(points=20, start=0, **more):
    y = np.random.default_rng(0).normal(size=points)
    return bj.Spectrum(np.linspace(start, 10, points), y, **more)


TWO = [spectrum(), spectrum()]
REFUSALS = {
    "at least two spectra, not 1": {"spectra": TWO[:1]},
    "names its peak, background and noise": {"model": bj.Model("gaussian")},
    "cannot be imperfect": {"model": PLAIN.replace(imperfect=True)},
    "spectrum 2 has 6 points": {"spectra": [spectrum(), spectrum(6)]},
    "all have errors, or none": {"spectra": [spectrum(), spectrum(error=np.ones(20))]},
    "cannot share 'area'.*height, center, fwhm, constant.level": {"shared": ("area",)},
    "cannot share 'linear.level'.*windows differ": {
        "spectra": [spectrum(), spectrum(start=2)],
        "model": PLAIN.replace(background="linear"),
        "shared": ("linear.slope", "linear.level"),
    },
    "free at least one": {"model": PLAIN.replace(peak=bj.Gaussian(height=1, center=5, fwhm=1))},
    "add fwhm to shared": {
        "model": PLAIN.replace(peak=bj.Gaussian(fwhm=bj.Shared()), separation=0.5)
    },
    "can determine 4 peaks, not 5": {"peaks": 5},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusal(message):
    usual = {"spectra": TWO, "model": PLAIN, "shared": ("center",), "peaks": None}
    *arguments, peaks = (usual | REFUSALS[message]).values()
    with pytest.raises(InputError, match=message):
        alone(lambda driver: fit_jointly(driver, *arguments, checked_settings(peaks)))
