"""Files, and sets of files, that appear whole or not at all, and never replace others unasked."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from binojax.errors import InputError, WriteError


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    """Name what the user asked for, and not a scratch file."""
    try:
        yield
    except OSError as error:
        cause = error.__cause__ if isinstance(error, WriteError) and error.__cause__ else error
        reason = getattr(cause, "strerror", None) or cause
        raise WriteError(
            f"cannot write {target}: {reason}; check the disk's free space and permissions"
        ) from cause


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has written it."""
    path = Path(path)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    with _writing(path):
        try:
            yield scratch
            _flush(scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def _stage(folder: Path, first_name: str, state: str) -> Path:
    """A hidden folder with a set's new files. Its name says how far they have come."""
    return folder / f".{first_name}.{state}"


def _move_in(folder: Path, first_name: str) -> None:
    """Finish replacing a set, from wherever that stopped. All the old files go before any new one
    comes, so that even a killed process leaves no mixture."""
    written, cleared = (_stage(folder, first_name, state) for state in ("written", "cleared"))
    if written.is_dir():
        for file in written.iterdir():
            (folder / file.name).unlink(missing_ok=True)
        written.rename(cleared)
    if cleared.is_dir():
        for file in list(cleared.iterdir()):
            file.replace(folder / file.name)
        cleared.rmdir()


@contextmanager
def atomic_set(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder in which to write `names`. They enter `folder` all or not at all."""
    prepare_folder(folder, names, overwrite)
    scratch = _stage(folder, names[0], f"partial-{uuid.uuid4().hex}")
    with _writing(folder):
        for abandoned in folder.glob(f".{glob.escape(names[0])}.partial-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        try:
            scratch.mkdir()
            yield scratch
            for name in names:
                _flush(scratch / name)
            scratch.rename(_stage(folder, names[0], "written"))
            _move_in(folder, names[0])
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            _move_in(folder, names[0])  # again, in case Ctrl-C cut it short


def prepare_folder(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Create `folder`, and refuse before any work is done if `names` could not be written in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"the folder {folder} is not writable; choose another --out")
    for name in names:
        with _writing(folder):
            _move_in(folder, name)
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder; choose another --out")
        if (folder / name).exists() and not overwrite:
            raise InputError(
                f"{folder / name} holds an earlier result; choose another --out, or add --overwrite"
            )
