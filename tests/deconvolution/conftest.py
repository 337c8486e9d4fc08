import json
from pathlib import Path

import pytest

import binojax as bj

FOLDER = Path(__file__).parents[1] / "data" / "binomial"


@pytest.fixture(scope="session")
def reference():
    """name -> the spectrum, its model and the independent answers."""
    answers = json.loads((FOLDER / "answers.json").read_text())
    return lambda name: (
        bj.read(FOLDER / f"{name}.csv"),
        bj.read_model(FOLDER / f"{name.split('_')[0]}.toml"),
        answers[f"{name}.csv"],
    )
