"""Canberra's .tka: one count a line, with the live and real time in place of two channels."""

from binojax.io.channels import channel_table
from binojax.io.table import Table
from binojax.io.text import Text

_TIMES = 2


def tka_tables(text: Text) -> list[Table]:
    if text.suffix != ".tka" or len(text.first.split()) > 1:
        return []
    return [channel_table(text.numbers(0, len(text.lines))[_TIMES:], _TIMES, [], "")]
