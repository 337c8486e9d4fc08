"""The options that say how to read a spectrum, shared by the commands that read one."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from binojax.errors import InputError


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel="Reading", show_default=False
    )


X = Annotated[str | None, _option("--x", "COL", "Column of x: name, number from 1, or none.")]
Y = Annotated[str | None, _option("--y", "COL", "Column of the signal.")]
Error = Annotated[str | None, _option("--error", "COL", "Column of y's sd, or none.")]
Incident = Annotated[str | None, _option("--incident", "COL", "Column of incident counts, or i0.")]
Absorbed = Annotated[str | None, _option("--absorbed", "COL", "Column of absorbed counts.")]
Transmitted = Annotated[
    str | None, _option("--transmitted", "COL", "Column of transmitted counts, or itrans.")
]
SpectrumName = Annotated[
    str | None, _option("--spectrum", "NAME", "Which of several spectra: a name, or a number.")
]
Dataset = Annotated[str | None, _option("--dataset", "PATH", "HDF5 path, sheet or OPUS block.")]
Window = Annotated[str | None, _option("--window", "LO:HI", "Keep this range of x, with its ends.")]
Exclude = Annotated[
    list[str] | None, _option("--exclude", "LO:HI", "Leave out this range of x. Repeatable.")
]
Clip = Annotated[
    str | None,
    _option("--clip", "HI|LO:HI|off", "The instrument's limits of y. Found if not given."),
]
Transmittance = Annotated[
    str | None,
    _option("--transmittance", "fraction|percent|keep", "Turn y into absorbance, or keep it."),
]
LogRatio = Annotated[
    bool | None,
    _option("--log-ratio/--no-log-ratio", None, "Take ln(i0/itrans), or the absorbed fraction."),
]
SkipBadRows = Annotated[
    bool, _option("--skip-bad-rows", None, "Leave out, and list, rows that would be refused.")
]
Separator = Annotated[
    str | None, _option("--separator", "CHAR|tab|space", "What separates the columns of text.")
]
Decimal = Annotated[str | None, _option("--decimal", ".|,", "The decimal mark of text.")]

_PASSED_ON = (
    *("x", "y", "error", "incident", "absorbed", "transmitted", "spectrum", "dataset"),
    *("transmittance", "dips", "log_ratio", "skip_bad_rows", "separator", "decimal"),
)


def read_keywords(parameters: Mapping[str, Any] | None = None, **named: Any) -> dict[str, Any]:
    """The keywords for `read`, from a command's parameters (`ctx.params`) or given by name.

    A parameter is named after its flag. Those that do not concern reading are ignored.
    """
    given = {k: v for k, v in {**(parameters or {}), **named}.items() if v is not None}
    keywords = {key: given[key] for key in _PASSED_ON if key in given}
    if "transmittance" in given:
        keywords["transmittance"] = given["transmittance"].lower()
    if "window" in given:
        keywords["window"] = parse_range(given["window"], "--window")
    if given.get("exclude"):
        keywords["exclude"] = [parse_range(text, "--exclude") for text in given["exclude"]]
    if "clip" in given:
        text = given["clip"]
        switch = {"off": False, "none": False, "auto": True}.get(text.lower())
        limits = text if ":" in text else f":{text}"
        keywords["clip"] = parse_range(limits, "--clip") if switch is None else switch
    return keywords


def parse_range(text: str, flag: str) -> tuple[float, float]:
    """Read `LO:HI`. An end that is left out is open."""
    try:
        lo, hi = (end.strip().replace("−", "-") for end in text.split(":"))
        bounds = float(lo or "-inf"), float(hi or "inf")
    except ValueError:
        bounds = math.nan, math.nan
    if any(map(math.isnan, bounds)):
        raise InputError(f"{flag} takes two numbers as LO:HI, such as -4.2:6.3, not {text!r}")
    return bounds


def parse_grid(text: str) -> tuple[float, float, int]:
    """Read `LO:HI:N`."""
    ends, _, count = text.rpartition(":")
    if ":" in ends and count.isdecimal() and int(count) >= 2:
        low, high = parse_range(ends, "--grid")
        if -math.inf < low < high < math.inf:
            return low, high, int(count)
    raise InputError(f"--grid takes LO:HI:N, rising and with N at least 2, not {text!r}")
