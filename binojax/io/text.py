"""The lines of a text file, and the streams of numbers that instruments write in them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import chardet
import numpy as np

from binojax.errors import InputError
from binojax.io.archives import unpacked_bytes
from binojax.io.delimited import text_grid
from binojax.io.grid import Grid, parse_number, require_cells
from binojax.io.table import excerpt
from binojax.model.spectrum import MAX_POINTS

MAX_BYTES = 256 * 2**20
# Room for a header, and for an empty line after every row.
MAX_LINES = 2 * MAX_POINTS + 10_000
MAX_LINE_LENGTH = 32 * 2**20

# Spectra hold too few letters to tell a hundred code pages apart.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932"]
_ROWS_OF_NUMBERS = re.compile(rb"[-+.,;\dEe\s]{20,}")
_HEAD_LINES, _HEAD_CHARACTERS = 500, 1000


@dataclass(frozen=True)
class Text:
    """A text file, with what the user said about its cells."""

    lines: list[str]
    suffix: str
    separator: str | None
    decimal: str | None

    @cached_property
    def first(self) -> str:
        """The start of the first line that is not empty."""
        return next((line.strip()[:_HEAD_CHARACTERS] for line in self.lines if line.strip()), "")

    def grid(self) -> Grid:
        return text_grid(self.lines, self.separator, self.decimal)

    def has(self, pattern: str) -> bool:
        """Whether a line near the top starts with `pattern`."""
        start = re.compile(rf"\s*(?:{pattern})", re.IGNORECASE)
        return any(start.match(line[:_HEAD_CHARACTERS]) for line in self.lines[:_HEAD_LINES])

    def find(self, pattern: str, start: int = 0) -> int:
        """The index of the next line that starts with `pattern`, or else the number of lines."""
        begins, end = re.compile(rf"\s*(?:{pattern})", re.IGNORECASE), len(self.lines)
        return next((index for index in range(start, end) if begins.match(self.lines[index])), end)

    def numbers(self, start: int, stop: int, expected: int | None = None) -> np.ndarray:
        """The numbers in the lines from `start` up to `stop`, however many a line holds."""
        return read_numbers(self.lines[start:stop], start, expected)


def read_lines(path: Path) -> list[str]:
    data = unpacked_bytes(path, MAX_BYTES)
    # Only words tell one encoding from another, and the numbers would drown them.
    words = _ROWS_OF_NUMBERS.sub(b"\n", data[: 2**20])
    encoding = chardet.detect(words, include_encodings=_ENCODINGS)["encoding"]
    text = data.decode(encoding or "utf-8", "replace")
    # DOS programs end a file with Ctrl-Z, and some instruments pad it with zeros.
    text = text.rstrip("\x1a\0").replace("\ufeff", "")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line} holds a zero byte, as in a binary file; export it as text")
    if max(text.count("\n"), text.count("\r") // 2) > MAX_LINES:
        raise InputError(f"the file has more rows than the limit of {MAX_POINTS:,}; cut or bin it")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    if len(text) > MAX_LINE_LENGTH and max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"a line is over the limit of {MAX_LINE_LENGTH >> 20} MiB; cut or bin it")
    return lines


def read_numbers(lines: list[str], start: int, expected: int | None = None) -> np.ndarray:
    """Every number in `lines`, the first of which has the index `start` in its file.

    A comma between digits marks decimals, unless the points or the `expected` count deny it.
    """
    text = "\n".join(lines).replace(";", " ").replace('"', " ")
    require_cells(sum(len(line.replace(",", " ").split()) for line in lines))
    parted = text.replace(",", " ")
    if "," in text and "." not in text and not re.search(r"\d,\d+,\d", text):
        is_parted = len(parted.split()) == expected
        parted = parted if is_parted else re.sub(r"(?<=\d),(?=\d)", ".", text).replace(",", " ")
    try:
        return np.array(parted.split(), float)
    except ValueError:
        pass
    numbers = []
    for index, line in enumerate(parted.split("\n"), start + 1):
        for word in line.split():
            if (number := parse_number(word, ".")) is None:
                raise InputError(
                    f"line {index}: {excerpt(word)} is not a number; correct it, or export the"
                    " file again"
                )
            numbers.append(number)
    return np.array(numbers)


def leading_number(text: str, what: str) -> float:
    """The number that starts a header's value, such as "10. eV"."""
    found = re.match(r"[\s,;\"]*([-+]?(\d+([.,]\d+|\.)?|\.\d+)( ?[eE][-+]?\d+)?)", text)
    value = float(found[1].replace(",", ".").replace(" ", "")) if found else np.nan
    if not np.isfinite(value):
        raise InputError(f"the header has no number for {what}; export the file again")
    return value


def require_count(found: int, declared: float, declarer: str) -> None:
    if found != declared or not found:
        raise InputError(
            f"{declarer} declares {declared:.10g} points, but there are {found};"
            " the file is cut short or damaged, so export it again"
        )
