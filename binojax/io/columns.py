"""Which columns of a table make a spectrum, and as what."""

import re
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic
from binojax.io.names import bare_name, label_of, role_of, roles_of
from binojax.io.table import Table, excerpt

Column = str | int

_SIGNALS = ("y", "absorbed", "transmitted")
# Fewer rows than this may rise or fall by chance.
_CONVINCING_ROWS = 10


@dataclass(frozen=True)
class Layout:
    """One spectrum of a table: the column for each role. Without an "x", x is the row index."""

    table: Table
    columns: Mapping[str, int]
    name: str = ""
    has_neighbours: bool = False

    @property
    def signal(self) -> int:
        return next(self.columns[role] for role in _SIGNALS if role in self.columns)

    @property
    def place(self) -> dict[str, float]:
        if self.signal not in self.table.signals:
            return {}
        index = self.table.signals.index(self.signal)
        return {label: float(one[index]) for label, one in self.table.places.items()}


def find_layouts(table: Table, asked: Mapping[str, Column]) -> list[Layout]:
    """The spectra of `table`, left to right. `asked` holds the columns that the user named."""
    declined = [role for role in ("x", "error") if str(asked.get(role, "")).lower() == "none"]
    given = {
        role: _find_column(table, column, role)
        for role, column in asked.items()
        if role not in declined
    }
    if len(set(given.values())) < len(given):
        raise InputError(f"one column is given two roles among {', '.join(given)}; name others")
    if sum(role in given for role in _SIGNALS) > 1:
        raise InputError("give only one of --y, --absorbed and --transmitted")
    numbers, filled = np.isfinite(table.values).sum(axis=0), table.filled_in_column
    roles = {
        column: role
        for column, role in enumerate(roles_of(table.names))
        # A column of text is a label, unless its name promises numbers.
        if 5 * numbers[column] > filled[column]
        or (role in ("x", "transmittance", *_SIGNALS) and filled[column])
    }
    roles = {column: role for column, role in roles.items() if column not in table.coordinates}
    roles.update({column: "" for column in given.values()})
    free = {column: role for column, role in roles.items() if column not in given.values()}
    axes = [given["x"]] if "x" in given else _find_axes(table, free, given)
    axes = [] if "x" in declined else axes
    # The other columns that the user names may leave a sound axis, or none.
    is_settled = given and all(is_monotonic(table.values[:, axis]) for axis in axes)
    if table.doubt and "x" not in asked and not is_settled:
        raise InputError(table.doubt)
    if table.signal_doubt and not table.signals and not given.keys() & set(_SIGNALS):
        raise InputError(table.signal_doubt)
    taken = set(axes)
    free = {column: role for column, role in free.items() if column not in taken}

    signals = _find_signals(table, free, given)
    if not signals:
        raise InputError(
            f"no column holds a signal among {_list_columns(table)}; check the file, or give --y"
        )
    if not axes and table.axes is None and not asked:
        _refuse_unread_axis(table, [*roles, *table.coordinates])
    several = sum(role in ("", "y", "transmittance") for role in free.values()) + ("y" in given) > 1
    layouts = []
    for columns in signals:
        signal = Layout(table, columns).signal
        if axes:
            columns["x"] = axes[max(bisect(axes, signal) - 1, 0)]
        for role in ("censored",) if "error" in declined else ("error", "censored"):
            if role in given:
                column = given.get(role)
            elif role == "error" and table.errors is not None:
                column = table.errors.get(signal) if "y" in columns else None
            else:
                column = _companion(table, free, role, signal, alone=len(signals) == 1)
            if column is not None:
                columns[role] = column
        # A title over an axis that several spectra share tells none of them from the others.
        is_own = len(axes) != 1 or len(signals) == 1
        name = _spectrum_name(table, signal, columns.get("x", signal) if is_own else signal)
        layouts.append(Layout(table, columns, name, several or len(axes) > 1))
    return layouts


def _list_columns(table: Table) -> str:
    return abridge(
        [f"{i + 1} {excerpt(name)}" if name else str(i + 1) for i, name in enumerate(table.names)]
    )


def abridge(items: list[str]) -> str:
    return ", ".join(items if len(items) <= 24 else [*items[:22], "...", items[-1]])


def match_names(wanted: Column, names: list[list[str]]) -> list[int]:
    """The items that `wanted` picks, by 1-based number or by any of an item's names."""
    text = str(wanted).strip()
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return [int(text) - 1]
    if not isinstance(wanted, str):
        return []
    for simplify in (str, str.casefold, bare_name):
        key = simplify(text)
        found = [i for i, known in enumerate(names) if key and key in map(simplify, known)]
        if found:
            return found
    return []


def _find_column(table: Table, wanted: Column, role: str) -> int:
    if not isinstance(wanted, str | int | np.integer):
        raise InputError(
            f"{role} names a column, by name or number; for arrays use Spectrum(x, y, ...)"
        )
    found = match_names(wanted, [[name, label_of(name)] for name in table.names])
    if not found and table.titles:
        found = match_names(wanted, [[title] for title in table.titles])
        # An instrument writes a sample's name once, over the x of its pair of columns.
        if role != "x":
            found = [
                c + (role_of(table.names[c]) == "x" and c + 1 < len(table.names)) for c in found
            ]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"--{role} {wanted!r} fits columns {abridge([str(c + 1) for c in found])};"
            " give the column's number"
        )
    raise InputError(
        f"--{role} {wanted!r} is not a column; numbered from 1, they are {_list_columns(table)}"
    )


