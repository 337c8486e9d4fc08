import subprocess
import sys
import time
from pathlib import Path

import pytest
import tomli_w

import binojax as bj

MODEL = Path(__file__).parents[1] / "data" / "binomial" / "observable.toml"


def small_study():
    """Every real fit in this folder has this model and size, so that all share their programs."""
    return {
        "repeats": 4,
        "models": {"paper": str(MODEL)},
        "simulate": {"x": [0.5, 1], "points": 301},
        "truth": {"center": [0.7], "height": 0.3, "sigma": 0.025, "constant": {"level": 0.1}},
        "grid": {"incident": [10, 30]},
        "fit": {"peaks": "0:1", "tolerance": 1.0},
    }


@pytest.fixture
def tables():
    return small_study()


@pytest.fixture(scope="session")
def study_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.toml"
    path.write_text(tomli_w.dumps(small_study()))
    return path


@pytest.fixture(scope="session")
def reference(study_file):
    """The folder of the small study, run here without interruption."""
    bj.run_study(study_file, study_file.parent / "reference")
    return study_file.parent / "reference"


@pytest.fixture
def start():
    """Start Python with these arguments. Whatever still runs when the test ends is killed."""
    started = []

    def run(*words, **options):
        command = [sys.executable, *map(str, words)]
        started.append(subprocess.Popen(command, text=True, **options))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        with process:
            pass


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
