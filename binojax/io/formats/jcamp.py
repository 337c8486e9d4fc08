"""JCAMP-DX: plain and compressed tables, linked blocks and NTUPLES pages.

The jcamp package is not used: it misreads repeat counts, decimal commas and some differences
without raising. Here every block is held to its own check values and NPOINTS.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import parse_number, require_cells
from binojax.io.table import Table, excerpt
from binojax.io.text import Text
from binojax.model.spectrum import require_size

_Lines = list[tuple[int, str]]
# x, y, and the line that each point came from.
_Points = tuple[np.ndarray, list[float], list[int]]

_LIMITS = ("FIRSTX", "LASTX", "FIRSTY", "XFACTOR", "YFACTOR")
_TABLE_LABELS = ("XYDATA", "XYPOINTS", "PEAKTABLE", "DATATABLE")
# A letter stands for a sign and a first digit: of a value, of a difference, or of a repeat count.
_LETTERS = {
    letter: (kind, f"{sign}{digit}")
    for kind, sign, first, letters in (
        ("value", "", 0, "@ABCDEFGHI"),
        ("value", "-", 1, "abcdefghi"),
        ("difference", "", 0, "%JKLMNOPQR"),
        ("difference", "-", 1, "jklmnopqr"),
        ("repeat", "", 1, "STUVWXYZs"),
    )
    for digit, letter in enumerate(letters, first)
}
# E is also a compressed 5, so an exponent must carry a sign.
_TOKEN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[Ee][+-]\d+)?|[@%A-Za-s]\d*\.?\d*|[^\s,;]")
_PLAIN_TOKEN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[Ee][+-]?\d+)?|[^\s,;]")


@dataclass
class _Block:
    labels: dict[str, str]
    form: str
    start: int
    lines: _Lines = field(default_factory=list)

    def number(self, label: str, default: float | None = None) -> float:
        text = self.labels.get(label, "")
        value = parse_number(text.replace(",", "."), ".") if text else default
        if value is None or not np.isfinite(value):
            raise InputError(
                f"line {self.start}: this table needs a number in ##{label}=; export it again"
            )
        return value


def jcamp_tables(text: Text) -> list[Table]:
    if not text.first.startswith(("##", "$$")):
        return []
    blocks: list[_Block] = []
    labels: dict[str, str] = {}
    block = None
    for number, line in enumerate(text.lines, 1):
        line = line.partition("$$")[0].strip()
        if line.startswith("##"):
            label, _, value = line[2:].partition("=")
            label, block = re.sub(r"[\s/_-]", "", label).upper(), None
            labels = {} if label == "TITLE" else labels
            labels[label] = value.strip()
            if label in _TABLE_LABELS:
                block = _Block(labels.copy(), value.upper().replace(" ", ""), number)
                blocks.append(block)
        elif block and line:
            block.lines.append((number, line))
    # A list of peaks is someone's reading of the spectrum beside it.
    spectra = [block for block in blocks if "PEAKTABLE" not in block.labels] or blocks
    require_cells(int(sum(block.number("NPOINTS", 0) for block in spectra)))
    return [_table(block) for block in spectra]


def _table(block: _Block) -> Table:
    name = block.labels.get("TITLE", "")
    if "DATATABLE" in block.labels:
        name = f"{name} {block.labels.get('PAGE', '')}".strip()
        _relabel_page(block)
    x, y, places = _points(block)
    return Table(
        np.column_stack([x, np.array(y) * block.number("YFACTOR", 1)]),
        [block.labels.get("XUNITS", "").lower(), block.labels.get("YUNITS", "").lower()],
        name=name,
        axes=[0],
        signals=[1],
        place=lambda row: f"line {places[row]}",
    )


def _points(block: _Block) -> _Points:
    """A comma parts two numbers or marks decimals. Only one reading gives NPOINTS points."""
    decode = _even_points if "++" in block.form else _listed_points
    # Without NPOINTS, only the header can show that the commas are decimal.
    in_header = any(re.fullmatch(r"-?\d+,\d+", block.labels.get(key, "")) for key in _LIMITS)
    with_points = [(n, re.sub(r"(?<=\d),(?=\d)", ".", line)) for n, line in block.lines]
    readings = [with_points, block.lines] if in_header else [block.lines, with_points]
    refusals = []
    for lines in readings[: 1 + (with_points != block.lines)]:
        try:
            x, y, places = decode(block, lines)
            expected = block.number("NPOINTS", len(y))
            if y and len(y) == expected:
                return x, y, places
            raise InputError(
                f"line {block.start}: the table holds {len(y)} points but NPOINTS is"
                f" {expected:.10g}; the file is cut short or damaged, so export it again"
            )
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _relabel_page(block: _Block) -> None:
    """Give an NTUPLES page, whose labels list a value for each variable, the usual labels."""

    def listed(label: str) -> list[str]:
        return [item.strip() for item in block.labels.get(label, "").split(",")]

    symbols = [symbol.upper() for symbol in listed("SYMBOL")]
    used = re.findall(r"[A-Z]", block.form)[:2]
    if len(used) < 2 or not set(used) <= set(symbols):
        raise InputError(f"line {block.start}: ##SYMBOL= lacks this table's variables")
    for axis, symbol in zip("XY", used, strict=True):
        index = symbols.index(symbol)
        for label, usual in (
            ("UNITS", f"{axis}UNITS"),
            ("FACTOR", f"{axis}FACTOR"),
            ("FIRST", f"FIRST{axis}"),
            ("LAST", f"LAST{axis}"),
            ("VARDIM", "NPOINTS"),
        ):
            block.labels.setdefault(usual, "".join(listed(label)[index : index + 1]))


def _even_points(block: _Block, lines: _Lines) -> _Points:
    """Decode (X++(Y..Y)): each line is an x and then ordinates, at even steps."""
    points = max(int(block.number("NPOINTS")), 0)
    require_size(points, "")
    is_compressed = any(re.search(r"[@%A-DF-Za-df-s]", line) for _, line in block.lines)
    # Values that all begin with 5 leave only E to show the compression.
    is_compressed |= all(re.fullmatch(r"[\d.]+\s*([Ee]\d+)+", line) for _, line in block.lines)
    tokens = _TOKEN if is_compressed else _PLAIN_TOKEN
    y: list[float] = []
    places: list[int] = []
    starts: list[tuple[int, str, int]] = []
    ends_in_difference = False
    for number, line in lines:
        written = tokens.findall(line)
        values, is_difference = _ordinates(written[1:], number, points + 1 - len(y))
        if values:
            starts.append((number, written[0], len(y) - ends_in_difference))
        if ends_in_difference and values:
            check = values.pop(0)
            # Some programs close the table with a check value of zero.
            is_closing = check == 0 and not values and len(y) == points
            if not is_closing and abs(check - y[-1]) > 1e-9 * max(abs(check), 1):
                raise InputError(
                    f"line {number}: the check value {check:.10g} differs from {y[-1]:.10g} on"
                    " the line before; the file is damaged, so export it again"
                )
        ends_in_difference = is_difference
        y += values
        places += [number] * len(values)
    x = np.linspace(block.number("FIRSTX"), block.number("LASTX"), points)
    if len(y) == points > 1:
        _check_abscissas(block, x, starts, is_compressed)
    return x, y, places


def _check_abscissas(
    block: _Block, x: np.ndarray, starts: list[tuple[int, str, int]], is_compressed: bool
) -> None:
    """Each line, given as its number, its x and its first point, must start where it says."""
    factor = block.number("XFACTOR", 1)
    # Programs round the factor, and some write the x of the point after the check value.
    factor_error = 0 if factor == 1 else _last_digit(block.labels.get("XFACTOR", "1"))
    step, drift, rounding = abs(x[1] - x[0]), None, 0.0
    for line, token, point in starts:
        written = parse_number(token, ".")
        if written is None:
            raise InputError(f"line {line}: {excerpt(token)} is not an x; export the file again")
        before, drift = drift, written * factor - x[point]
        miss = abs(drift) - 1.5 * step
        # x may drift, or be one off after the first line. A later jump is a misplaced point.
        if before is not None and line != starts[1][0] and not is_compressed:
            miss = max(miss, abs(drift - before) - step / 2 - rounding)
        rounding = max(_last_digit(token) * abs(factor), 1e-6 * abs(x[point]))
        if miss > 0 and miss > _last_digit(token) * abs(factor) + min(
            factor_error * abs(written), 1e-3 * abs(x[point])
        ):
            raise InputError(
                f"line {line} starts at x = {written * factor:.10g}, but FIRSTX, LASTX and NPOINTS"
                f" put it at {x[point]:.10g}; the steps are uneven or the file is damaged,"
                " so export it again, as x,y pairs"
            )


def _last_digit(number: str) -> float:
    """What a unit in the last written digit is worth."""
    digits, _, exponent = number.replace(",", ".").lower().replace("d", "e").partition("e")
    return float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}")


def _ordinates(tokens: list[str], line: int, room: int) -> tuple[list[float], bool]:
    """One line's values, and whether the last was a difference, which the next line repeats."""
    values: list[float] = []
    step = None
    for token in tokens:
        kind, head = _LETTERS.get(token[0], ("value", token[0]))
        try:
            number = np.inf if token == "?" else float(head + token[1:])
        except ValueError:
            number = None
        if number is None or (kind != "value" and not values):
            raise InputError(f"line {line}: cannot decode {excerpt(token)}; export the file again")
        if kind == "repeat":
            last, most = values[-1], room + 2 - len(values)
            # More repeats than NPOINTS has room for are refused later, without being made.
            values += [last + (step or 0) * i for i in range(1, int(min(number, most)))]
        elif kind == "difference":
            step = number
            values.append(values[-1] + step)
        else:
            step = None
            values.append(number)
    return values, step is not None


def _listed_points(block: _Block, lines: _Lines) -> _Points:
    """Decode (XY..XY) and (XYW..XYW): groups of numbers that start with x and y."""
    size = max(2, len(re.split(r"\.\.|\)", block.form.lstrip("("))[0]))
    x, y, places = [], [], []
    for number, line in lines:
        line = re.sub(r"[()]", " ", line)
        values, _ = _ordinates(_PLAIN_TOKEN.findall(line), number, 0)
        if len(values) % size:
            raise InputError(
                f"line {number}: {len(values)} numbers do not make groups of {size};"
                " export the file again, with decimal points"
            )
        x += values[::size]
        y += values[1::size]
        places += [number] * (len(values) // size)
    return np.array(x) * block.number("XFACTOR", 1), y, places
