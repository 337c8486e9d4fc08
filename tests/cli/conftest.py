import sys
from typing import NamedTuple

import pytest

from binojax.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def binojax(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["binojax", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code, *capsys.readouterr())

    return run
