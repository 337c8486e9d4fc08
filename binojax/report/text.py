"""Numbers rounded to what is known of them, and users' text made safe to show."""

import math
import re
import unicodedata
from collections.abc import Sequence

from binojax.deconvolution.summary.areas import Line
from binojax.deconvolution.summary.result import Interval, Result
from binojax.model.window import WINDOW_NAMES

# A spread this far below the value is rounding: the parameter was fixed.
_FIXED = 1e-12


def plain(text: object) -> str:
    """Without control characters, which a terminal would obey, or bytes that are not text."""
    return "".join(
        "?" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in str(text)
    )


def is_fixed(value: float, error: float) -> bool:
    return error <= _FIXED * abs(value)


def is_shown(parameter: str) -> bool:
    """The window is no finding, and none of a spline's dozens of coefficients means much alone."""
    return parameter not in WINDOW_NAMES and not re.fullmatch(r"spline\d*\.c\d+", parameter)


def rounded(value: float, error: float) -> str:
    """`value` to the place of the second significant digit of `error`."""
    if not (math.isfinite(value) and math.isfinite(error)) or is_fixed(value, error):
        return f"{value:.7g}"
    place = int(f"{error:.1e}".partition("e")[2]) - 1
    value = round(value, -place) + 0.0
    if -7 <= place <= 4:
        return f"{value:.{max(-place, 0)}f}"
    return f"{value:.{max(int(f'{value:e}'.partition('e')[2]) - place, 0)}e}" if value else "0"


def with_error(value: float, error: float) -> str:
    if not math.isfinite(value) or is_fixed(value, error):
        return rounded(value, error)
    return f"{rounded(value, error)} ± {rounded(error, error)}"


def limits(interval: Interval) -> str:
    if is_fixed(interval.mean, interval.sd):
        return "fixed"
    return f"{rounded(interval.low, interval.sd)} to {rounded(interval.high, interval.sd)}"


def chance(probability: float) -> str:
    if probability < 1e-9:
        return "< 1e-09"
    return f"{probability:.3f}" if probability >= 0.001 else f"{probability:.0e}"


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def component_label(label: int | str, dips: bool) -> str:
    """A named component's name, or "peak 2"."""
    return plain(label) if isinstance(label, str) else f"{'dip' if dips else 'peak'} {label}"


def line_labels(lines: Sequence[Line], result: Result) -> list[str]:
    """Such as "2", or "2 (line 1)" in a multiplet."""
    tables = result.lines
    return [
        f"{label} (line {number})" if "splitting" in tables[label] else str(label)
        for label, number in lines
    ]
