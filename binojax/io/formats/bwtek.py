"""B&W Tek's export: settings, and a row for each pixel with every axis and every stage of y."""

import re
from dataclasses import replace

import numpy as np

from binojax.io.delimited import text_grid
from binojax.io.names import role_of
from binojax.io.table import Table
from binojax.io.tabulate import block_table
from binojax.io.text import Text

# The user chooses which columns are exported.
_HEADER = r'"?(Pixel|Wavelength|Wavenumber|Raman Shift)"?[;,\t].*(Dark ?Subtracted|Raw ?data ?#)'
_AXES = {"ramanshift": "cm-1", "wavelength": "nm", "wavenumber": "cm-1", "pixel": ""}
_SIGNALS = ("absorbance", "%tr", "darksubtracted", "rawdata")


def bwtek_tables(text: Text) -> list[Table]:
    if not text.has(_HEADER):
        return []
    head = text.find(_HEADER)
    # The settings above could mislead the search for the separator and the decimal mark.
    grid = text_grid([""] * head + text.lines[head:], text.separator, text.decimal)
    names = [name for name in grid.cells(head) if name]
    kinds = [re.sub(r"\s|#\d+", "", name).lower() for name in names]
    rows = head + 1 + np.flatnonzero(grid.extents[head + 1 :])
    held = [
        c for c in range(min(len(kinds), grid.values.shape[1])) if _varies(grid.values[rows, c])
    ]
    axis = next((c for kind in _AXES for c in held if kinds[c] == kind), None)
    # A Raman spectrometer's columns of absorbance and transmittance mean nothing.
    wanted = _SIGNALS[2:] if axis is not None and kinds[axis] == "ramanshift" else _SIGNALS
    signal = next((kind for kind in wanted for c in held if kinds[c] == kind), None)
    # Other tables may have such names too, and errors or counts that matter beside them.
    if axis is None or signal is None or not {"error", "incident"}.isdisjoint(map(role_of, names)):
        return []
    calibrated = np.flatnonzero(grid.is_value[rows, axis])
    kept = rows[calibrated[0] : calibrated[-1] + 1]
    labels = {c: f"{names[c]} ({_AXES[k]})" for c, k in enumerate(kinds) if _AXES.get(k)}
    labels |= {c: f"{names[c]} (%T)" for c, kind in enumerate(kinds) if kind == "%tr"}
    table = block_table(grid, kept, range(0), range(0), dict(enumerate(names)) | labels)
    notes = [f"left out {len(rows) - len(kept)} pixels at the ends that have no {names[axis]}"]
    return [
        replace(
            table,
            axes=[axis],
            signals=[column for column in held if kinds[column] == signal],
            notes=[*table.notes, *notes[: len(rows) - len(kept)]],
        )
    ]


def _varies(column: np.ndarray) -> bool:
    return len(np.unique(column[np.isfinite(column)])) > 1
