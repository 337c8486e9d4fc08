"""Rigaku's ASC text: `*KEY = value` settings, and the counts of each scan after `*COUNT`."""

import numpy as np

from binojax.io.table import Table, rounded_axis, spectra_table
from binojax.io.text import Text, leading_number, require_count

_COUNT = r"\*COUNT\s*="


def rigaku_tables(text: Text) -> list[Table]:
    if not (text.has(r"\*START\s*=") and text.has(_COUNT)):
        return []
    tables: list[Table] = []
    stop = 0
    while (mark := text.find(_COUNT, stop)) < len(text.lines):
        pairs = (line.partition("=") for line in text.lines[stop : mark + 1])
        settings = {key.strip().upper(): value for key, _, value in pairs}
        start, step, points = (
            leading_number(settings.get(key, ""), key) for key in ("*START", "*STEP", "*COUNT")
        )
        stop = text.find(r"\*", mark + 1)
        counts = text.numbers(mark + 1, stop, int(points))
        require_count(len(counts), points, f"line {mark + 1}")
        x = rounded_axis(start + step * np.arange(len(counts)))
        tables.append(
            spectra_table(x, counts, "angle (deg)", "counts", name=f"scan {len(tables) + 1}")
        )
    return tables
