"""The size and contents of files that may be packed, found without unpacking past a limit."""

import gzip
import zipfile
import zlib
from pathlib import Path

from binojax.errors import InputError


def unpacked_size(path: Path) -> int:
    """The size of all that a zip file holds; for any other file, its own."""
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def unpacked_bytes(path: Path, limit: int) -> bytes:
    """The bytes of a file, or those that it holds if it is gzipped."""
    with path.open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        try:
            data = gzip.GzipFile(fileobj=file).read(limit + 1) if is_packed else b""
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError("the gzip file is cut short or damaged; copy it again") from error
        if max(len(data), path.stat().st_size) > limit:
            raise InputError(f"the text is over the limit of {limit >> 20} MiB; cut or bin it")
        return data if is_packed else file.read()