def _find_axes(table: Table, free: Mapping[int, str], given: Mapping[str, int]) -> list[int]:
    """The x columns: none for a lone signal, several for spectra side by side."""
    if table.axes is not None:
        return list(table.axes)
    if len(free) + any(role in given for role in _SIGNALS) < 2:
        return []

    def is_ordered(column: int) -> bool:
        return len(table.values) >= _CONVINCING_ROWS and is_monotonic(table.values[:, column])

    named = [column for column, role in free.items() if role == "x"]
    unnamed = [column for column, role in free.items() if role in ("", "counter")]
    first_is_ordered = unnamed and free.get(min(free)) == "" and is_ordered(min(free))
    if named and (
        any(map(is_ordered, named)) or not first_is_ordered or _counts_rows(table, unnamed[0])
    ):
        # A map lists the stage's X and Y before the spectral axis, which varies most.
        axis = next(filter(is_ordered, named), None)
        if axis is None:
            axis = max(named, key=lambda column: len(np.unique(table.values[:, column])))
        # Pairs repeat the name of x, which pandas tells apart by a suffix.
        stems = {column: re.sub(r"\W?\d+$", "", table.names[column]) for column in free}
        return [column for column in free if stems[column] == stems[axis]]
    if not unnamed:
        return []
    first, ordered = unnamed[0], list(filter(is_ordered, unnamed[:2]))
    if len(ordered) == 2 and len(free) + len(given) > 2 and _counts_rows(table, first):
        return ordered[1:]
    if ordered and len(free) == 2:
        return ordered[:1]
    pairs = list(free)[::2]
    return pairs if len(free) % 2 == 0 and all(map(is_ordered, pairs)) else [first]


def _counts_rows(table: Table, column: int) -> bool:
    values = table.values[:, column]
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def _find_signals(
    table: Table, free: Mapping[int, str], given: Mapping[str, int]
) -> list[dict[str, int]]:
    def named(*roles: str) -> int | None:
        return next((c for role in roles for c in free if free[c] == role), None)

    chosen = {role: given[role] for role in (*_SIGNALS, "incident") if role in given}
    if "y" in chosen:
        return [chosen]
    if not chosen and table.signals:
        return [{"y": column} for column in table.signals if column not in given.values()]
    incident = chosen.pop("incident", named("incident"))
    if chosen and incident is None:
        raise InputError(f"--{next(iter(chosen))} needs the incident column too; give --incident")
    plain = [column for column, role in free.items() if role in ("y", "transmittance")]
    if incident is not None:
        for role, column in (
            *chosen.items(),
            ("absorbed", named("absorbed")),
            ("transmitted", named("transmitted", "itrans")),
            ("y", None if plain else named("fluorescence")),
        ):
            if column is not None:
                return [{"incident": incident, role: column}]
        if "incident" in given:
            raise InputError("--incident needs --absorbed, --transmitted or --y beside it")
    others = [
        column
        for column, role in free.items()
        if role not in ("x", "x error", "error", "censored", "counter", "incident", "reference")
        and not (column == 0 and len(free) > 1 and _counts_rows(table, 0))
    ]
    # Names can mislead ("sigma" is a cross section too), but an axis or a beam is no signal.
    others = others or [
        column
        for column, role in free.items()
        if role not in ("censored", "incident") and not is_monotonic(table.values[:, column])
    ]
    return [{"y": column} for column in others]


def _companion(
    table: Table, free: Mapping[int, str], role: str, signal: int, alone: bool
) -> int | None:
    """The column of errors or censoring marks that belongs to a signal."""
    nearby = []
    if role == "error":
        nearby += [c for c in table.own_errors.get(signal, ()) if c in free]
    for column in range(signal + 1, signal + 4):
        if free.get(column) not in ("error", "x error", "censored", "incident"):
            break
        nearby.append(column)
    if alone and not any(c != signal and free[c] in ("", "y", "transmittance") for c in free):
        nearby += [column for column in free if column != signal]
    if role == "error":
        # The errors of one beam or detector are not those of another, nor of their ratio.
        is_beam = free.get(signal) in ("absorbed", "transmitted", "itrans")
        owned = [own for c, own in table.own_errors.items() if c != signal or is_beam]
        nearby = [c for c in nearby if not any(c in own for own in owned)]
    # An error in percent of the signal is not a standard deviation.
    is_percent = "%" in table.names[signal]
    return next(
        (c for c in nearby if free[c] == role and (is_percent or "%" not in table.names[c])), None
    )


def _refuse_unread_axis(table: Table, numeric: list[int]) -> None:
    """Cells such as "400 nm" are text, and the row index must not take their place unasked."""
    for column in range(len(table.names)):
        cell = table.cell(0, column) if table.cell and column not in numeric else ""
        if cell.lstrip("+-<>~")[:1].isdigit():
            raise InputError(
                f"{table.place(0)}: {excerpt(cell)} in {table.describe(column)} is not a number;"
                " save plain numbers, or give --y to read one column against the row index"
            )


def _spectrum_name(table: Table, signal: int, axis: int) -> str:
    titles = [table.titles[c] for c in (signal, axis) if table.titles]
    return next(filter(None, [*titles, label_of(table.names[signal])]), f"column {signal + 1}")
