"""A stand-in for the sampler, so that all around it is tested without compiling anything."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import binojax as bj
from binojax.cli import main
from binojax.deconvolution.selection.choose import Choice
from binojax.deconvolution.summary.result import Curves
from binojax.report.canvas import Canvas

STORED = bj.load(Path(__file__).parents[1] / "data" / "results" / "peaks_v1.nc")
NAMED = bj.Model("gaussian", "constant", "gaussian", absorption="none", imperfect=False)


def read_off(spectrum):
    """A result whose peaks are the maxima of noiseless data."""
    x, y = spectrum.x, spectrum.y
    tops, found = signal.find_peaks(y, prominence=0.05, width=1)
    best = {"center": x[tops], "height": found["prominences"]}
    best |= {"fwhm": found["widths"] * (x[1] - x[0]), "constant.level": y.min()}
    best["area"] = best["height"] * best["fwhm"]
    rng = np.random.default_rng(0)
    samples = {k: one + 0.01 * rng.normal(size=(2, 20, *one.shape)) for k, one in best.items()}
    curves = Curves(y, y, y, np.full_like(y, y.min()), np.zeros((len(tops), len(y))), y, 0 * y)
    fit = dataclasses.replace(STORED.best, samples=samples, map=best, curves=curves)
    fits = {
        peaks: dataclasses.replace(fit, peaks=peaks, free_energy=energy)
        for peaks, energy in ((len(tops), 0.0), (len(tops) + 1, np.log(19)))
    }
    return dataclasses.replace(STORED, spectrum=spectrum, fits=fits, faults=(), pressed=())


@pytest.fixture
def fitted(monkeypatch):
    """The names of the spectra that were fitted. A name with "slow" in it does not converge, and
    one with "odd" is refused."""
    names = []

    async def fit(driver, spectrum, *others):
        names.append(spectrum.name)
        if "odd" in spectrum.name:
            raise bj.InputError("this one is odd")
        faults = ("K=1: the chains disagree",) * ("slow" in spectrum.name)
        return dataclasses.replace(read_off(spectrum), faults=faults)

    monkeypatch.setattr("binojax.study.many.fitting", fit)
    monkeypatch.setattr("binojax.series.families.choose", lambda one, *_: Choice(one, NAMED, {}))
    return names


@pytest.fixture
def no_figures(monkeypatch):
    for name in ("plot_peaks", "plot_fits"):
        monkeypatch.setattr(f"binojax.report.series_folder.{name}", lambda _: Canvas((1, 1)))


@pytest.fixture
def peaks_at():
    """Noiseless spectra over x from 0 to 10."""
    x = np.linspace(0, 10, 101)

    def make(*centers, name=""):
        lines = (np.exp(-(((x - one) / 0.3) ** 2)) for one in centers)
        return bj.Spectrum(x, sum(lines, 0.1 + 1e-4 * x), name=name)

    return make


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run `binojax fit` in this process, in an empty folder. Gives its status and its output."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["binojax", "fit", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
