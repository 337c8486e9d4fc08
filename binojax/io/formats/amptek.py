"""Amptek's .mca text: sections such as `<<DATA>>`, and a calibration by pairs of points.

SandiaSpecUtils reads it too, but takes the amplifier's gain for the calibration.
"""

import numpy as np

from binojax.errors import InputError
from binojax.io.channels import channel_table
from binojax.io.table import Table
from binojax.io.text import Text


def amptek_tables(text: Text) -> list[Table]:
    if not text.has("<<PMCA SPECTRUM>>|<<DATA>>"):
        return []
    start = text.find("<<DATA>>") + 1
    stop = text.find("<<", start)
    if stop == len(text.lines):
        raise InputError("the counts have no <<END>>; the file is cut short, so export it again")
    return [channel_table(text.numbers(start, stop), 0, *_calibration(text))]


def _calibration(text: Text) -> tuple[list[float], str]:
    """The straight line through the pairs of channel and energy, as Amptek's programs fit it."""
    start = text.find("<<CALIBRATION>>") + 1
    stop, label, unit = text.find("<<", start), text.find("LABEL", start), ""
    if label < stop:
        start, unit = label + 1, text.lines[label].partition("-")[2].strip(" \t,;")
    pairs = text.numbers(start, stop)
    if not pairs.size:
        return [], ""
    if len(pairs) % 2 or not np.isfinite(pairs).all():
        raise InputError(
            f"line {start + 1}: the calibration is not pairs of channel and energy;"
            " correct it, or delete that section to read channels"
        )
    channels, energies = pairs[::2], pairs[1::2]
    if not np.ptp(channels):
        return [], ""
    # The label stays at its default unless the user types the unit.
    return np.polyfit(channels, energies, 1)[::-1].tolist(), "" if unit == "Channel" else unit
