"""Where in a grid the tables of numbers are, among titles, footers and further tables."""

import re

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import Grid
from binojax.io.names import is_unit, role_of

# Fewer rows of numbers than this, beside a longer table, are part of its header or footer.
_FEWEST_ROWS = 5
# The bare numbers that may stand between a count and the column that it counts.
_MOST_SETTINGS = 10


def find_blocks(grid: Grid) -> list[np.ndarray]:
    """The rows of each table. A damaged row stays in its table, to be refused by name."""
    is_data = _data_rows(grid)
    is_data[_numbers_between_tables(grid, np.flatnonzero(is_data))] = False
    rows = np.flatnonzero(is_data)
    if not rows.size:
        return []
    texts_before = np.cumsum((grid.widths > 0) & ~is_data)
    starts = np.r_[0, np.flatnonzero(np.diff(rows) > 1) + 1, len(rows)]
    texts = texts_before[rows[starts[1:-1]]] - texts_before[rows[starts[1:-1] - 1]]
    is_long = np.diff(starts) >= _FEWEST_ROWS
    cuts = [
        starts[gap + 1]
        for gap in np.flatnonzero((texts > 0) | (is_long[:-1] & is_long[1:]))
        if _starts_anew(
            grid,
            rows[starts[gap] : starts[gap + 1]],
            rows[starts[gap + 1] : starts[gap + 2]],
            texts[gap],
        )
    ]
    blocks = [_trim(grid, block) for block in np.split(rows, cuts)]
    main = max(blocks, key=lambda block: grid.extents[block].sum())

    def is_table(block: np.ndarray) -> bool:
        extent, main_extent = grid.extents[block].max(), grid.extents[main[0]]
        is_alike = extent == main_extent or (extent > 1 and 4 * len(block) >= len(main))
        return block is main or (len(block) >= _FEWEST_ROWS and is_alike)

    return [_with_damaged_rows(grid, block) for block in filter(is_table, blocks)]


def is_monotonic(values: np.ndarray) -> bool:
    """Whether the numbers among `values` strictly rise or strictly fall."""
    steps = np.diff(values[np.isfinite(values)])
    return bool(steps.size and ((steps > 0).all() or (steps < 0).all()))


def most_common(counts: np.ndarray) -> int:
    """The commonest of `counts`, and the largest of those that tie."""
    tally = np.bincount(counts)
    return len(tally) - 1 - int(tally[::-1].argmax())


def _data_rows(grid: Grid) -> np.ndarray:
    """Rows with a number where the numbers start. Columns of labels may come before that."""
    is_value = grid.is_value
    numbers = is_value.sum(axis=1)
    first = is_value.argmax(axis=1)
    labels = np.where(grid.is_text.any(axis=1), grid.is_text.argmax(axis=1), np.inf) < first
    # "Points: 2048" starts with a label too, so the rows that hold most numbers set the pattern.
    weight = numbers**2 / (1 + grid.is_text.sum(axis=1))
    if weight[labels].sum() <= weight[~labels].sum():
        return (numbers > 0) & ~labels
    start = np.bincount(first[labels], weight[labels]).argmax()
    return is_value[:, start]


def _numbers_between_tables(grid: Grid, rows: np.ndarray) -> np.ndarray:
    """The lone numbers after which x starts over: each is the count or the label of a table."""
    is_lone = grid.widths[rows] == 1
    at = np.flatnonzero(is_lone[2:-1] & ~is_lone[:-3] & ~is_lone[1:-2] & ~is_lone[3:]) + 2
    earlier, last, after = (grid.values[rows[at + shift], 0] for shift in (-2, -1, 1))
    turns = ((earlier < last) & (after < earlier)) | ((earlier > last) & (after > earlier))
    return rows[at[turns & (is_lone.sum() * _FEWEST_ROWS < len(rows))]]


