"""A study as the nested tables of a study file. Checking one does not load JAX."""

import json
import math
import numbers
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from binojax.errors import InputError
from binojax.io.model_file import read_toml
from binojax.study.plan import SIMULATION_KEYS, Study

MAX_JOBS = 100_000_000
_TOP_KEYS = ("seed", "repeats", "models", "simulate", "truth", "grid", "fit")
_FIT_KEYS = ("models", "peaks", "tolerance", "max_sweeps", "precision")
_WHOLE_RANGES = {"points": (8, 200_000), "incident": (1, 2**53), "peaks": (0, 1000)}


def read_study(source: str | os.PathLike[str] | Mapping[str, Any]) -> Study:
    """Read a study file, or the same tables as a dictionary, where a model may be a `Model`."""
    if isinstance(source, Mapping):
        return _study(source, Path())
    tables = read_toml(source)
    try:
        return _study(tables, Path(source).parent)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _table(place: str, value: Any, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place} must be a table of keys, not {value!r}")
    for key in value.keys() - (keys or value.keys()):
        raise InputError(f"unknown key {key!r}; {place} takes {', '.join(keys or ())}")
    return dict(value)


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads the key constant.level as a table within a table."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _number(name: str, value: Any) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and abs(value) < 1e300):
        raise InputError(f"{name} takes finite numbers, not {value!r}")
    return float(value)


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if _number(name, value) % 1 or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def _setting(name: str, value: Any, models: Mapping[str, Any]) -> Any:
    """In one form, so that 1 and 1.0 are the same job."""
    if name == "model":
        if not isinstance(value, str) or value not in models:
            raise InputError(f"unknown model {value!r}; [models] has {', '.join(models)}")
        return value
    if name in _WHOLE_RANGES:
        return _whole(name, value, *_WHOLE_RANGES[name])
    return [_number(name, one) for one in value] if _is_list(value) else _number(name, value)


def _axis(place: str, name: str, values: Any, models: Mapping[str, Any]) -> list[Any]:
    if not _is_list(values) or not 0 < len(values) <= MAX_JOBS // 100:
        raise InputError(f"{place} must be a list of 1 to {MAX_JOBS // 100:,} values")
    checked = [_setting(name, one, models) for one in values]
    if len(set(map(repr, checked))) < len(checked):
        raise InputError(f"{place} lists a value twice; raise repeats for more spectra")
    return checked


def _model(name: str, given: Any, folder: Path) -> Any:
    if isinstance(given, str | os.PathLike):
        given = read_toml(folder / given)
    if not isinstance(given, Mapping):
        from binojax.model.model import Model

        if not isinstance(given, Model):
            raise InputError(f"models.{name} must be a model file's name or tables, not {given!r}")
        return given
    try:
        return json.loads(json.dumps(given, default=lambda number: number.item()))
    except TypeError, AttributeError, ValueError:
        raise InputError(f"models.{name} may hold only numbers, names and tables") from None


def parse_peaks(text: str, name: str) -> list[int]:
    """The counts in "3", "1:5" or "1,3". `name` is what the user calls them."""
    wanted: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d{1,3})\s*(?::\s*(\d{1,3})\s*)?", part)
        counts = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else ()
        if not counts:
            raise InputError(f"{name} takes a count such as 3 or a range such as 1:5, not {text!r}")
        wanted += counts
    return wanted


def _fit_settings(fit: dict[str, Any]) -> dict[str, Any]:
    if "peaks" in fit:
        peaks = fit["peaks"]
        peaks = parse_peaks(peaks, "fit.peaks") if isinstance(peaks, str) else peaks
        listed = peaks if _is_list(peaks) else [peaks]
        fit["peaks"] = sorted(_axis("fit.peaks", "peaks", listed, {}))
    if "tolerance" in fit:
        fit["tolerance"] = _number("tolerance", fit["tolerance"])
    if "max_sweeps" in fit:
        fit["max_sweeps"] = _whole("max_sweeps", fit["max_sweeps"], 1, 2**30)
    return fit


def _study(spec: Mapping[str, Any], folder: Path) -> Study:
    top = _table("a study", spec, _TOP_KEYS)
    models = {
        str(name): _model(name, one, folder)
        for name, one in _table("[models]", top.get("models", {})).items()
    }
    if not models:
        raise InputError('name at least one model under [models], as in mine = "model.toml"')
    simulate = _table("[simulate]", top.get("simulate", {}), ("x", *SIMULATION_KEYS))
    ends = simulate.pop("x", None)
    ends = _setting("x", ends, models) if _is_list(ends) else []
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError("[simulate] needs the two ends of x, the lower first, as in x = [0, 10]")
    truth = dict(_flat(_table("[truth]", top.get("truth", {}))))
    grid = {
        name: _axis(f"grid.{name}", name, values, models)
        for name, values in _flat(_table("[grid]", top.get("grid", {})))
    }
    for name in (truth.keys() & {"x", *SIMULATION_KEYS}) | (grid.keys() & {"x"}):
        raise InputError(f"{name} belongs under [simulate]")
    fixed = {name: _setting(name, one, models) for name, one in (simulate | truth).items()}
    for name in fixed.keys() & grid.keys():
        raise InputError(f"{name} is both fixed and under [grid]; remove one")
    if "points" not in fixed | grid:
        raise InputError("[simulate] needs the number of points, as in points = 301")
    if "model" not in grid:
        fixed.setdefault("model", next(iter(models)))

    fit = _table("[fit]", top.get("fit", {}), _FIT_KEYS)
    fitted = _axis("fit.models", "model", fit.pop("models", list(models)), models)
    repeats = _whole("repeats", top.get("repeats", 1), 1, MAX_JOBS)
    jobs = repeats * len(fitted) * math.prod(map(len, grid.values()))
    if jobs > MAX_JOBS:
        raise InputError(f"{jobs:,} jobs are more than the limit of {MAX_JOBS:,}; thin the grid")
    seed = _whole("seed", top.get("seed", 0), 0, 2**64 - 1)
    return Study(seed, repeats, models, fixed | {"x": ends}, grid, fitted, _fit_settings(fit))
