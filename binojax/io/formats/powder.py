"""Powder patterns with no column of angles: a line of start, step and end, and then the values.

DBWS, RIET7, FullProf's free format, and ILL's D1A and PSI's DMC, whose errors follow the values.
"""

import re
from itertools import takewhile

import numpy as np

from binojax.errors import InputError
from binojax.io.delimited import COMMENT
from binojax.io.table import Table, rounded_axis
from binojax.io.text import Text, read_numbers, require_count

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:[eE][-+]?\d+)?"
_THREE = re.compile(rf"[\s#!]*({_NUMBER})[\s,;]+({_NUMBER})[\s,;]+({_NUMBER})(?![^\s,;])")
_WORDS = re.compile(r"[-+\d.,;eE\s]*+.")
_TITLE_LINES, _MOST_REMARKS = 12, 200
_D1A_END = [-1000, -10000]
_FEWEST_POINTS = 10


def powder_tables(text: Text) -> list[Table]:
    remarks = sum(1 for _ in takewhile(COMMENT.match, text.lines[:_MOST_REMARKS]))
    for head, line in enumerate(text.lines[: remarks + _TITLE_LINES]):
        axes = _axes(line[:200])
        if not axes or not (found := _values_below(text, head, axes[0])):
            continue
        values, width, is_sure = found
        values = values[:-2] if values[-2:].tolist() == _D1A_END else values
        for start, end, points in axes:
            if columns := _columns(values, points, width):
                table = Table(
                    np.column_stack([rounded_axis(np.linspace(start, end, points)), *columns]),
                    ["x", "intensity", "error"][: len(columns) + 1],
                    axes=[0],
                    signals=[1],
                    notes=[f"x is from the start, step and end in line {head + 1}"],
                    place=lambda row: f"point {row + 1}",
                )
                return [table]
        # A comment's numbers may be anything.
        if is_sure and not _WORDS.match(line.lstrip()[:1]):
            require_count(len(values), axes[0][2], f"the range of x in line {head + 1}")
    return []


def _axes(line: str) -> list[tuple[float, float, int]]:
    """The start, end and number of points, for each order of the numbers that gives whole steps."""
    if not (three := _THREE.match(line)):
        return []
    start, second, third = (float(number.replace(",", ".")) for number in three.groups())
    orders = [
        (end, (end - start) / step) for step, end in ((second, third), (third, second)) if step
    ]
    return [
        (start, end, round(steps) + 1)
        for end, steps in orders
        if _FEWEST_POINTS <= steps < 1e8 and abs(steps - round(steps)) < 0.05
    ]


def _values_below(
    text: Text, head: int, axis: tuple[float, float, int]
) -> tuple[np.ndarray, int, bool] | None:
    """The values, how many a line holds, and whether they can be nothing but this pattern's."""
    nearby = enumerate(text.lines[head + 1 : head + 4], head + 1)
    first = next((row for row, line in nearby if line.strip() and not _WORDS.match(line)), None)
    if first is None:
        return None
    lines = takewhile(lambda line: not _WORDS.match(line), text.lines[first : first + 40])
    try:
        rows = [read_numbers([line], first) for line in lines]
        rows = [row for row in rows if row.size]
        steps = np.diff([row[0] for row in rows])
        is_ordered = len(steps) > 3 and ((steps >= 0).all() or (steps <= 0).all())
        if _start_with_their_angles(rows, *axis):
            values, width = text.numbers(first, text.find(_WORDS.pattern, first)), len(rows[0])
            return np.delete(values, np.s_[::width]), width - 1, True
        # A plain table has an axis of its own, in even steps.
        if not rows or (len(rows[0]) > 1 and is_ordered and np.ptp(steps) <= abs(steps[0]) / 2):
            return None
        values, width = text.numbers(first, text.find(_WORDS.pattern, first)), len(rows[0])
    except InputError:
        return None
    is_block = len(rows) > 2 and all(len(row) == width for row in rows[:-1]) and not is_ordered
    return values, width, is_block and len(re.findall(_NUMBER, text.lines[head][:2000])) != width


def _start_with_their_angles(rows: list[np.ndarray], start: float, end: float, points: int) -> bool:
    """Whether each line is the angle of its first value, and then several values."""
    if len(rows) < 2 or len(rows[0]) < 3:
        return False
    step = (end - start) / (points - 1)
    angles = start + step * (len(rows[0]) - 1) * np.arange(len(rows))
    return bool(np.allclose([row[0] for row in rows], angles, rtol=0, atol=abs(step) / 2))


def _columns(values: np.ndarray, points: int, width: int) -> list[np.ndarray]:
    """The values, and any errors; nothing if their number does not fit."""
    # The last line of a block may be filled up with zeros.
    for size in (points, -(-points // width) * width):
        if len(values) in (size, 2 * size):
            blocks = values.reshape(-1, size)
            if not blocks[:, points:].any():
                return list(blocks[:, :points])
    return []
