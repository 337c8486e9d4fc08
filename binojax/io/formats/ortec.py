"""The .Spe text of ORTEC and the IAEA: sections that each start with a line such as `$DATA:`.

SandiaSpecUtils reads it too, but passes over lost channels and the number of the first.
"""

import re

import numpy as np

from binojax.errors import InputError
from binojax.io.channels import channel_table, line_through
from binojax.io.table import Table
from binojax.io.text import Text, read_numbers, require_count

_UNIT = re.compile(r"[kM]?eV", re.IGNORECASE)


def ortec_tables(text: Text) -> list[Table]:
    if not text.has(r"\$DATA:"):
        return []
    start, lines = _section(text, "DATA")
    head = next((index for index, line in enumerate(lines) if line.strip()), 0)
    ends = read_numbers(lines[head : head + 1], start + head, 2)
    if len(ends) != 2 or not np.isfinite(ends).all():
        raise InputError(
            f"line {start + head + 1} should give the first and last channel; export the file again"
        )
    declared = ends[1] - ends[0] + 1
    counts = read_numbers(lines[head + 1 :], start + head + 1, int(declared))
    # Some programs write the number of channels where the last belongs: 1024 for 1023.
    declared -= len(counts) == ends[1] and len(counts).bit_count() == 1 and ends[0] == 0
    require_count(len(counts), declared, "$DATA")
    return [channel_table(counts, ends[0], *_calibration(text))]


def _section(text: Text, name: str) -> tuple[int, list[str]]:
    start = text.find(rf"\${name}:") + 1
    return start, text.lines[start : text.find(r"\$", start)]


def _calibration(text: Text) -> tuple[list[float], str]:
    """$MCA_CAL has the number of terms and then all of them; $ENER_FIT, the linear part."""
    for name, skipped in (("MCA_CAL", 1), ("ENER_FIT", 0)):
        start, lines = _section(text, name)
        unit = _UNIT.search(" ".join(lines))
        terms = read_numbers([_UNIT.sub("", line) for line in lines], start)[skipped:]
        if terms[1:].any():
            return terms.tolist(), unit[0] if unit else "keV"
    # Without a fit, the IAEA's files give a count and then pairs of channel and energy.
    for name in ("ENER_DATA_X", "ENER_DATA"):
        start, lines = _section(text, name)
        if line := line_through(read_numbers(lines, start)[1:], start + 1):
            return line, "keV"
    return [], ""