def _starts_anew(grid: Grid, before: np.ndarray, after: np.ndarray, texts: int) -> bool:
    """Whether the rows `after` a gap, which holds `texts` rows of text, are another table."""
    pair = [before[-1], after[len(after) // 2]]
    if np.ptp(grid.widths[pair]) and np.ptp(grid.extents[pair]):
        return True
    near = grid.values[before[-50:]], grid.values[after[:50]]
    columns = np.flatnonzero(np.isfinite(near[0][-1]) & np.isfinite(near[1][0]))
    if len(columns) < 2:
        # One column has no axis to follow. Analysers put sections such as $DATA: around it.
        return texts > 1 or (texts == 1 and grid.line(after[0] - 1).startswith(("$", "<", "[")))
    for column in columns[:2]:
        left, right = (side[np.isfinite(side[:, column]), column] for side in near)
        steps = np.r_[np.diff(left), np.diff(right)]
        if steps.size and all(len(side) == 1 or is_monotonic(side) for side in (left, right)):
            jump = (right[0] - left[-1]) / steps[np.argmax(abs(steps))]
            # An empty row at a jump ahead, as between the regions of one scan, parts nothing.
            only_empty = not texts and not grid.line(after[0] - 1).strip()
            return not (0 < jump <= (np.inf if only_empty else 3 + texts))
    return texts > 1


def _trim(grid: Grid, block: np.ndarray) -> np.ndarray:
    """Without the rows at either end that only start with a number, such as a count of points."""
    widths, extents = grid.widths[block], grid.extents[block]
    is_odd = widths != most_common(widths)
    is_prose = is_odd & grid.is_text[block].any(axis=1) & (extents != most_common(extents))
    is_title = is_prose | (is_odd & (extents == 1) & (most_common(extents) > 1))
    if len(block) > 2:
        is_title[0] |= is_odd[0] and extents[0] > widths[1:].max()
        is_numbered = _numbers_the_columns(grid.values[block[:3], : extents[0]])
        is_title[0] |= is_numbered and not _lacks_only_x(grid, block)
        is_title[0] |= _states_the_size(grid, block)
    is_title[_FEWEST_ROWS:] = False
    return block[
        is_title.argmin() : max(len(block) - is_prose[::-1].argmin(), is_title.argmin() + 1)
    ]


def _numbers_the_columns(first_rows: np.ndarray) -> bool:
    """Whether the first row is pandas' "0,1,2" or ",20,30,40": no point would look so."""
    if np.isnan(first_rows[0, 0]) and not np.isnan(first_rows[1:, 0]).any():
        return first_rows.shape[1] > 3 and is_monotonic(first_rows[0])
    if first_rows.shape[1] < 2 or first_rows[0].tolist() != list(range(first_rows.shape[1])):
        return False
    first, second = first_rows[1:, 0].tolist()
    return first != second and not 0 < first / (second - first) < 10


def _lacks_only_x(grid: Grid, block: np.ndarray) -> bool:
    """Whether the first row is a point with no x: its columns have names of their own already,
    and its numbers are like those below."""
    row, width = block[0], grid.extents[block[0]]
    if not row or len(set(filter(None, grid.cells(row - 1)[:width]))) < width:
        return False
    first, below = grid.values[row, :width], grid.values[block[1:], 1:width]
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    return bool(np.isnan(first[0]) and (abs(first[1:] - (low + high) / 2) <= high - low).all())


def _states_the_size(grid: Grid, block: np.ndarray) -> bool:
    """Whether the first row counts the rest, as "20,2" does. Refuses a count that is wrong."""
    first = grid.values[block[0], : grid.extents[block[0]]]
    rows, width = len(block) - 1, grid.extents[block[1]]
    if rows < _FEWEST_ROWS or not np.isfinite(first).all():
        return False
    if width == 1:
        return len(first) == 1 and _counts_the_column(grid, block)
    if (first % 1).any():
        return False
    column = grid.values[block[1:], 0]
    place = f"{grid.row_word} {block[0] + 1}"
    (second, third), is_ordered = column[:2].tolist(), is_monotonic(column)
    if first.tolist() == [rows, width] and _stands_out(grid.values[block[:21], :2]):
        return True
    if len(first) < 2 or (
        second != third and 0 < (second - float(first[0])) / (third - second) < 3
    ):
        return False
    if sorted(first[:2]) == sorted([rows, width]) or (is_ordered and first[0] == rows):
        return True
    if is_ordered and first[0] >= _FEWEST_ROWS and first[1] == width and not first[2:].any():
        raise InputError(
            f"{place} seems to give the table's size, {first[0]:.0f} rows of {width} columns, but"
            f" {rows} rows follow; export it again, or delete it if no rows are missing"
        )
    return False


def _counts_the_column(grid: Grid, block: np.ndarray) -> bool:
    """Whether the first number of a lone column counts the rest. Refuses where that is unsure."""
    column = grid.values[block, 0]
    first, rows = column[0], len(block) - 1
    near = column[1 + _MOST_SETTINGS :][:20] if rows > 2 * _MOST_SETTINGS else column[1:]
    # A whole number is unlike values that all have fractions, whatever their size.
    is_unlike = _is_far(first, near) or (np.isfinite(near).all() and (near % 1).all())
    if first == rows and is_unlike:
        return True
    # A name says that values follow, though one such as "Intensity" may be a header's title too.
    name = grid.line(block[0] - 1).strip() if block[0] else ""
    if name == "y" or (not is_unlike and role_of(name) in ("y", "transmittance")):
        return False
    for size in range(1, min(_MOST_SETTINGS + 2, len(column) - _MOST_SETTINGS)):
        head, after, count = column[:size], column[size : size + 10], len(column) - size
        # A value may fit by chance, so a longer header must also be unlike the values.
        is_first = first == count and (size == 1 or is_unlike or _is_far(head[1:], after).any())
        if is_first or (head[-1] == count and _is_far(head[:-1], after).all()):
            row = block[0 if is_first else size - 1]
            lines = f"{grid.row_word} {block[0] + 1}"
            lines += f" to {grid.row_word} {block[size - 1] + 1}" if size > 1 else ""
            raise InputError(
                f"{grid.row_word} {row + 1} seems to count {count} values; if so, delete {lines},"
                f" and if all numbers are values, write y in a {grid.row_word} above them"
            )
    return False


def _is_far(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    values = values[np.isfinite(values)]
    if not values.size:
        return np.zeros_like(numbers, bool)
    return np.asarray(abs(numbers - np.median(values)) > 2 * np.ptp(values))


def _stands_out(points: np.ndarray) -> bool:
    """Whether the first point is off the even steps of the rest, or far from their values."""
    if not np.isfinite(points).all():
        return False
    steps, y = np.diff(points[:, 0]), points[:, 1]
    is_off_step = abs(steps[0] - steps[1]) > 2 * np.ptp(steps[1:]) + 1e-3 * abs(steps[1])
    return bool(
        is_off_step or abs(y[0] - np.median(y[1:])) > 3 * np.median(abs(np.diff(y[1:]))) > 0
    )


def _with_damaged_rows(grid: Grid, block: np.ndarray) -> np.ndarray:
    first, last = block[0], block[-1]
    while first > 0 and _is_damaged(grid, first - 1, block[0]):
        first -= 1
    while last + 1 < len(grid.widths) and _is_damaged(grid, last + 1, block[-1]):
        last += 1
    span = np.arange(first, last + 1)
    return span[grid.widths[span] > 0]


def _is_damaged(grid: Grid, row: int, sound: int) -> bool:
    """Whether `row` is like the `sound` row beside it but for a mistyped first number."""
    columns = np.flatnonzero(~np.isnan(grid.values[sound]))
    if grid.widths[row] != grid.widths[sound] or not grid.is_text[row, columns[0]]:
        return False
    cell = grid.cells(row)[columns[0]]
    above = grid.cells(row - 1)[columns[0] :] if 0 < row < sound else []
    named = role_of(above[0]) if above else ""
    if role_of(cell) or is_unit(cell) or np.isnan(grid.values[row, columns[1:]]).any():
        return False
    has_digit = bool(re.search(r"\d", cell))
    if len(columns) == 1:
        return (has_digit and named == "y") or bool(re.fullmatch(r"[-+]?\d[\d.]*\S?[\d.]*", cell))
    # Samples may be named by numbers, as in "T, 20, 30", but not below a row of names.
    return has_digit or (len(above) > 1 and named == "x")
