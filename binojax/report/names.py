"""The files of a report. Apart from the writers, so that checking a folder imports nothing."""

import re
from collections.abc import Iterable

STORED, RECORD, MODEL, PAGE = "fit.nc", "fit.json", "model.toml", "report.html"
TABLES = ("peaks.csv", "bands.csv", "curves.csv")
FIGURES = ("fit.png", "posterior.png", "health.png")
REPORT = (STORED, RECORD, MODEL, *TABLES, *FIGURES, PAGE)
DATA, COMPARISON = "data.csv", "comparison.csv"


def folder_names(labels: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """A name for each label that any file system takes, and that differs from the others and
    from those `reserved` even where letter case does not count."""
    names, taken = [], {name.casefold() for name in (COMPARISON, *reserved)}
    for label in labels:
        name = base = re.sub(r"[^\w.+-]+", "_", label)[:60].strip("._-") or "unnamed"
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{base}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names
