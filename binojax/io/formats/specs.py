"""The .xy export of SpecsLab: a table of energy and count rate for each region and scan."""

import re
from dataclasses import replace

import numpy as np

from binojax.io.table import Table
from binojax.io.tabulate import block_table
from binojax.io.text import Text, leading_number, require_count

_SETTING = re.compile(r"\s*#\s*([^:]+):(.*)")


def specs_tables(text: Text) -> list[Table]:
    if not text.has(r"#\s*ColumnLabels:\s*energy"):
        return []
    grid = text.grid()
    filled = np.flatnonzero(grid.extents)
    comments = np.cumsum([line.lstrip().startswith("#") for line in text.lines])
    tables: list[Table] = []
    settings: dict[str, str] = {}
    end = 0
    for run in np.split(filled, np.flatnonzero(np.diff(comments[filled])) + 1)[: len(filled)]:
        above, end = range(end, run[0]), int(run[-1]) + 1
        matches = filter(None, (_SETTING.match(text.lines[row]) for row in above))
        own = {match[1].strip(): match[2].strip(" \t,;") for match in matches}
        settings |= own
        # The curves that the program's own fits add have no labels.
        if "ColumnLabels" not in own:
            continue
        rows = run[0] + np.flatnonzero(grid.widths[run[0] : end])
        labels = re.split(r"[\s,;]+", own["ColumnLabels"])
        table = block_table(
            grid, rows, above, range(0), dict(enumerate([_axis(settings), *labels[1:]]))
        )
        if "Values/Curve" in settings:
            declared = leading_number(settings["Values/Curve"], "Values/Curve")
            require_count(len(table.values), declared, f"Values/Curve above line {run[0] + 1}")
        errors = [c for c, name in enumerate(table.names) if name.lower().startswith("error")]
        if len(table.names) > 1:
            tables.append(
                replace(
                    table,
                    name=settings.get("Region", ""),
                    axes=[0],
                    signals=[1],
                    errors={1: errors[0]} if errors else {},
                    is_auxiliary=not labels[1:2] or not labels[1].startswith("count"),
                )
            )
    return tables


def _axis(settings: dict[str, str]) -> str:
    is_kinetic = {"yes": "kinetic energy", "no": "binding energy"}
    name = is_kinetic.get(settings.get("Kinetic Energy Axis", ""), "energy")
    return f"{settings.get('Energy Axis', name).lower()} (eV)"
