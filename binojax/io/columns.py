"""Which columns of a table make a spectrum, and as what."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic
from binojax.io.names import bare_name, label_of, role_of
from binojax.io.table import Table, excerpt

Column = str | int

_SIGNALS = ("y", "absorbed", "transmitted")


@dataclass(frozen=True)
class Layout:
    """One spectrum of a table: the column for each role. Without an "x", x is the row index."""

    table: Table
    columns: Mapping[str, int]
    name: str = ""

    @property
    def signal(self) -> int:
        return next(self.columns[role] for role in _SIGNALS if role in self.columns)


def find_layouts(table: Table, asked: Mapping[str, Column]) -> list[Layout]:
    """The spectra of `table`, left to right. `asked` holds the columns that the user named."""
    given = {role: _find_column(table, column, role) for role, column in asked.items()}
    if len(set(given.values())) < len(given):
        raise InputError(f"one column is given two roles among {', '.join(given)}; name others")
    if sum(role in given for role in _SIGNALS) > 1:
        raise InputError("give only one of --y, --absorbed and --transmitted")
    is_number = np.isfinite(table.values)
    is_filled = ~np.isnan(table.values)
    roles = {
        column: role
        for column, role in enumerate(map(role_of, table.names))
        # A column of text is a label, unless its name promises numbers.
        if 2 * is_number[:, column].sum() > is_filled[:, column].sum()
        or (role in ("x", "y", "transmittance", *_SIGNALS) and is_filled[:, column].any())
    }
    roles.update({column: "" for column in given.values()})
    free = {column: role for column, role in roles.items() if column not in given.values()}
    axes = [given["x"]] if "x" in given else _find_axes(table, free, given)
    free = {column: role for column, role in free.items() if column not in axes}

    signals = _find_signals(table, free, given)
    if not signals:
        raise InputError(f"found no column to take as y among {list_columns(table)}; give --y")
    if not axes and "x" not in table.roles and not given:
        _refuse_unread_axis(table, roles)
    layouts = []
    for columns in signals:
        signal = Layout(table, columns).signal
        if axes:
            columns["x"] = max((axis for axis in axes if axis < signal), default=axes[0])
        for role in ("error", "censored"):
            column = given.get(role, table.roles.get(role))
            column = _companion(free, role, signal) if column is None else column
            if column is not None:
                columns[role] = column
        layouts.append(Layout(table, columns, _spectrum_name(table, columns, signal)))
    return layouts


def list_columns(table: Table) -> str:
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
        f"--{role} {wanted!r} is not a column; numbered from 1, they are {list_columns(table)}"
    )


def _find_axes(table: Table, free: Mapping[int, str], given: Mapping[str, int]) -> list[int]:
    """The x columns: none for a lone signal, several for spectra side by side."""
    if "x" in table.roles:
        return [] if (stated := table.roles["x"]) is None else [stated]
    if len(free) + any(role in given for role in _SIGNALS) < 2:
        return []
    named = [column for column, role in free.items() if role == "x"]
    if named:
        same = bare_name(table.names[named[0]])
        # pandas tells repeated names apart by a suffix.
        return [
            c for c in free if bare_name(table.names[c]).rstrip(" 0123456789") == same
        ] or named[:1]
    candidates = [column for column, role in free.items() if role in ("", "counter")]
    ordered = [column for column in candidates[:2] if is_monotonic(table.values[:, column])]
    enough = len(table.values) >= 10
    if not candidates:
        return []
    first = candidates[0]
    if len(ordered) == 2 and len(free) + len(given) > 2 and _is_row_number(table.values[:, first]):
        return [ordered[1]] if enough or free[first] == "counter" else [first]
    if ordered and enough and len(free) == 2:
        return ordered[:1]
    pairs = list(free)[::2]
    if len(free) % 2 == 0 and enough and all(is_monotonic(table.values[:, c]) for c in pairs):
        return pairs
    return [first]


def _is_row_number(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _find_signals(
    table: Table, free: Mapping[int, str], given: Mapping[str, int]
) -> list[dict[str, int]]:
    def named(*roles: str) -> int | None:
        return next((c for role in roles for c in free if free[c] == role), None)

    chosen = {role: given[role] for role in (*_SIGNALS, "incident") if role in given}
    if "y" in chosen:
        return [chosen]
    if not chosen and (stated := table.roles.get("y")) is not None:
        return [{"y": stated}]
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
        if role not in ("x", "error", "censored", "counter", "incident")
        and not (column == 0 and len(free) > 1 and _is_row_number(table.values[:, 0]))
    ]
    return [{"y": column} for column in others or [c for c in free if free[c] != "censored"]]


def _companion(free: Mapping[int, str], role: str, signal: int) -> int | None:
    """The column of errors or censoring marks that follows a signal, before the next signal."""
    for column in range(signal + 1, signal + 3):
        if free.get(column) == role:
            return column
        if free.get(column) not in ("error", "censored", "incident"):
            break
    marked = [column for column in free if free[column] == role]
    rest = [c for c in free if c != signal and free[c] in ("", "y", "transmittance")]
    return marked[0] if len(marked) == 1 and not rest and marked[0] != signal else None


def _refuse_unread_axis(table: Table, numeric: Mapping[int, str]) -> None:
    """Cells such as "400 nm" are text, and the row index must not take their place unasked."""
    for column in range(len(table.names)):
        cell = table.cell(0, column) if table.cell and column not in numeric else ""
        if cell.lstrip("+-<>~")[:1].isdigit():
            raise InputError(
                f"{table.place(0)}: {excerpt(cell)} in {table.describe(column)} is not a number;"
                " save plain numbers, or give --y to read one column against the row index"
            )


def _spectrum_name(table: Table, columns: Mapping[str, int], signal: int) -> str:
    titles = [table.titles[c] for c in (signal, columns.get("x", signal)) if table.titles]
    return next(filter(None, [*titles, label_of(table.names[signal])]), f"column {signal + 1}")
