"""Where in a grid the tables of numbers are, among titles, footers and further tables."""

import numpy as np

from binojax.io.grid import Grid

# Fewer rows of numbers than this, beside a longer table, are part of its header or footer.
_FEWEST_ROWS = 5


def find_blocks(grid: Grid) -> list[np.ndarray]:
    """The rows of each table. A damaged row stays in its table, to be refused by name."""
    is_data = _data_rows(grid)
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
    longest = max(blocks, key=lambda block: grid.widths[block].sum())
    width = grid.widths[longest[0]]
    return [
        _with_damaged_rows(grid, block)
        for block in blocks
        if block is longest
        or len(block)
        >= max(_FEWEST_ROWS, 0 if grid.widths[block[0]] == width else len(longest) / 4)
    ]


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


def _starts_anew(grid: Grid, before: np.ndarray, after: np.ndarray, texts: int) -> bool:
    """Whether the rows `after` a gap, which holds `texts` rows of text, are another table."""
    if grid.widths[before[-1]] != grid.widths[after[0]]:
        return True
    near = grid.values[before[-50:]], grid.values[after[:50]]
    columns = np.flatnonzero(np.isfinite(near[0][-1]) & np.isfinite(near[1][0]))
    if len(columns) < 2:
        # One column has no axis to follow. Analysers put sections such as $DATA: around it.
        return texts > 1 or (texts == 1 and grid.line(after[0] - 1).startswith(("$", "<", "[")))
    for column in columns[:2]:
        left, right = (side[:, column] for side in near)
        steps = np.r_[np.diff(left), np.diff(right)]
        if steps.size and all(len(side) == 1 or is_monotonic(side) for side in (left, right)):
            jump = (right[0] - left[-1]) / steps[np.nanargmax(abs(steps))]
            # An empty row at a jump ahead, as between the regions of one scan, parts nothing.
            only_empty = not texts and not grid.line(after[0] - 1).strip()
            return not (0 < jump <= (np.inf if only_empty else 3 + texts))
    return texts > 1


def _trim(grid: Grid, block: np.ndarray) -> np.ndarray:
    """Without the leading rows of another width, such as a count of the points."""
    widths = grid.widths[block]
    usual = most_common(widths)
    has_text = grid.is_text[block].any(axis=1)
    is_title = (widths < usual) | ((widths != usual) & has_text)
    if len(block) > 2 and widths[0] > widths[1:].max():
        is_title[0] |= grid.is_value[block[0], widths[1:].max() :].any()
    is_title &= np.arange(len(block)) < _FEWEST_ROWS
    is_footer = (widths != usual) & has_text
    return block[is_title.argmin() : len(block) - is_footer[::-1].argmin()]


def _with_damaged_rows(grid: Grid, block: np.ndarray) -> np.ndarray:
    span = np.arange(block[0], block[-1] + 1)
    return span[grid.widths[span] > 0]
