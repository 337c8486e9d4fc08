"""From the chosen columns to a checked spectrum, with a note of every step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from binojax.errors import InputError
from binojax.io.clipping import Clip, clip_limits
from binojax.io.columns import Layout
from binojax.io.names import label_of, role_of
from binojax.io.rows import bad_rows, describe_order, fill_gaps, own_rows
from binojax.model.spectrum import (
    Range,
    Spectrum,
    count_faults,
    require_size,
    select_points,
    sorting_order,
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
    rows = own_rows(layout, notes)
    require_size(len(rows), "")
    whole = {"x": rows.astype(float)}
    whole |= {role: table.values[rows, column] for role, column in layout.columns.items()}
    is_log = "transmitted" in whole and _is_log_ratio(layout, whole, treatment.log_ratio)

    keep, selection = select_points(fill_gaps(whole["x"]), treatment.window, treatment.exclude, "")
    notes += selection
    faults = list(value_faults(whole))
    if is_log:
        faults.append((whole["transmitted"] <= 0, "transmitted", "has no logarithm"))
    else:
        faults += count_faults(whole)
    keep &= ~bad_rows(layout, rows, keep, faults, treatment.skip_bad_rows, notes)
    vectors = {role: values[keep] for role, values in whole.items()}
    notes += describe_order(vectors["x"])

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
    # Counted and not listed, or reading a map would take the square of its size.
    used = set(columns.values())
    unused = len(table.filled_columns) - sum(table.filled_in_column[one] > 0 for one in used)
    few = (str(one + 1) for one in table.filled_columns if one not in used)
    listed = ", ".join(few) if unused < 10 else f"{unused} others"
    return ", ".join(taken) + (f"; columns not used: {listed}" if unused else "")


def _is_log_ratio(layout: Layout, vectors: Vectors, asked: bool | None) -> bool:
    """Ion chambers give intensities, whose logarithm is additive; photon counts stay counts."""
    if asked is not None:
        return asked
    role = role_of(layout.table.names[layout.columns["transmitted"]])
    if role in ("itrans", "transmitted"):
        return role == "itrans"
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
        in_order = whole["y"][sorting_order(whole)]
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
    return {"y": np.clip(y, *limits), "censored": censored}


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
    censored = -fields["censored"]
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
    fields |= {"censored": censored, "y_label": "absorbance"}
