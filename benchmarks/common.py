"""What the fitting benchmarks share: the reference cases, and the clock."""

import json
import time
from pathlib import Path

import numpy as np

import binojax as bj

REFERENCE = Path(__file__).parents[1] / "tests" / "data" / "binomial"
ANSWERS = {
    name.removesuffix(".csv"): answer
    for name, answer in json.loads((REFERENCE / "answers.json").read_text()).items()
}


def reference_case(name):
    """The spectrum and the model of a case such as "saturated_1000"."""
    model = bj.read_model(REFERENCE / f"{name.split('_')[0]}.toml")
    x, incident, absorbed = np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1).T
    return bj.Spectrum(x, incident=incident, absorbed=absorbed), model


def reference_free_energy(name, peaks):
    """The independent answer, and its standard error."""
    return ANSWERS[name]["free_energy"][str(peaks)]


def timed(function, *args, clock=time.process_time, **kwargs):
    started = clock()
    return function(*args, **kwargs), clock() - started


def timed_without_compilation(*args, **kwargs):
    bj.fit(*args, **kwargs)
    return timed(bj.fit, *args, **kwargs)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
