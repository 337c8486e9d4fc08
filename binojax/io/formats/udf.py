"""Philips' UDF: `Key, value,/` settings, and the counts after `RawScan`."""

import numpy as np

from binojax.errors import InputError
from binojax.io.table import Table, rounded_axis, spectra_table
from binojax.io.text import Text, read_numbers, require_count


def udf_tables(text: Text) -> list[Table]:
    if not (text.has("DataAngleRange") and text.has("RawScan")):
        return []

    def setting(key: str, count: int) -> np.ndarray:
        row = text.find(key)
        line = "".join(text.lines[row : row + 1]).strip()
        values = read_numbers([line[len(key) :].replace("/", "")], row, count)
        if len(values) != count or not np.isfinite(values).all() or not values.any():
            raise InputError(f"the header lacks its {key}; export the file again")
        return values

    (first, last), (step,) = setting("DataAngleRange", 2), setting("ScanStepSize", 1)
    start, points = text.find("RawScan") + 1, round((last - first) / step) + 1
    counts = read_numbers([line.replace("/", "") for line in text.lines[start:]], start, points)
    # The range and the step are rounded, which may put their count out by one.
    if abs(len(counts) - points) == 1:
        points, last = len(counts), first + step * (len(counts) - 1)
    require_count(len(counts), points, "DataAngleRange")
    x = np.linspace(first, last, points)
    return [spectra_table(rounded_axis(x), counts, "2theta (deg)", "counts")]
