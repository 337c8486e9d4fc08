"""Which files a batch has begun and finished, so that the same command resumes it."""

import contextlib
import hashlib
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Container
from pathlib import Path
from typing import Any

from binojax.errors import InputError
from binojax.study.store import Store, difference


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _take(places: list[str]) -> str | None:
    return places.pop(0) if places else None


class Ledger:
    """One entry for each report folder. A file is known by its path and its content.

    `recipe` is all else that decides a result. With `overwrite`, the entries of another recipe
    are not defended, and keep only their claim to a folder.
    """

    def __init__(self, folder: Path, recipe: dict[str, Any], overwrite: bool):
        self._store, definition = Store(folder), json.loads(json.dumps({"fit": recipe}))
        stored = self._store.definition()
        if stored and "fit" not in stored:
            raise InputError(f"{folder} holds a study; choose another --out")
        changed = stored and difference(stored["fit"], definition["fit"])
        if changed and not overwrite:
            raise InputError(
                f"{folder} holds fits that differ in {changed}; choose another --out,"
                " or add --overwrite"
            )
        records = list(self._store.records()) if stored else []
        if changed or not stored:
            records = [
                (number, {"place": entry["place"], "file": entry["file"], "digest": None})
                for number, entry in records
            ]
            self._store.begin(definition, records)
        self._entries = {entry["place"]: (number, entry) for number, entry in records}

    @property
    def places(self) -> list[str]:
        return list(self._entries)

    def places_of(self, files: list[Path]) -> list[str | None]:
        """The folder that each file already has. One that was moved, or is listed from another
        working directory, is known by its name and content."""
        by_path, strays = defaultdict(list), defaultdict(list)
        for place, (_, entry) in self._entries.items():
            by_path[os.path.realpath(entry["file"])].append(place)
        found = [_take(by_path[os.path.realpath(file)]) for file in files]
        for place in itertools.chain(*by_path.values()):
            entry = self._entries[place][1]
            if not os.path.exists(entry["file"]):
                strays[Path(entry["file"]).name, entry["digest"]].append(place)
        names = {name for name, _ in strays}
        for index, file in enumerate(files):
            if found[index] is None and file.name in names:
                with contextlib.suppress(OSError):  # reading the file will report it
                    found[index] = _take(strays[file.name, _digest(file)])
        return found

    def entry(self, file: Path, place: Path) -> dict[str, Any] | None:
        """If this very content was begun in the file's `place`. It holds a `record` if finished."""
        _, entry = self._entries.get(place.name, (0, None))
        is_same = entry and entry["digest"] == _digest(file)
        return entry if is_same and place.is_dir() else None

    def begin(self, file: Path, place: Path) -> None:
        self._put({"place": place.name, "file": str(file), "digest": _digest(file)})

    def finish(self, place: Path, record: dict[str, Any]) -> None:
        self._put(self._entries[place.name][1] | {"record": record})

    def _put(self, entry: dict[str, Any]) -> None:
        number, _ = self._entries.get(entry["place"], (len(self._entries), None))
        self._store.add(number, entry)
        self._entries[entry["place"]] = number, entry

    def records(self, but: Container[str]) -> list[dict[str, Any]]:
        """Those of the finished files, apart from some places."""
        entries = (entry for place, (_, entry) in self._entries.items() if place not in but)
        return [entry["record"] for entry in entries if "record" in entry]
