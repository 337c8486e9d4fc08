"""A folder of cached bytes that stays within a size, and never returns a damaged entry."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

# Every key ends in a digest. Nothing else that the folder may hold is ours to delete.
_KEY = re.compile(r".*-[0-9a-f]{64}")
_TRIMS_PER_FILLING = 32


def _seal(key: str, value: bytes) -> bytes:
    return hashlib.sha256(key.encode() + value).digest()


class Entries:
    """Each file holds a checksum and a value. A torn or altered one counts as missing, and so is
    written again. That also makes locks needless. Failures to write only cost time."""

    def __init__(self, folder: Path, most_bytes: int):
        self.folder, self._most_bytes = folder, most_bytes
        self._room = 0  # the bytes that may be written before the folder is measured again

    def get(self, key: str) -> bytes | None:
        try:
            content = (self.folder / key).read_bytes()
        except OSError:
            return None
        value = content[hashlib.sha256().digest_size :]
        if not content.startswith(_seal(key, value)):
            return None
        with contextlib.suppress(OSError):
            os.utime(self.folder / key)
        return value

    def put(self, key: str, value: bytes) -> None:
        content = _seal(key, value) + value
        if len(content) > self._most_bytes:
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if len(content) > self._room:
                self._room = max(len(content), self._most_bytes // _TRIMS_PER_FILLING)
                self._trim(self._most_bytes - self._room)
            self._room -= len(content)
            (self.folder / key).write_bytes(content)
        except OSError:
            with contextlib.suppress(OSError):
                (self.folder / key).unlink()

    def _trim(self, most_bytes: int) -> None:
        """Keep those that were used last."""
        files = []
        for file in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # another process may be trimming too
                if _KEY.fullmatch(file.name):
                    status = file.stat()
                    files.append((status.st_mtime_ns, status.st_size, file))
        for _, size, file in sorted(files, reverse=True):
            most_bytes -= size
            if most_bytes < 0:
                file.unlink(missing_ok=True)
