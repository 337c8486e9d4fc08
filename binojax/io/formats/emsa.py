"""EMSA/MAS (ISO 22029): keywords, and then y alone or x,y pairs, several to a line.

RosettaSciIO reads it too, but is GPL, and does not hold the values to NPOINTS.
"""

import re

import numpy as np

from binojax.errors import InputError
from binojax.io.names import has_unit, with_unit
from binojax.io.table import Table, rounded_axis, spectra_table
from binojax.io.text import Text, leading_number, require_count

# A unit may follow the keyword, as in "#BEAMKV   -kV: 120".
_KEYWORD = re.compile(r"\s*#(\w+)[^:]*:(.*)")


def emsa_tables(text: Text) -> list[Table]:
    if not text.has(r"#FORMAT\s*:.*EMSA|#XPERCHAN\b.*:"):
        return []
    start = text.find(r"#SPECTRUM\b") + 1
    stop = text.find("#", start)
    matches = filter(None, map(_KEYWORD.match, text.lines[:start]))
    header = {match[1].upper(): match[2].strip(" \t,;") for match in matches}

    def number(keyword: str) -> float:
        return leading_number(header.get(keyword, ""), f"#{keyword}")

    is_paired = header.get("DATATYPE", "").upper() == "XY"
    if "NPOINTS" in header:
        points = number("NPOINTS")
    else:
        points = len(text.numbers(start, stop)) // (1 + is_paired)
    if is_paired:
        values = text.numbers(start, stop, int(2 * points))
        if len(values) % 2:
            raise InputError("an x or a y of the pairs is missing; export the file again")
        x, y = values[::2], values[1::2]
        # The standard's own example has one pair more than it declares.
        require_count(len(y), points + (len(y) == points + 1), "#NPOINTS")
    else:
        y = text.numbers(start, stop, int(points))
        require_count(len(y), points, "#NPOINTS")
        x = rounded_axis(number("OFFSET") + (number("XPERCHAN") or np.nan) * np.arange(len(y)))
        if np.isnan(x).any():
            raise InputError("#XPERCHAN is 0, so there is no axis; export the file again")
    return [spectra_table(x, y, _label(header, "X"), _label(header, "Y"))]


def _label(header: dict[str, str], axis: str) -> str:
    name, unit = header.get(f"{axis}LABEL", ""), header.get(f"{axis}UNITS", "")
    if has_unit(unit) or name.lower() == unit.lower():
        return unit
    return name if has_unit(name) else with_unit(name, unit)
