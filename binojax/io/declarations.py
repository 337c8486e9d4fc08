"""What the settings above a table declare about it: its units, its length and its axis."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic
from binojax.io.grid import Grid, parse_number
from binojax.io.names import bare_name, has_unit, is_unit, role_of, with_unit
from binojax.io.table import Table, excerpt, rounded_axis

_AXIS = r"(angle|energy|x|2theta|wavelength|wavenumber)?"
# Keys in lower case, with only their letters and digits. Horiba's axis 0 is the intensity.
_KEYS = {
    "x unit": r"x(axis)?units?|axisunit1|abscissa(units?)?",
    "y unit": r"y(axis)?units?|axisunit0|dataunit|ordinate(units?)?",
    "both units": r"units?",
    "y kind": r"(data|y(axis)?|ordinate|photometric|spectrum)(type|mode|format)|yaxis|quantity",
    "second y unit": r"y2units?",
    "x name": r"x(axis)?label|xaxismode",
    "y name": r"y(axis)?label",
    "count": r"(n|total|(num(ber)?|no)(of)?)?(data)?(points|pts)|pointcount|numberofxvalues"
    r"|numberofpixelsin(processed)?spectrum",
    "first": r"firstx(value)?",
    "last": r"lastx(value)?",
    "start": rf"x?start{_AXIS}|{_AXIS}start",
    "end": rf"x?(end|stop){_AXIS}|{_AXIS}(end|stop)",
    "step": r"deltax|x?step(size|width)?",
    "mode": r"\w*(mode|type)",
}
_KEY = re.compile(
    "|".join(f"(?P<{key.replace(' ', '_')}>{pattern})" for key, pattern in _KEYS.items())
)
_SETTING = re.compile(r"([^:=,;\t]{1,60})[:=,;\t]+(.*)|(.{1,60}?) +(\S+)")
_PARTS = re.compile(r"\s*[,;\t]\s*")
# The gap after a number where another setting starts, as in "Start=10, End=80".
_NEXT_SETTING = re.compile(r"(?<=\d)(?:[,;\s]+|( \S+)[,;]\s*)(?=[^\W\d][^\d:=,;]*[:=])")
_KEY_UNIT = re.compile(r"[(\[](?!\d+[)\]])([^()\[\]]*)[)\]]")
_TIME_UNIT = re.compile(r"m?s")
_MOST_LINES = 2000
_FEWEST_POINTS = 5


@dataclass(frozen=True)
class _Declared:
    text: str
    place: str
    key_unit: str = ""

    @property
    def unit(self) -> str:
        return self.key_unit or self.text.partition(" ")[2].strip(" ()[]")

    @property
    def number(self) -> float | None:
        word = re.split(r"[\s(\[]", self.text, maxsplit=1)[0]
        grouped = re.fullmatch(r"\d{1,3}(,\d{3})+", word)
        value = parse_number(word if grouped else word.replace(",", "."), ".")
        return value if value is not None and np.isfinite(value) else None


def with_declarations(
    table: Table, grid: Grid, above: range, other_counts: Collection[int] = (), alone: bool = True
) -> Table:
    """`table` with the declared units and axis. Refuses one that contradicts its settings.

    A declared count may also be among `other_counts`, such as that of the whole file. Unless
    the table is `alone` under its settings, their start and end may span other tables too.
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
        if alone and numbers.keys() >= {"start", "end"}:
            _check_range(table, declared["end"], sorted([numbers["start"], numbers["end"]]))
    texts = {key: item.text for key, item in declared.items()}
    return _with_units(table, texts) if texts else table


def check_lone_counts(grid: Grid, blocks: list[np.ndarray]) -> None:
    """Refuses a table of several columns whose rows are not as many as the number above it."""
    starts = [0, *(block[-1] + 1 for block in blocks)]
    counts = [
        (row, int(grid.values[row, 0]), len(block))
        for start, block in zip(starts, blocks, strict=False)
        if grid.extents[block[0]] > 1
        and (row := _lone_number(grid, range(start, block[0]))) is not None
    ]
    # Stacked tables may be labelled by numbers, such as temperatures, none of which counts.
    if len(blocks) > 1 and not any(count == rows for _, count, rows in counts):
        return
    for row, count, rows in counts:
        if count != rows:
            raise InputError(
                f"{grid.row_word} {row + 1} seems to count {count} points, but {rows} rows follow;"
                f" export it again, or delete that {grid.row_word} if no rows are missing"
            )


