"""Each component's lines, and the shares, ratios and centroid of all, taken sample by sample."""

from typing import NamedTuple

import numpy as np

Values = dict[str, np.ndarray]
Label = int | str

# A split peak's centroid lies off its top. This is a Gaussian's shift; a Lorentzian's diverges.
_SPLIT_SHIFT = 1 / np.sqrt(np.pi * np.log(2))


class Line(NamedTuple):
    """A component, by a peak's number from 1 or by name, and which of a multiplet's lines."""

    component: Label
    number: int


def by_component(values: Values, named: list[str]) -> dict[Label, Values]:
    """Each peak's values and then each named component's, under plain names."""
    plain = [name for name in values if "." not in name]
    own: dict[Label, Values] = {
        index + 1: {name: values[name][..., index] for name in plain}
        for index in range(values["center"].shape[-1])
    }
    for label in named:
        keys = [key for key in values if key.startswith(f"{label}.")]
        own[label] = {key.partition(".")[2]: values[key] for key in keys}
    return own


def by_line(values: Values, named: list[str]) -> dict[Line, Values]:
    """The `center`, `centroid`, `fwhm` and `area` of every line, a multiplet's one by one."""
    lines = {}
    for label, own in by_component(values, named).items():
        ends = [name.removeprefix("splitting") for name in own if name.startswith("splitting")]
        ties = {1: (0.0, 1.0)} | {
            int(end or 2): (own[f"splitting{end}"], own[f"ratio{end}"]) for end in ends
        }
        total = sum(ratio for _, ratio in ties.values())
        skew = own.get("asymmetry", 0) if "eta" in own else 0
        for number, (offset, ratio) in sorted(ties.items()):
            lines[Line(label, number)] = {
                "center": own["center"] + offset,
                "centroid": own["center"] + offset + _SPLIT_SHIFT * skew * own["fwhm"],
                "fwhm": own["fwhm"],
                "area": own["area"] * ratio / total,
            }
    return lines


@np.errstate(invalid="ignore", divide="ignore")
def relative_areas(
    values: Values, named: list[str], counted: list[Label], reference: Label
) -> dict[Label, Values]:
    """Each `counted` area's `share` of their total, and its `ratio` to that of `reference`."""
    area = {label: own["area"] for label, own in by_component(values, named).items()}
    total = sum(area[label] for label in counted)
    return {
        label: {"share": area[label] / total, "ratio": area[label] / area[reference]}
        for label in counted
    }


@np.errstate(invalid="ignore", divide="ignore")
def overall_centroid(values: Values, named: list[str], counted: list[Label]) -> np.ndarray:
    lines = [own for line, own in by_line(values, named).items() if line.component in counted]
    area, centroid = (np.array([own[key] for own in lines]) for key in ("area", "centroid"))
    return (area * centroid).sum(0) / area.sum(0)
