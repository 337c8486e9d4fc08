"""Agilent's .asp: one number a line, of which the first six are the header."""

import numpy as np

from binojax.io.table import Table, rounded_axis, spectra_table
from binojax.io.text import Text, read_numbers, require_count

# The number of points, the first and last wavenumber, and three settings.
_HEADER = 6


def agilent_tables(text: Text) -> list[Table]:
    if not text.first.isdecimal():
        return []
    points = int(text.first)
    filled = [line.strip() for line in text.lines if line.strip()]
    if text.suffix != ".asp" and not _fits(filled, points):
        return []
    values = text.numbers(0, len(text.lines), points + _HEADER)
    require_count(max(len(values) - _HEADER, 0), points, "the first line")
    x = rounded_axis(np.linspace(values[1], values[2], points))
    return [spectra_table(x, values[_HEADER:], "wavenumber (cm-1)", "")]


def _fits(lines: list[str], points: int) -> bool:
    """Under another suffix, the first of a column of counts may fit the length by chance."""
    if len(lines) != points + _HEADER or not all(line[-1].isdigit() for line in lines):
        return False
    if any(len(line.split()) > 1 or not line.lstrip("+-")[:1].isdigit() for line in lines[:30]):
        return False
    values = read_numbers(lines[:30], 0)
    near = values[_HEADER:]
    return len(values) == len(lines[:30]) and bool(
        near.size and (abs(values[1:3] - np.median(near)) > 3 * np.ptp(near)).all()
    )