def _lone_number(grid: Grid, above: range) -> int | None:
    """The row of the header's only bare number, if it is whole and just above the table."""
    filled = [row for row in above[-_MOST_LINES:] if grid.line(row).strip(" \t,;")]
    bare = [row for row in filled if grid.is_value[row, 0] and not grid.is_text[row].any()]
    # Rows of names and of units may stand between.
    if len(bare) != 1 or bare[0] not in filled[-3:]:
        return None
    row = bare[0]
    is_setting = row > 0 and grid.line(row - 1).rstrip().endswith((":", "="))
    is_whole = grid.line(row).strip(' \t,;"').isdecimal()
    return (
        row if is_whole and not is_setting and _FEWEST_POINTS <= grid.values[row, 0] < 1e7 else None
    )


def _read_declarations(grid: Grid, above: range) -> dict[str, _Declared]:
    found = {}
    for row in above:
        line, place = grid.line(row)[:200].replace('"', "").strip(), f"{grid.row_word} {row + 1}"
        # PerkinElmer lists the two units, with no keys, after this mark.
        if line == "#GR" and row + 2 in above:
            found["x unit"] = _Declared(grid.line(row + 1).strip(), place)
            found["y unit"] = _Declared(grid.line(row + 2).strip(), place)
        # A number in the first key, as in "Region 2 Points: 50", ends no setting.
        cut = mark.end() if (mark := re.search("[:=]", line)) else len(line)
        parts = (line[:cut] + _NEXT_SETTING.sub(r"\1\n", line[cut:])).split("\n")
        for setting in filter(None, map(_SETTING.fullmatch, parts)):
            words = (setting[1] or setting[3]).lower()
            key = _KEY.fullmatch(re.sub(r"[\W_]", "", _KEY_UNIT.sub("", words)))
            value = (setting[2] or setting[4] or "").strip(" \t,;=:")
            if key and key.lastgroup and value and (name := _kind(key.lastgroup, value)):
                found[name] = _Declared(value, place, "".join(_KEY_UNIT.findall(words)))
    if (both := found.pop("both units", None)) and len(units := _PARTS.split(both.text)) == 2:
        for key_name, unit in zip(("x unit", "y unit"), units, strict=True):
            found.setdefault(key_name, _Declared(unit, both.place))
    return found


def _kind(group: str, value: str) -> str:
    """What a setting declares. A type or a mode tells y's unit only if its value is one."""
    key = group.replace("_", " ")
    if key not in ("y kind", "mode") and (key != "both units" or _PARTS.search(value)):
        return key
    # "Transmission" is how a sample was measured, and so is a mode of "transmittance".
    is_named = key != "mode" and bare_name(value) in ("transmittance", "absorbance", "abs")
    is_percent = role_of(value) == "transmittance" and re.search("%|percent", value.lower())
    return "y kind" if is_named or is_percent else ""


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
        " or delete that setting if the table is as it should be"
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


def _check_range(table: Table, end: _Declared, ends: list[float]) -> None:
    """A start and an end must be those of a column, unless they are of another quantity."""
    x, unit = table.values[np.isfinite(table.values[:, 0]), 0], end.unit
    if len(x) < 2 or ends[0] == ends[1] or role_of(table.names[0]) not in ("x", ""):
        return
    if own := _KEY_UNIT.search(table.names[0]):
        is_of_x = not unit or bare_name(unit) == bare_name(own[1])
    else:
        is_of_x = is_unit(unit) and not _TIME_UNIT.fullmatch(unit)
    # A date or a clock's seconds dwarf any axis.
    if not is_of_x or ends[0] > 1e3 * abs(x).max():
        return
    for index, column in enumerate(table.values.T):
        if (values := np.sort(column[np.isfinite(column)])).size > 1:
            # The range that was asked for is seldom just that of the calibrated pixels.
            step = max(values[1] - values[0], values[-1] - values[-2])
            is_axis = index == 0 or is_monotonic(column)
            slack = max(1.5 * step * is_axis, 0.01 * (ends[1] - ends[0]))
            if np.allclose(values[[0, -1]], ends, rtol=0, atol=slack):
                return
    claim = f"a range of {ends[0]:.10g} to {ends[1]:.10g}"
    raise _contradiction(end, claim, f"runs from {x.min():.10g} to {x.max():.10g}")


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
            # The kind of data is the instrument's setting, which a column's own name overrules.
            is_open = not role_of(name) or bare_name(name) in ("y", "intensity", "signal")
            kind = declared.get("y kind", "") if role == "y" and is_open else ""
            if role_of(kind) == "transmittance":
                kind = "%T" if re.search("%|percent", kind.lower()) else "transmittance"
            names[column] = name if is_told else with_unit(name, unit or kind)
    return replace(table, names=names)
