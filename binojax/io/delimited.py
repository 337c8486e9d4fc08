"""Delimited text to a grid of cells: which separator, which decimal mark."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import MAX_CELLS, Grid, empty_cells, parse_number, parse_rows, require_cells

SEPARATORS = {"tab": "\t", ";": ";", ",": ",", "|": "|", "space": " "}
# TOPAS starts a comment with an apostrophe, which elsewhere quotes a name or a number.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%(?![TR]\b)|//|!|'(?![-+.\d]|\S.*'))")

_SAMPLED_LINES = 300
_SAMPLED_CHARACTERS = 1000
_CHUNK_LINES = 512
_WORD = re.compile(r'"([^"]*)"|(\S+)')


def split_cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def text_grid(
    lines: Sequence[str], separator: str | None = None, decimal: str | None = None
) -> Grid:
    """Split `lines` into cells. A separator or decimal mark not given is found from the numbers."""
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}")
    sample = _sample(lines)
    between = SEPARATORS.get(separator or "", separator) or _find_separator(sample, decimal)
    if len(between) != 1:
        raise InputError(f"the separator is one character, 'tab' or 'space', not {separator!r}")
    mark = decimal or find_decimal([split_cells(line, between) for line in sample], between)

    def cells(row: int) -> list[str]:
        return _data_cells(lines[row], between)

    chunks, count = [], 0
    for start in range(0, len(lines), _CHUNK_LINES):
        chunk = lines[start : start + _CHUNK_LINES]
        if sum(map(len, chunk)) > MAX_CELLS:
            require_cells(
                count + sum(len(line.split(between.strip(" ") or None)) for line in chunk)
            )
        chunks.append(_parse_chunk(chunk, between, mark))
        count += chunks[-1][0].size
        require_cells(count)
    values, is_text = empty_cells(len(lines), max(chunk[0].shape[1] for chunk in chunks))
    for index, (numbers, text, _) in enumerate(chunks):
        place = np.s_[index * _CHUNK_LINES : (index + 1) * _CHUNK_LINES, : numbers.shape[1]]
        values[place], is_text[place] = numbers, text
    widths = np.concatenate([chunk[2] for chunk in chunks])
    return Grid(values, is_text, widths, cells, lines.__getitem__, "line", between != " ")


def _data_cells(line: str, separator: str) -> list[str]:
    if COMMENT.match(line):
        return []
    cells = split_cells(line.partition(" # ")[0], separator)
    return cells if any(cells) else []


def _parse_chunk(
    lines: Sequence[str], separator: str, decimal: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Cary ends every row with a separator.
    trailing = separator != " " and all(line.endswith(separator) for line in lines)
    values = _plain_numbers(
        [line[:-1] for line in lines] if trailing else lines, separator, decimal
    )
    if values is not None:
        return values, np.zeros(values.shape, bool), np.full(len(lines), values.shape[1] + trailing)
    rows = [_data_cells(line, separator) for line in lines]
    return *parse_rows(rows, decimal), np.array([len(row) for row in rows])


def _plain_numbers(lines: Sequence[str], separator: str, decimal: str) -> np.ndarray | None:
    """NumPy's compiled parser, for the stretches that hold nothing but finite numbers."""
    if not lines[0].strip():
        return None
    if decimal == ",":
        if separator == "," or any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    try:
        values = np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if len(values) == len(lines) and np.isfinite(values).all() else None


def _sample(lines: Sequence[str]) -> list[str]:
    # An odd stride also meets the data where every other line is empty.
    spread = lines[:: len(lines) // _SAMPLED_LINES | 1]
    return [
        line[:_SAMPLED_CHARACTERS].partition(" # ")[0]
        for line in spread
        if line.strip() and not COMMENT.match(line)
    ]


def _find_separator(sample: list[str], decimal: str | None) -> str:
    """The separator that yields the most like rows of numbers. Sniffers trip on decimal commas."""

    def merit(separator: str) -> float:
        by_width: defaultdict[int, float] = defaultdict(float)
        for line in sample:
            cells = split_cells(line, separator)
            filled = [cell for cell in cells if cell]
            numbers = sum(_is_number(cell, decimal or ".,") for cell in filled)
            # Counting past two would reward splitting "1 000.5" at its space.
            by_width[len(cells)] += min(numbers, 2) / (1 + len(filled) - numbers)
        return max(by_width.values(), default=0)

    text = "".join(sample)
    marks = [mark for mark in SEPARATORS.values() if mark in text or mark in "\t "]
    best = max(marks, key=merit)
    return "\t" if best == "," and _is_one_column(sample, decimal) else best


def _is_number(cell: str, decimals: str) -> bool:
    return any(parse_number(cell, decimal) is not None for decimal in decimals)


def _is_one_column(sample: list[str], decimal: str | None) -> bool:
    """Whether rows such as `3,25` hold one number each, rather than a whole x and a whole y."""
    pairs = [match for line in sample if (match := re.fullmatch(r"\s*(-?\d+),(\d+)\s*", line))]
    if decimal == "." or not pairs or sum("," in line for line in sample) > len(pairs):
        return False
    if decimal == "," or any(re.match(r"0\d", pair[2]) for pair in pairs):
        return True
    if len({pair[1] for pair in pairs}) == len(pairs):
        return False
    raise InputError(
        f"{pairs[0][0].strip()!r} may be one number or two;"
        " give --decimal , for one column, or --separator , for two"
    )


def find_decimal(rows: list[list[str]], separator: str) -> str:
    """The decimal mark that reads the most cells. Refuses where `1,234` could mean either."""
    point = comma = 0
    either = None
    for cell in (cell for row in rows for cell in row if "," in cell or "." in cell):
        as_point, as_comma = _is_number(cell, "."), _is_number(cell, ",")
        point += as_point and not as_comma
        comma += as_comma and not as_point
        if as_point and as_comma and "," in cell:
            either = cell
    if point == comma == 0 and either:
        if separator == ";":
            return ","
        raise InputError(
            f"the comma in {either!r} may mark decimals or thousands;"
            " give --decimal , for the first or --decimal . for the second"
        )
    if point == comma == 0 and separator == ";":
        for column in zip_longest(*rows, fillvalue=""):
            grouped = [cell for cell in column if "." in cell and _is_number(cell, ",")]
            if grouped and any(len(cell) == 3 and cell.isdecimal() for cell in column):
                raise InputError(
                    f"the point in {grouped[0]!r} may mark decimals or thousands;"
                    " give --decimal . for the first or --decimal , for the second"
                )
    return "," if comma > point else "."
