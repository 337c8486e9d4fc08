"""Which rows of a table belong to a spectrum, and which of them are refused."""

from collections.abc import Iterable

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic
from binojax.io.columns import Layout, abridge
from binojax.io.table import excerpt
from binojax.model.spectrum import Fault

# More bad rows than both of these show a layout that was misjudged, and not damage.
_FEW_ROWS, _FEW_SHARE = 2, 0.1


def own_rows(layout: Layout, notes: list[str]) -> np.ndarray:
    """Without the rows that only a longer spectrum beside this one fills."""
    table = layout.table
    own = (~np.isnan(table.values[:, list(layout.columns.values())])).sum(axis=1)
    beside, own = table.filled_in_row > own, own > 0
    measured = np.flatnonzero(~np.isnan(table.values[:, layout.signal]))
    if not measured.size:
        raise InputError(f"{table.describe(layout.signal)} is empty; choose another column")
    index = np.arange(len(own))
    # In a table of one spectrum, an empty last cell is a file cut short.
    absent = beside & ((index < measured[0]) | (index > measured[-1])) & layout.has_neighbours
    if "x" in layout.columns:
        absent |= beside & ~own & layout.has_neighbours
    if (absent & own).any():
        first = table.place(int((absent & own).argmax()))
        notes.append(
            f"left out {(absent & own).sum()} rows past this spectrum's ends, from {first}"
        )
    return index[~absent]


def fill_gaps(x: np.ndarray) -> np.ndarray:
    """Place rows with no readable x between their neighbours, to tell if a window holds them."""
    known = np.flatnonzero(np.isfinite(x))
    if len(known) in (0, len(x)):
        return np.nan_to_num(x, posinf=0, neginf=0)
    return np.interp(np.arange(len(x)), known, x[known])


def bad_rows(
    layout: Layout,
    rows: np.ndarray,
    wanted: np.ndarray,
    faults: Iterable[Fault],
    skip: bool,
    notes: list[str],
) -> np.ndarray:
    """Mask the `wanted` rows that are at fault if they may be skipped; else refuse the first."""
    table = layout.table
    if table.misaligned is not None:
        faults = [(table.misaligned[rows], "", ""), *faults]
    bad = wanted & np.any([mask for mask, _, _ in faults], axis=0)
    if not bad.any():
        return bad
    if skip and (wanted & ~bad).any():
        places = abridge([table.place(row) for row in rows[bad]])
        notes.append(f"left out {bad.sum()} bad rows: {places}")
        return bad
    first = bad.argmax()
    row = rows[first]
    role, cause = next((role, cause) for mask, role, cause in faults if mask[first])
    if role:
        column = layout.columns[role]
        cell = table.cell(row, column) if table.cell else f"{table.values[row, column]:.10g}"
        subject = f"{role} ({table.describe(column)})"
        cause = f"{subject} = {excerpt(cell)} {cause}" if cell else f"{subject} is empty"
    else:
        cause = "the row has more or fewer cells than the others"
    others = f" ({bad.sum() - 1} more rows are bad)" if bad.sum() > 1 else ""
    is_number = bool(role) and np.isfinite(table.values[row, layout.columns[role]])
    remedy = _remedy_for_value(layout, role, cause) if is_number else ""
    if not remedy and bad.sum() > max(_FEW_ROWS, _FEW_SHARE * len(rows)):
        remedy = (
            "with so many, this may be no plain table or the wrong column: name the columns with"
            " --x and --y, keep the measured range with --window, or export two columns"
        )
    remedy = remedy or "correct it, or leave it out with --window, --exclude or --skip-bad-rows"
    raise InputError(f"{table.place(row)}: {cause}{others}; {remedy}")


def _remedy_for_value(layout: Layout, role: str, cause: str) -> str:
    """For values that noise gives sound rows. Leaving those out would bias the fit."""
    if role == "error":
        return "give --error none to estimate the noise from the data"
    if role == "transmitted" and "exceeds" in cause:
        return (
            "if incident was measured on its own, as an open beam or a monitor, give --log-ratio;"
            " otherwise correct the value"
        )
    if role in ("absorbed", "transmitted"):
        ratio = f"--y {layout.signal + 1} --incident {layout.columns['incident'] + 1}"
        dips = " with --dips" if role == "transmitted" else ""
        return f"correct it, or if it is noise fit the plain ratio: {ratio}{dips}"
    return ""


def describe_order(x: np.ndarray) -> list[str]:
    if len(x) == 1 or is_monotonic(x):
        return []
    repeats = len(x) - len(np.unique(x))
    if repeats:
        return [f"{repeats} rows repeat an x; all rows are sorted by x and taken as one spectrum"]
    return ["x neither rises nor falls throughout; the rows are sorted by x"]
