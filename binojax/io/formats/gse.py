"""The .mca text of GSECARS and EPICS: a column of counts and a calibration for each detector."""

import numpy as np

from binojax.errors import InputError
from binojax.io.channels import channel_table
from binojax.io.grid import require_cells
from binojax.io.table import Table
from binojax.io.text import Text, read_numbers, require_count


def gse_tables(text: Text) -> list[Table]:
    if not (text.has("CHANNELS:") and text.has("ELEMENTS:|CAL_SLOPE:")):
        return []
    start = text.find("DATA:") + 1

    def setting(key: str, default: float, count: int) -> np.ndarray:
        row = text.find(f"{key}:")
        if row >= start - 1:
            return np.broadcast_to(default, count)
        values = read_numbers([text.lines[row].partition(":")[2]], row, count)
        if len(values) not in (1, count) or not np.isfinite(values).all():
            raise InputError(f"line {row + 1}: {key} needs {count} numbers; export the file again")
        return np.broadcast_to(values, count)

    detectors = max(int(setting("ELEMENTS", 1, 1)[0]), 1)
    require_cells(detectors)
    channels = max(int(setting("CHANNELS", 1, detectors)[0]), 1)
    counts = text.numbers(start, len(text.lines), detectors * channels)
    require_count(len(counts), detectors * channels, "the header, over all detectors,")
    terms = np.column_stack(
        [setting(f"CAL_{k}", 0, detectors) for k in ("OFFSET", "SLOPE", "QUAD")]
    )
    return [
        channel_table(column, 0, terms[index], "keV", name=f"detector {index + 1}", is_part=True)
        for index, column in enumerate(counts.reshape(channels, detectors).T)
    ]
