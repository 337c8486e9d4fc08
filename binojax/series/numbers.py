"""The coordinates in names such as "50K", "X=12, Y=2" or "lactose_mM_0.5.csv"."""

import re
from collections.abc import Sequence

import numpy as np

_DIGITS = r"\d{1,30}(?:[.,]\d{1,30})?(?:[eE][-+]?\d{1,2})?"
# A hyphen after a word joins it to the number, unless the names agree only if it is a sign.
_NUMBERS = [re.compile(rf"((?:{sign})?{_DIGITS})") for sign in (r"(?<![^\W_])[-−+]", "[-−+]")]
_LAST_WORD = re.compile(r"([^\W\d_]+(?: ?\([^()]{1,20}\))?)[\W_]{0,3}$")
_FIRST_WORD = re.compile(r"([ _]?)([°%]?[^\W\d_]*)")
_LONGEST_NAME = 1000
_UNITS = {
    "temperature": "K mK C °C degC",
    "time": "fs ps ns us µs μs ms s sec min h",
    "concentration": "M mM uM µM μM nM ppm",
    "pressure": "Pa kPa MPa GPa bar mbar kbar Torr",
    "field": "T mT Oe kOe",
    "voltage": "V mV kV",
    "power": "W mW uW µW μW",
    "angle": "deg °",
    "length": "nm um µm μm mm",
}
_QUANTITY_OF = {unit: quantity for quantity, units in _UNITS.items() for unit in units.split()}


def numbers_in(names: Sequence[str]) -> dict[str, np.ndarray]:
    """The numbers that vary from name to name. Empty unless all names hold them alike."""
    for pattern in _NUMBERS:
        pieces = [pattern.split(name[-_LONGEST_NAME:]) for name in names]
        if len(set(map(len, pieces))) == 1 and (found := _varying(list(zip(*pieces, strict=True)))):
            return found
    return {}


def _varying(columns: list[tuple[str, ...]]) -> dict[str, np.ndarray]:
    """`columns` are text and numbers by turns. A number counts if it has one meaning throughout."""
    found: dict[str, np.ndarray] = {}
    is_placed = re.search(r"(^|: )at $", columns[0][0])  # as reading names the rows of a Horiba map
    triples = zip(columns[::2], columns[1::2], columns[2::2], strict=False)
    for number, (before, texts, after) in enumerate(triples, 1):
        values = np.array([float(one.replace(",", ".").replace("−", "-")) for one in texts])
        if not np.ptp(values):
            continue
        contexts = set(zip(before, after, strict=True))
        labels = {_label(*context) for context in contexts}
        has_stray_sign = len({text.endswith("-") for text in before}) > 1
        if len(labels) > 1 or has_stray_sign:
            return {}
        label = f"position {number}" if is_placed else labels.pop()
        found[f"{label} {len(found) + 1}" if label in found else label] = values
    return found


def _label(before: str, after: str) -> str:
    word = found[1] if (found := _LAST_WORD.search(before[-60:])) else ""
    gap, unit = _FIRST_WORD.match(after).groups()  # type: ignore[union-attr]
    if word and before.rstrip().endswith("=") and (gap or unit not in _QUANTITY_OF):
        return word
    # A lone letter before a number is a symbol, as in "T50", and no unit.
    for one in (unit, word * (len(word) > 1)):
        if one in _QUANTITY_OF:
            return f"{_QUANTITY_OF[one]} ({one})"
    word = word or "number"
    # What is joined to a number may be a unit that is not listed, and must then be the same in all.
    return f"{word} ({unit})" if unit and not gap else word
