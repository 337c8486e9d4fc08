"""Bruker's UXD: `_KEY=value` settings, and a block of values for each range."""

import numpy as np

from binojax.errors import InputError
from binojax.io.table import Table, rounded_axis, spectra_table
from binojax.io.text import Text, leading_number

_BLOCK = r"_(2THETA)?(COUNTS|CPS)\b"


def uxd_tables(text: Text) -> list[Table]:
    if not text.has(_BLOCK):
        return []
    tables: list[Table] = []
    settings: dict[str, str] = {}
    stop = 0
    while (mark := text.find(_BLOCK, stop)) < len(text.lines):
        for line in text.lines[stop:mark]:
            key, _, value = line.partition("=")
            settings[key.strip().upper()] = value.strip(" '")
        stop = text.find("[_;]", mark + 1)
        values, kind = text.numbers(mark + 1, stop), text.lines[mark].upper()
        if "2THETA" in kind:
            if len(values) % 2:
                raise InputError(f"a number is missing below line {mark + 1}; export it again")
            x, values = values[::2], values[1::2]
        else:
            start = leading_number(settings.get("_START", settings.get("_2THETA", "")), "_START")
            step = leading_number(settings.get("_STEPSIZE", ""), "_STEPSIZE")
            x = rounded_axis(start + step * np.arange(len(values)))
        drive = settings.get("_DRIVE", "COUPLED").lower()
        axis = "2theta" if "coupled" in drive else drive
        signal, name = "counts/s" if "CPS" in kind else "counts", f"range {len(tables) + 1}"
        if len(values):
            tables.append(spectra_table(x, values, f"{axis} (deg)", signal, name=name))
    return tables
