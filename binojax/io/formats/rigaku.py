"""Rigaku's text: settings that start with `*`, and the counts of each scan below them."""

import numpy as np

from binojax.errors import InputError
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


def ras_tables(text: Text) -> list[Table]:
    """Each row of a .ras holds the angle, the counts and the attenuator's factor."""
    if not text.first.startswith("*RAS_DATA_START"):
        return []
    tables: list[Table] = []
    stop = 0
    while (mark := text.find(r"\*RAS_INT_START", stop)) < len(text.lines):
        stop = text.find(r"\*", mark + 1)
        values = text.numbers(mark + 1, stop)
        if stop == len(text.lines) or not values.size or len(values) % 3:
            raise InputError(f"the scan below line {mark + 1} is cut short; export it again")
        x, counts, factor = values.reshape(-1, 3).T
        notes = ["the counts are multiplied by the attenuator's factors"] if np.ptp(factor) else []
        y, name = counts * factor if notes else counts, f"scan {len(tables) + 1}"
        tables.append(spectra_table(x, y, "angle (deg)", "counts", name=name, notes=notes))
    return tables
