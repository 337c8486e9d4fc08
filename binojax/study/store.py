"""A folder of finished jobs. SQLite's transactions keep it whole through a crash or a full disk."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from binojax.errors import InputError, WriteError

FORMAT_VERSION = 1
DATABASE, _LOCK = "jobs.sqlite", ".lock"
_PAGE = 256


@contextmanager
def _connected(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{path.resolve().as_uri()}?mode={mode}"
        with closing(sqlite3.connect(address, uri=True, timeout=60)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise WriteError(
            f"{path}: {error}; check the disk's free space and permissions, then run the same"
            " command again: finished jobs are kept"
        ) from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}); choose another --out") from error


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system drops this lock when its process ends, so a crash leaves none behind."""
    with _connected(folder / _LOCK, "rwc") as lock:
        try:
            lock.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF;")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"another run is writing to {folder}; wait for it, or choose another --out"
            ) from None
        yield


class Store:
    """Records by job number, under the definition of the work that they belong to."""

    def __init__(self, folder: Path):
        self.folder, self._path = folder, folder / DATABASE

    def definition(self) -> dict[str, Any] | None:
        """None if no work has begun here."""
        if not self._path.is_file():
            return None
        # Writable if possible, so that SQLite can roll back what a killed run left half done.
        with _connected(self._path, "rw") as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.folder} has format {version}, and this binojax reads up to"
                    f" {FORMAT_VERSION}; upgrade it"
                )
            if not version:
                return None
            return json.loads(database.execute("SELECT definition FROM work").fetchone()[0])

    def begin(
        self, definition: dict[str, Any], records: Iterable[tuple[int, dict[str, Any]]] = ()
    ) -> None:
        """Start afresh, with no records but these."""
        with _connected(self._path, "rwc") as database, database:
            database.executescript(
                f"""BEGIN;
                DROP TABLE IF EXISTS work; DROP TABLE IF EXISTS jobs;
                CREATE TABLE work (definition TEXT NOT NULL);
                CREATE TABLE jobs (number INTEGER PRIMARY KEY, record TEXT NOT NULL);
                PRAGMA user_version = {FORMAT_VERSION};"""
            )
            database.execute("INSERT INTO work VALUES (?)", [json.dumps(definition)])
            rows = ((number, json.dumps(record)) for number, record in records)
            database.executemany("INSERT INTO jobs VALUES (?, ?)", rows)

    def add(self, number: int, record: dict[str, Any]) -> None:
        with _connected(self._path, "rw") as database, database:
            database.execute("REPLACE INTO jobs VALUES (?, ?)", [number, json.dumps(record)])

    def finished(self, total: int) -> bytearray:
        """A flag for each job."""
        flags = bytearray(total)
        with _connected(self._path, "rw") as database:
            for (number,) in database.execute("SELECT number FROM jobs"):
                flags[number] = True
        return flags

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """By rising number, and a page at a time, so that a reader never holds up the writer."""
        query = f"SELECT number, record FROM jobs WHERE number > ? ORDER BY number LIMIT {_PAGE}"
        last = -1
        while True:
            with _connected(self._path, "rw") as database:
                page = [(key, json.loads(text)) for key, text in database.execute(query, [last])]
            if not page:
                return
            yield from page
            last = page[-1][0]


def difference(stored: Any, wanted: Any, place: str = "") -> str | None:
    """The dotted name of the first thing in which two definitions differ."""
    if not (isinstance(stored, dict) and isinstance(wanted, dict)):
        return None if stored == wanted else place
    names = (
        difference(stored.get(key), wanted.get(key), f"{place}.{key}".lstrip("."))
        for key in stored | wanted
    )
    return next(filter(None, names), None)
