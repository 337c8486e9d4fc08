"""What the fitting benchmarks share: the reference cases, and the clock."""

import json
import time
from pathlib import Path

import numpy as np

import binojax as bj
from binojax.backend.compilation import compiled
from binojax.backend.executor import Executor

REFERENCE = Path(__file__).parents[1] / "tests" / "data" / "binomial"
ANSWERS = {
    name.removesuffix(".csv"): answer
    for name, answer in json.loads((REFERENCE / "answers.json").read_text()).items()
}


def reference_case(name):
    """The spectrum and the model of a case such as "saturated_1000"."""
    model = bj.read_model(REFERENCE / f"{name.split('_')[0]}.toml")
    return bj.read(REFERENCE / f"{name}.csv"), model


def reference_free_energy(name, peaks):
    """The independent answer, and its standard error."""
    return ANSWERS[name]["free_energy"][str(peaks)]


def timed(function, *args, clock=time.process_time, **kwargs):
    started = clock()
    return function(*args, **kwargs), clock() - started


class CallClock(Executor):
    """Adds up the CPU seconds of a fit's programs without their compilation, on one thread."""

    def __init__(self):
        super().__init__(threads=1)
        self.seconds = 0.0

    def call(self, function, *arguments):
        compiled(function).jitted(*arguments).lower(*arguments).compile()
        result, seconds = timed(super().call, function, *arguments)
        self.seconds += seconds
        return result


def timed_without_compilation(*args, **kwargs):
    """For a fit that is too long to run twice."""
    clock = CallClock()
    return bj.fit(*args, **kwargs, executor=clock), clock.seconds


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
