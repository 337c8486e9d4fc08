"""Which files a batch has begun and finished, so that the same command resumes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from binojax.errors import InputError
from binojax.study.store import Store, difference


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


class Ledger:
    """One entry for each report folder. A file is known by its path and its content.

    `recipe` is all else that decides a result. With `overwrite`, the entries of another recipe
    are dropped rather than defended.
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
        if changed or not stored:
            self._store.begin(definition)
        self._entries = {entry["place"]: (number, entry) for number, entry in self._store.records()}

    def entry(self, file: Path, place: Path) -> dict[str, Any] | None:
        """If this very file was begun in `place`. It holds a `record` if it was finished."""
        _, entry = self._entries.get(place.name, (0, None))
        is_same = entry and entry["file"] == str(file) and entry["digest"] == _digest(file)
        return entry if is_same and place.is_dir() else None

    def begin(self, file: Path, place: Path) -> None:
        self._put({"place": place.name, "file": str(file), "digest": _digest(file)})

    def finish(self, place: Path, record: dict[str, Any]) -> None:
        self._put(self._entries[place.name][1] | {"record": record})

    def _put(self, entry: dict[str, Any]) -> None:
        number, _ = self._entries.get(entry["place"], (len(self._entries), None))
        self._store.add(number, entry)
        self._entries[entry["place"]] = number, entry

    def records(self) -> list[dict[str, Any]]:
        return [entry["record"] for _, entry in self._entries.values() if "record" in entry]
