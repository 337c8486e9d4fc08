"""What the order of a table's rows shows: several spectra in one table, or no axis at all."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from binojax.io.blocks import is_monotonic
from binojax.io.names import is_coordinate, role_of
from binojax.io.table import Table

_FEWEST_POINTS = 5
# A long table has few columns, and those of its coordinates and axis come early.
_COLUMNS_SEARCHED = 8


def split_sweeps(table: Table) -> list[Table]:
    """The spectra of a map or series with a row for each point, as Renishaw's WiRE exports it.

    The axis starts over for each, while other columns hold its place, time or sample.
    """
    width = table.values.shape[1]
    if width < 3:
        return []
    for axis in range(min(width, _COLUMNS_SEARCHED)):
        if role_of(table.names[axis]) not in ("x", "counter", ""):
            continue
        starts = _sweep_starts(table.values[:, axis])
        if starts is None:
            continue
        rows = np.flatnonzero(np.isfinite(table.values[:, axis]))
        sweeps = np.split(rows, np.searchsorted(rows, starts[1:]))
        if len(sweeps) == 1:
            # One spectrum needs no help, unless its coordinates stand before its axis.
            leading = table.values[:, :axis]
            is_placed = 0 < axis < width - 1 and (leading == leading[0]).all()
            is_stage = role_of(table.names[axis]) == "x" and all(
                map(is_coordinate, table.names[:axis])
            )
            if is_placed and np.isfinite(leading).all() and (is_stage or not any(table.names)):
                return [replace(table, axes=[axis], coordinates=range(axis))]
            if axis == 0:
                return []
            continue
        fixed = [c for c in range(width) if c != axis and _is_fixed(table, c, sweeps)]
        names = [_place_name(table, fixed, int(sweep[0])) for sweep in sweeps]
        if len(set(names)) == 1 or len(fixed) > width - 2 or _holds_the_axis(table, fixed, axis):
            continue
        spans = pairwise([*starts, len(table.values)])
        return [
            _part(table, slice(*span), fixed, name) for span, name in zip(spans, names, strict=True)
        ]
    return []


def doubt_about_axis(table: Table) -> str:
    """Why the first column cannot be trusted as x, where no header says that it is."""
    columns = np.flatnonzero(2 * np.isfinite(table.values).sum(axis=0) > len(table.values))
    if len(columns) < 2 or (any(table.names) and not _is_titled_stream(table, columns)):
        return ""
    first, second = (table.values[:, column] for column in columns[:2])
    if is_monotonic(first) and not any(table.names):
        return _doubt_about_rows(table.values)
    if is_monotonic(first) or (len(columns) == 2 and is_monotonic(second)):
        return ""
    x, number = first[np.isfinite(first)], columns[0] + 1
    named = "an axis" if any(table.names) else "the columns"
    cause = f"no header names {named}, and column {number}, which would be x,"
    if _repeats_in_blocks(x):
        return (
            f"{cause} repeats in blocks, as if the table held several spectra; export them one"
            f" by one, or give --x {number} if the rows are all points of one spectrum"
        )
    # Too few rows show no pattern, but spectra are seldom more than their points.
    if len(columns) > 2 and (_jumps_about(x) or len(x) < len(columns)):
        return (
            f"{cause} jumps about; if the values run on from row to row, export them as two"
            " columns. Otherwise give --x with the axis's column, or --x none if all are signals"
        )
    return ""


def _doubt_about_rows(values: np.ndarray) -> str:
    """Whether each row is an x and the next values of one spectrum, as powder programs write.

    The end of a row then joins the start of the next far better than either joins its column.
    """
    rows = values[:-1] if np.isnan(values[-1, -1]) else values
    if min(rows.shape) < _FEWEST_POINTS or not np.isfinite(rows).all():
        return ""
    steps, y = np.diff(rows[:, 0]), rows[:, 1:] / (abs(rows[:, 1:]).max() or 1)
    if np.ptp(steps) > 0.05 * abs(steps.mean()):
        return ""
    joint, edges = np.mean((y[1:, 0] - y[:-1, -1]) ** 2), np.mean(np.diff(y[:, [0, -1]].T) ** 2)
    if 3 * joint >= edges or 2 * np.mean(np.diff(y) ** 2) >= np.mean(np.diff(y.T) ** 2):
        return ""
    start, step = rows[0, 0], steps.mean() / y.shape[1]
    end = start + step * (np.isfinite(values[:, 1:]).sum() - 1)
    return (
        f"each row seems to hold an x and the next {y.shape[1]} values of one spectrum; if so, put"
        f" the line '{start:.10g} {step:.10g} {end:.10g}' (start, step, end) in place of any"
        " header, and if the columns are spectra, give --x 1"
    )


def joined_points(table: Table) -> Table:
    """One spectrum, if points of two or three numbers run on from row to row in even steps."""
    width = table.values.shape[1]
    if width < 4 or any(table.names) or len(table.values) < 2:
        return table
    size = next((size for size in (2, 3) if _holds_even_points(table.values, size)), 0)
    if not size:
        return table
    return Table(
        _points_of(table.values, size),
        [""] * size,
        name=table.name,
        notes=["the points run on from row to row", *table.notes],
        place=lambda row: table.place(size * row // width),
    )


def _points_of(values: np.ndarray, size: int) -> np.ndarray:
    points = values.reshape(-1, size)
    return points[: len(points) - int(np.isnan(points).all(axis=1)[::-1].argmin())]


def _holds_even_points(values: np.ndarray, size: int) -> bool:
    if values.shape[1] % size or not is_monotonic(values[0, ::size]):
        return False
    points = _points_of(values, size)
    if not np.isfinite(points).all() or not is_monotonic(points[:, 0]):
        return False
    steps = abs(np.diff(points[:, 0]))
    return bool(np.ptp(steps) <= steps.mean() / 2)


def _is_titled_stream(table: Table, columns: np.ndarray) -> bool:
    """Whether all columns hold like values, under words that may as well be a title."""
    if len(columns) < 3 or any(role_of(name) for name in table.names):
        return False
    values = table.values[:1000, columns]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _FEWEST_POINTS:
        return False
    low, middle, high = np.percentile(values, [10, 50, 90], axis=0)
    return bool(low.max() <= middle.min() and middle.max() <= high.min())


def _sweep_starts(column: np.ndarray) -> np.ndarray | None:
    """The rows at which the column starts a new run in one direction; None if it is no axis."""
    rows = np.flatnonzero(np.isfinite(column))
    signs = np.sign(np.diff(column[rows]))
    if len(rows) < _FEWEST_POINTS or not signs.sum():
        return None
    starts = np.r_[0, rows[1:][signs != np.sign(signs.sum())]]
    lengths = np.diff([*starts, len(column)])
    return starts if lengths[: max(len(starts) - 1, 1)].min() >= _FEWEST_POINTS else None


def _is_fixed(table: Table, column: int, sweeps: list[np.ndarray]) -> bool:
    """Whether the column keeps one number, or one label, through each sweep."""
    for rows in sweeps:
        values = table.values[rows, column]
        if np.isfinite(values).any():
            if np.ptp(values[np.isfinite(values)]):
                return False
        elif not table.cell or table.cell(rows[0], column) != table.cell(rows[-1], column):
            return False
    return True


def _holds_the_axis(table: Table, fixed: list[int], sweeping: int) -> bool:
    """Whether a named axis is what stays fixed, as over the replicates at each x."""
    names = [table.names[column] for column in fixed]
    is_stage = sum(map(is_coordinate, names)) > 1
    return role_of(table.names[sweeping]) != "x" and "x" in map(role_of, names) and not is_stage


def _place_name(table: Table, fixed: list[int], row: int) -> str:
    words = []
    for column in fixed:
        value, name = table.values[row, column], table.names[column]
        if np.isfinite(value):
            words.append(f"{name}={value:.10g}" if name else f"{value:.10g}")
        elif table.cell and table.cell(row, column):
            words.append(table.cell(row, column))
    is_unnamed = not any(table.names) and np.isfinite(table.values[row, fixed]).all()
    return ("at " if is_unnamed else "") + ", ".join(words)


def _part(table: Table, rows: slice, fixed: list[int], name: str) -> Table:
    cell = table.cell
    return replace(
        table,
        values=table.values[rows],
        name=name,
        coordinates=fixed,
        is_part=True,
        place=lambda row: table.place(rows.start + row),
        cell=cell and (lambda row, column: cell(rows.start + row, column)),
        misaligned=None if table.misaligned is None else table.misaligned[rows],
    )


def _repeats_in_blocks(x: np.ndarray) -> bool:
    """Whether x runs through one sweep again and again, or rests longer than replicates would."""
    starts = _sweep_starts(x)
    if starts is not None and len(starts) > 1:
        sweep = x[: starts[1]]
        return bool(2 * np.isin(x[starts[1] :], sweep).sum() > max(len(sweep), len(x) - len(sweep)))
    blocks = 1 + int(np.count_nonzero(np.diff(x)))
    return bool(len(x) / blocks >= max(2 * _FEWEST_POINTS, blocks))


def _jumps_about(x: np.ndarray) -> bool:
    """An axis that is not in order, as for a scan up and down, still turns seldom and evenly."""
    steps = np.diff(x)
    steps = steps[steps != 0]
    turns = np.count_nonzero(np.diff(np.sign(steps)))
    if not turns:
        return False
    ratios = abs(steps) / np.median(abs(steps))
    return bool(turns > max(2, len(steps) / 5) or np.mean((ratios > 0.5) & (ratios < 2)) < 0.6)
