"""Amptek's .mca text: sections such as `<<DATA>>`, and a calibration by pairs of points.

SandiaSpecUtils reads it too, but takes the amplifier's gain for the calibration.
"""

from binojax.errors import InputError
from binojax.io.channels import channel_table, line_through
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
    # The label stays at its default unless the user types the unit.
    return line_through(text.numbers(start, stop), start), "" if unit == "Channel" else unit
