"""A set of files is all old or all new, wherever its writing stops."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

import binojax as bj
from binojax.io.atomic import atomic_set, prepare_folder

NAMES = ("a", "b", "c")


def write(folder, text):
    with atomic_set(folder, NAMES, overwrite=True) as scratch:
        for name in NAMES:
            (scratch / name).write_text(text)


def texts(folder):
    return [(folder / name).read_text() for name in NAMES if (folder / name).exists()]


def test_no_interruption_mixes_two_sets(tmp_path, monkeypatch):
    """Before each step on the disk, a copy stands for kill -9, and then comes Ctrl-C."""
    outcomes = set()
    for stop in itertools.count():
        folder, killed = tmp_path / f"{stop}", tmp_path / f"{stop}-killed"
        write(folder, "old")
        (folder / "notes").touch()
        steps = itertools.count()

        def stopping(step, steps=steps, stop=stop, folder=folder, killed=killed):
            def run(*arguments, **options):
                if next(steps) == stop:
                    shutil.copytree(folder, killed)
                    raise KeyboardInterrupt
                return step(*arguments, **options)

            return run

        with monkeypatch.context() as patch:
            for name in ("fsync", "rename", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                write(folder, "new")
                break
            except KeyboardInterrupt:
                assert {one.name for one in folder.iterdir()} == {*NAMES, "notes"}
        assert len(set(texts(killed))) <= 1
        prepare_folder(killed, NAMES, overwrite=True)
        assert texts(killed) == texts(folder)
        outcomes.add(tuple(texts(folder)))
        write(killed, "later")
        assert {one.name for one in killed.iterdir()} == {*NAMES, "notes"}
    assert outcomes == {("old",) * 3, ("new",) * 3}


def test_an_interrupted_report_leaves_the_old_one(tmp_path, monkeypatch):
    def interrupt(result):
        raise KeyboardInterrupt

    (tmp_path / "fit.nc").write_text("old")
    monkeypatch.setattr("binojax.report.folder.plot", interrupt)
    result = bj.load(Path(__file__).parents[1] / "data" / "results" / "peaks_v1.nc")
    with pytest.raises(KeyboardInterrupt):
        result.report(tmp_path, overwrite=True)
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("fit.nc", "old")]
