"""What the settings above a table declare about it: its units, its length and its axis."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic
from binojax.io.grid import Grid, parse_number
from binojax.io.names import has_unit, is_unit, role_of, with_unit
from binojax.io.table import Table, excerpt, rounded_axis

# Keys in lower case, with only their letters and digits. Horiba's axis 0 is the intensity.
_KEYS = {
    "x unit": r"x(axis)?units?|axisunit1|abscissa(units?)?",
    "y unit": r"y(axis)?units?|axisunit0|dataunit|ordinate(units?)?",
    "both units": r"units",
    "second y unit": r"y2units?",
    "x name": r"x(axis)?label|xaxismode",
    "y name": r"y(axis)?label",
    "count": r"(n|num|no|(number|no)of)?(data)?points|npts|numberofxvalues"
    r"|numberofpixelsin(processed)?spectrum",
    "first": r"firstx(value)?",
    "last": r"lastx(value)?",
    "start": r"x?start(angle|energy|x|2theta)?",
    "end": r"x?(end|stop)(angle|energy|x|2theta)?",
    "step": r"deltax|x?step(size|width)?",
}
_KEY = re.compile(
    "|".join(f"(?P<{key.replace(' ', '_')}>{pattern})" for key, pattern in _KEYS.items())
)
_SETTING = re.compile(r"([^:=,;\t]{1,60})[:=,;\t]+(.*)|(.{1,60}?) +(\S+)")
_PARTS = re.compile(r"\s*[,;\t]\s*")
_MOST_LINES = 2000


@dataclass(frozen=True)
class _Declared:
    text: str
    place: str

    @property
    def number(self) -> float | None:
        word = re.split(r"[\s(\[]", self.text, maxsplit=1)[0]
        grouped = re.fullmatch(r"\d{1,3}(,\d{3})+", word)
        value = parse_number(word if grouped else word.replace(",", "."), ".")
        return value if value is not None and np.isfinite(value) else None


def with_declarations(
    table: Table, grid: Grid, above: range, other_counts: Collection[int] = ()
) -> Table:
    """`table` with the declared units and axis. Refuses one that contradicts its settings.

    A declared count may also be among `other_counts`, such as that of the whole file.
    """
    declared = _read_declarations(grid, above[-_MOST_LINES:])
    numbers = {key: value for key, item in declared.items() if (value := item.number) is not None}
    table = _run_on(table, numbers)
    points = len(table.values)
    if numbers.get("count", points) not in (0, points, *other_counts):
        raise _contradiction(declared["count"], f"{declared['count'].text} points", f"has {points}")
    if table.values.shape[1] == 1:
        table = _with_even_axis(table, declared, numbers)
    elif not table.doubt and not table.is_part:
        _check_ends(table, declared, numbers)
    texts = {key: item.text for key, item in declared.items()}
    return _with_units(table, texts) if texts else table


def _read_declarations(grid: Grid, above: range) -> dict[str, _Declared]:
    found = {}
    for row in above:
        line, place = grid.line(row)[:200].replace('"', "").strip(), f"{grid.row_word} {row + 1}"
        # PerkinElmer lists the two units, with no keys, after this mark.
        if line == "#GR" and row + 2 in above:
            found["x unit"] = _Declared(grid.line(row + 1).strip(), place)
            found["y unit"] = _Declared(grid.line(row + 2).strip(), place)
        if setting := _SETTING.fullmatch(line):
            key = _KEY.fullmatch(re.sub(r"[\W_]", "", (setting[1] or setting[3]).lower()))
            value = (setting[2] or setting[4] or "").strip(" \t,;=:")
            if key and key.lastgroup and value:
                found[key.lastgroup.replace("_", " ")] = _Declared(value, place)
    if (both := found.pop("both units", None)) and len(units := _PARTS.split(both.text)) == 2:
        for key_name, unit in zip(("x unit", "y unit"), units, strict=True):
            found.setdefault(key_name, _Declared(unit, both.place))
    return found


def _run_on(table: Table, numbers: dict[str, float]) -> Table:
    """As one column, if rows of several values hold just those of the declared axis."""
    first, step = numbers.get("first", numbers.get("start")), numbers.get("step")
    last = numbers.get("last", numbers.get("end"))
    if first is None or not step or any(table.names) or table.values.shape[1] < 2:
        return table
    points = numbers.get("count", 0) if last is None else abs((last - first) / step) + 1
    filled = ~np.isnan(table.values)
    is_full = filled[:-1].all() and np.isfinite(table.values[filled]).all()
    if not is_full or abs(filled.sum() - points) > 0.5 or table.values[0, 0] == first:
        return table
    return Table(
        table.values[filled][:, None],
        [""],
        name=table.name,
        notes=["the values run on from row to row", *table.notes],
        place=lambda row: f"point {row + 1}",
    )


def _contradiction(declared: _Declared, claim: str, fact: str) -> InputError:
    return InputError(
        f"{declared.place} declares {excerpt(claim)[1:-1]}, but the table {fact}; export it again,"
        " or correct that setting if the table was cut on purpose"
    )


def _with_even_axis(
    table: Table, declared: dict[str, _Declared], numbers: dict[str, float]
) -> Table:
    """A lone column, with the axis that a first x and a step or a last x give it."""
    first, step = numbers.get("first", numbers.get("start")), numbers.get("step")
    end = "last" if "last" in numbers else "end"
    points = len(table.values)
    if first is None or points < 2 or not (step or "last" in numbers):
        return table
    last = numbers.get(end, first + (step or 0) * (points - 1))
    # A step is often rounded, and not always given its sign.
    if step and abs(abs(last - first) / abs(step) + 1 - points) > 0.5 + 1e-3 * points:
        claim = f"an axis from {first:.10g} to {last:.10g} in steps of {step:.10g}"
        raise _contradiction(declared[end], claim, f"has {points} points")
    x, cell = rounded_axis(np.linspace(first, last, points)), table.cell
    return replace(
        table,
        values=np.column_stack([x, table.values]),
        names=["", *table.names],
        titles=(),
        axes=[0],
        notes=[f"x runs evenly from {first:.10g} to {last:.10g}, as declared", *table.notes],
        cell=cell and (lambda row, column: cell(row, 0) if column else f"{x[row]:.10g}"),
    )


def _check_ends(table: Table, declared: dict[str, _Declared], numbers: dict[str, float]) -> None:
    x = table.values[np.isfinite(table.values[:, 0]), 0]
    if len(x) < 2 or role_of(table.names[0]) not in ("x", ""):
        return
    slack = 1.5 * np.diff(np.sort(x)).max() + 1e-5 * abs(x).max()
    for key in numbers.keys() & {"first", "last"}:
        if min(abs(x.min() - numbers[key]), abs(x.max() - numbers[key])) > slack:
            claim = f"a {key} x of {numbers[key]:.10g}"
            raise _contradiction(
                declared[key], claim, f"runs from {x.min():.10g} to {x.max():.10g}"
            )


def _with_units(table: Table, declared: dict[str, str]) -> Table:
    names = list(table.names)
    columns = [column for column in range(len(names)) if column not in table.coordinates]
    axes = [column for column in columns if role_of(names[column]) == "x"] or columns[:1]
    if not any(names) and all(is_monotonic(table.values[:, column]) for column in columns[::2]):
        axes = columns[::2] if len(columns) % 2 == 0 else axes
    # A column with a role of its own, or a second unit, is not in y's unit.
    signals = [c for c in columns if c not in axes and role_of(names[c]) in ("", "y")]
    signals = signals[:1] if "second y unit" in declared else signals
    targets = {"x": axes, "y": signals} if len(columns) > 1 else {"y": columns}
    for role, chosen in targets.items():
        unit = declared.get(f"{role} unit", "")
        for column in chosen:
            name = names[column] or declared.get(f"{role} name", "")
            is_told = has_unit(name) or is_unit(name.rpartition(" ")[2] or "name")
            names[column] = name if is_told else with_unit(name, unit)
    return replace(table, names=names)
