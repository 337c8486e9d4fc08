"""Shares, ratios and the centroid of all components, taken sample by sample."""

from collections.abc import Callable

import numpy as np

Values = dict[str, np.ndarray]

# A split peak's centroid lies off its top. This is a Gaussian's shift; a Lorentzian's diverges.
_SPLIT_SHIFT = 1 / np.sqrt(np.pi * np.log(2))


def _area(values: Values, prefix: str) -> np.ndarray:
    return values[f"{prefix}area"]


def _fwhm(values: Values, prefix: str) -> np.ndarray:
    return values[f"{prefix}fwhm"]


def _center(values: Values, prefix: str) -> np.ndarray:
    """A multiplet's `center` is its first line's, so its other lines are weighed in here."""
    splitting = f"{prefix}splitting"
    lines = [
        (values[name], values[f"{prefix}ratio{name.removeprefix(splitting)}"])
        for name in values
        if name.startswith(splitting) and "." not in name.removeprefix(prefix)
    ]
    moment = sum(offset * ratio for offset, ratio in lines)
    center = values[f"{prefix}center"]
    if f"{prefix}asymmetry" in values and f"{prefix}eta" in values:
        center = center + _SPLIT_SHIFT * values[f"{prefix}asymmetry"] * _fwhm(values, prefix)
    return center + moment / (1 + sum(ratio for _, ratio in lines))


def _each(
    quantity: Callable[[Values, str], np.ndarray], values: Values, named: list[str]
) -> np.ndarray:
    """Of each peak and then each named component, along a last axis."""
    others = [quantity(values, f"{name}.")[..., None] for name in named]
    return np.concatenate([quantity(values, ""), *others], -1)


def components(values: Values, named: list[str]) -> Values:
    """The centroid, fwhm and area of each peak and then each named component."""
    quantities = {"center": _center, "fwhm": _fwhm, "area": _area}
    return {name: _each(quantity, values, named) for name, quantity in quantities.items()}


@np.errstate(invalid="ignore", divide="ignore")
def relative_areas(values: Values, named: list[str], reference: int) -> Values:
    """Each area's `share` of the total, and its `ratio` to the one at index `reference`."""
    area = _each(_area, values, named)
    return {"share": area / area.sum(-1, keepdims=True), "ratio": area / area[..., [reference]]}


@np.errstate(invalid="ignore", divide="ignore")
def overall_centroid(values: Values, named: list[str]) -> np.ndarray:
    area = _each(_area, values, named)
    return (area * _each(_center, values, named)).sum(-1) / area.sum(-1)
