"""From the chosen columns to a checked spectrum, with a note of every step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from binojax.errors import InputError
from binojax.io.clipping import Clip, clip_limits
from binojax.io.columns import Layout, abridge
from binojax.io.names import label_of, role_of
from binojax.io.table import excerpt
from binojax.model.spectrum import (
    Fault,
    Range,
    Spectrum,
    count_faults,
    require_size,
    select_points,
    value_faults,
)

Transmittance = Literal["auto", "fraction", "percent", "keep"]
Vectors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Treatment:
    """The keywords of `read` that act on the values of the chosen columns."""

    window: Range | None
    exclude: Sequence[Range]
    clip: Clip
    transmittance: Transmittance
    log_ratio: bool | None
    skip_bad_rows: bool


def to_spectrum(layout: Layout, treatment: Treatment, name: str, notes: list[str]) -> Spectrum:
    table = layout.table
    notes = [_describe_columns(layout), *notes, *table.notes]
    rows = _own_rows(layout, notes)
    require_size(len(rows), "")
    whole = {"x": rows.astype(float)}
    whole |= {role: table.values[rows, column] for role, column in layout.columns.items()}
    is_log = "transmitted" in whole and _is_log_ratio(layout, whole, treatment.log_ratio)

    keep, selection = select_points(_fill_gaps(whole["x"]), treatment.window, treatment.exclude, "")
    notes += selection
    faults = list(value_faults(whole))
    if is_log:
        faults.append((whole["transmitted"] <= 0, "transmitted", "has no logarithm"))
    else:
        faults += count_faults(whole)
    keep &= ~_bad_rows(layout, rows, keep, faults, treatment.skip_bad_rows, notes)
    vectors = {role: values[keep] for role, values in whole.items()}
    notes += _describe_order(vectors["x"])

    fields: dict[str, Any]
    if "y" in vectors:
        fields = _signal(layout, vectors, whole, treatment, notes)
    else:
        fields = _absorption(vectors, is_log, notes)
        if not isinstance(treatment.clip, bool | None):
            fields |= _censor(fields["y"], clip_limits(fields["y"], treatment.clip), notes)
    x_label = _label(layout, "x") if "x" in layout.columns else "row"
    return Spectrum(**(vectors | fields), name=name, x_label=x_label, notes=notes)


def _label(layout: Layout, role: str) -> str:
    name = label_of(layout.table.names[layout.columns[role]])
    return "".join(filter(str.isprintable, name)) or role


def _describe_columns(layout: Layout) -> str:
    table, columns = layout.table, layout.columns
    taken = [] if "x" in columns else ["x is the row index from 0"]
    taken += [
        f"{role} is {table.describe(columns[role])}"
        for role in sorted(columns, key=lambda role: (role != "x", columns[role]))
    ]
    filled = np.flatnonzero(~np.isnan(table.values).all(axis=0))
    unused = [str(column + 1) for column in filled if column not in columns.values()]
    return ", ".join(taken) + (f"; columns not used: {abridge(unused)}" if unused else "")


def _own_rows(layout: Layout, notes: list[str]) -> np.ndarray:
    """Without the rows that only a longer spectrum beside this one fills."""
    table = layout.table
    is_filled = ~np.isnan(table.values)
    own = is_filled[:, list(layout.columns.values())].any(axis=1)
    measured = np.flatnonzero(is_filled[:, layout.signal])
    if not measured.size:
        raise InputError(f"{table.describe(layout.signal)} is empty; choose another column")
    beside = np.delete(is_filled, list(layout.columns.values()), axis=1).any(axis=1)
    index = np.arange(len(own))
    absent = (beside | ~own) & ((index < measured[0]) | (index > measured[-1]))
    # Arrays mark nothing as empty, so there a lone NaN is a fault like any other.
    absent &= beside if table.cell is None else True
    if "x" in layout.columns:
        absent |= ~own & beside
    if (absent & own).any():
        first = table.place(int((absent & own).argmax()))
        notes.append(
            f"left out {(absent & own).sum()} rows past this spectrum's ends, from {first}"
        )
    return index[~absent]


def _fill_gaps(x: np.ndarray) -> np.ndarray:
    """Place rows with no readable x between their neighbours, to tell if a window holds them."""
    known = np.flatnonzero(np.isfinite(x))
    if len(known) in (0, len(x)):
        return np.nan_to_num(x, posinf=0, neginf=0)
    return np.interp(np.arange(len(x)), known, x[known])


def _bad_rows(
    layout: Layout,
    rows: np.ndarray,
    wanted: np.ndarray,
    faults: Iterable[Fault],
    skip: bool,
    notes: list[str],
) -> np.ndarray:
    """Mask the `wanted` rows that are at fault if they may be skipped; else refuse the first."""
    table = layout.table
    if table.misaligned is not None:
        faults = [(table.misaligned[rows], "", ""), *faults]
    bad = wanted & np.any([mask for mask, _, _ in faults], axis=0)
    if not bad.any():
        return bad
    if skip and (wanted & ~bad).any():
        places = abridge([table.place(row) for row in rows[bad]])
        notes.append(f"left out {bad.sum()} bad rows: {places}")
        return bad
    first = bad.argmax()
    row = rows[first]
    role, cause = next((role, cause) for mask, role, cause in faults if mask[first])
    if role:
        column = layout.columns[role]
        cell = table.cell(row, column) if table.cell else f"{table.values[row, column]:.10g}"
        subject = f"{role} ({table.describe(column)})"
        cause = f"{subject} = {excerpt(cell)} {cause}" if cell else f"{subject} is empty"
    else:
        cause = "the row has more or fewer cells than the others"
    others = f" ({bad.sum() - 1} more rows are bad)" if bad.sum() > 1 else ""
    hint = "; for intensities that are not counts give --log-ratio" if "itrans >" in cause else ""
    raise InputError(
        f"{table.place(row)}: {cause}{others}; correct it, or leave it out with --window,"
        f" --exclude or --skip-bad-rows{hint}"
    )


def _describe_order(x: np.ndarray) -> list[str]:
    steps = np.diff(x)
    if (steps > 0).all() or (steps < 0).all():
        return []
    repeats = len(x) - len(np.unique(x))
    if repeats:
        return [f"{repeats} rows repeat an x; all rows are sorted by x and taken as one spectrum"]
    return ["x neither rises nor falls throughout; the rows are sorted by x"]


def _is_log_ratio(layout: Layout, vectors: Vectors, asked: bool | None) -> bool:
    """Ion chambers give intensities, whose logarithm is additive; photon counts stay counts."""
    if asked is not None:
        return asked
    roles = [role_of(layout.table.names[layout.columns["transmitted"]])]
    if roles[0] in ("itrans", "transmitted"):
        return roles[0] == "itrans"
    values = np.nan_to_num([vectors["incident"], vectors["transmitted"]])
    return bool((values != np.round(values)).any())


def _absorption(vectors: Vectors, is_log: bool, notes: list[str]) -> dict[str, Any]:
    incident, quantity = vectors["incident"], "absorbed"
    if "transmitted" in vectors:
        transmitted, quantity = vectors.pop("transmitted"), "transmitted"
        vectors["absorbed"] = incident - transmitted
    if is_log:
        notes.append("y is ln(i0/itrans), the logarithm of incident over transmitted")
        y = np.log(incident / transmitted)
        return {"y": y, "quantity": "log_ratio", "y_label": "ln(i0/itrans)"}
    notes.append("y is the absorbed fraction of the incident counts")
    y = vectors["absorbed"] / incident
    return {"y": y, "quantity": quantity, "y_label": "absorbed fraction"}


def _signal(
    layout: Layout,
    vectors: Vectors,
    whole: Mapping[str, np.ndarray],
    treatment: Treatment,
    notes: list[str],
) -> dict[str, Any]:
    fields: dict[str, Any] = vectors | {"y_label": _label(layout, "y")}
    if "censored" not in vectors or treatment.clip is not True:
        in_order = whole["y"][np.lexsort((whole["y"], whole["x"]))]
        fields |= _censor(vectors["y"], clip_limits(in_order, treatment.clip), notes)
    if "incident" in vectors:
        notes.append("y is divided by incident")
        _rescale(fields, fields["y"] / fields["incident"], 1 / fields["incident"])
        fields |= {
            "incident": None,
            "y_label": f"{fields['y_label']} / {_label(layout, 'incident')}",
        }
    name = layout.table.names[layout.signal]
    if treatment.transmittance in ("fraction", "percent"):
        _to_absorbance(fields, treatment.transmittance, notes)
    elif role_of(name) == "transmittance":
        typical = np.percentile(whole["y"][np.isfinite(whole["y"])], 90)
        # Mössbauer counts are often headed "transmission" too.
        if treatment.transmittance == "keep" or typical > 150 or "incident" in vectors:
            notes.append("y is transmission, kept as it is: absorption shows as dips")
        else:
            is_percent = "%" in name or "percent" in name.lower() or typical > 1.5
            _to_absorbance(fields, "percent" if is_percent else "fraction", notes)
    return fields


def _censor(y: np.ndarray, limits: tuple[float, float], notes: list[str]) -> dict[str, Any]:
    censored = (y >= limits[1]).astype(int) - (y <= limits[0])
    for side, word, limit in ((-1, "lower", limits[0]), (1, "upper", limits[1])):
        if count := (censored == side).sum():
            notes.append(
                f"{count} values clipped at the {word} limit {limit:.10g} count as censored"
                " (--clip off takes them as measured)"
            )
    return {"y": np.clip(y, *limits), "censored": censored if censored.any() else None}


def _rescale(fields: dict[str, Any], y: np.ndarray, slope: np.ndarray) -> None:
    fields["y"] = y
    if "error" in fields:
        fields["error"] = fields["error"] * slope


def _to_absorbance(fields: dict[str, Any], unit: str, notes: list[str]) -> None:
    """Bands add up in absorbance, and not in transmittance."""
    values = fields["y"]
    if not (values > 0).any():
        raise InputError(
            "no transmittance is above zero; give --transmittance keep to fit it as is"
        )
    notes.append(
        f"y is transmittance ({unit}), turned into absorbance -log10(T);"
        " --dips or --transmittance keep fits it as it is"
    )
    censored = np.zeros(len(values)) if fields.get("censored") is None else -fields["censored"]
    if (values <= 0).any():
        # Readings below zero show the size of the noise; no absorbance past it was measured.
        floor = max(np.median(-values[values <= 0]), values[values > 0].min())
        censored[values <= floor] = 1
        notes.append(
            f"{(values <= floor).sum()} transmittances at or below {floor:.4g} are lost in the"
            " noise about zero, and count as censored"
        )
        values = np.maximum(values, floor)
    full = 100 if unit == "percent" else 1
    _rescale(fields, np.log10(full / values), 1 / (np.log(10) * values))
    fields |= {"censored": censored if censored.any() else None, "y_label": "absorbance"}
