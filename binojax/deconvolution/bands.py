"""Lines from components. On precise data several components stack to make up one line's shape."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from binojax.deconvolution.areas import components

# Two equal Gaussians show a dip between them from 0.85 fwhm on.
_RESOLVED = 0.8
# A component this much broader than another is something that it stands on, not its wings.
_WIDTH_RATIO = 6.0


def _distance(center: np.ndarray, fwhm: np.ndarray, others: dict[str, np.ndarray]) -> np.ndarray:
    """To each of `others`, along a new last axis: under 1 where the two do not resolve."""
    center, fwhm = center[..., None], fwhm[..., None]
    apart = np.abs(center - others["center"]) / (_RESOLVED * np.sqrt(fwhm * others["fwhm"]))
    return np.maximum(apart, np.abs(np.log(fwhm / others["fwhm"])) / math.log(_WIDTH_RATIO))


def _totals(values: dict[str, np.ndarray], member: np.ndarray) -> dict[str, np.ndarray]:
    """`width` is the fwhm of a Gaussian with the members' combined variance."""
    area = np.where(member, values["area"], 0)
    total = area.sum(-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        centroid = (area * values["center"]).sum(-1) / total
        spread = (
            values["fwhm"] ** 2 + 8 * math.log(2) * (values["center"] - centroid[..., None]) ** 2
        )
        return {
            "centroid": centroid,
            "area": total,
            "width": np.sqrt((area * spread).sum(-1) / total),
        }


def band_samples(
    samples: dict[str, np.ndarray], best: dict[str, np.ndarray], named: list[str]
) -> list[tuple[list[Any], dict[str, tuple[np.ndarray, np.ndarray]]]]:
    """For each band by rising centroid: its members (a peak's number from 1, or a component's
    name), and the samples and MAP value of its centroid, area and width.

    The MAP defines the bands. In each sample a component joins the band that it is nearest to,
    so that a band keeps its meaning while its components trade places.
    """
    drawn, modal = components(samples, named), components(best, named)
    labels = [*range(1, len(best["center"]) + 1), *named]
    if not labels:
        return []
    distance = _distance(drawn["center"], drawn["fwhm"], modal)
    groups = list(_groups(_distance(modal["center"], modal["fwhm"], modal) < 1))
    # A weak line may wander by more than its width, and is then still nearest to its own band.
    nearest = np.where(distance.min(-1) < 2, distance.argmin(-1), -1)
    bands = []
    for member in groups:
        at_map, sampled = (
            _totals(modal, member),
            _totals(drawn, np.isin(nearest, np.flatnonzero(member))),
        )
        members = [labels[index] for index in np.flatnonzero(member)]
        bands.append((members, {name: (sampled[name], at_map[name]) for name in sampled}))
    return sorted(bands, key=lambda band: float(band[1]["centroid"][1]))


def _groups(touching: np.ndarray) -> Iterator[np.ndarray]:
    for _ in range(len(touching).bit_length()):
        touching = touching @ touching
    yield from np.unique(touching, axis=0)
