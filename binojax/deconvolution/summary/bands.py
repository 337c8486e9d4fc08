"""Lines from components. On precise data several components stack to make up one line's shape."""

import math
from collections.abc import Iterator

import numpy as np

from binojax.deconvolution.summary.areas import Line, by_line
from binojax.deconvolution.thresholds import HUMP_RATIO, RESOLVED


def _distance(lines: dict[str, np.ndarray], others: dict[str, np.ndarray]) -> np.ndarray:
    """To each of `others`, along a new last axis: under 1 where the two do not resolve."""
    center, fwhm = lines["centroid"][..., None], lines["fwhm"][..., None]
    apart = np.abs(center - others["centroid"]) / (RESOLVED * np.sqrt(fwhm * others["fwhm"]))
    return np.maximum(apart, np.abs(np.log(fwhm / others["fwhm"])) / math.log(HUMP_RATIO))


def _totals(values: dict[str, np.ndarray], member: np.ndarray) -> dict[str, np.ndarray]:
    """`width` is the fwhm of a Gaussian with the members' combined variance."""
    area = np.where(member, values["area"], 0)
    total = area.sum(-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        centroid = (area * values["centroid"]).sum(-1) / total
        spread = (
            values["fwhm"] ** 2 + 8 * math.log(2) * (values["centroid"] - centroid[..., None]) ** 2
        )
        return {
            "centroid": centroid,
            "area": total,
            "width": np.sqrt((area * spread).sum(-1) / total),
        }


def band_samples(
    samples: dict[str, np.ndarray], best: dict[str, np.ndarray], named: list[str]
) -> list[tuple[list[Line], dict[str, tuple[np.ndarray, np.ndarray]]]]:
    """For each band by rising centroid: its lines, and the samples and MAP value of its
    centroid, area and width. Each line of a multiplet finds its own band.

    The MAP defines the bands. In each sample a component joins the band that it is nearest to,
    so that a band keeps its meaning while its components trade places.
    """
    tables = by_line(samples, named), by_line(best, named)
    labels = list(tables[0])
    if not labels:
        return []
    drawn, modal = (
        {key: np.stack([one[key] for one in table.values()], -1) for key in table[labels[0]]}
        for table in tables
    )
    groups = list(_groups(_distance(modal, modal) < 1))

    def nearest_to(index: int) -> np.ndarray:
        distance = _distance({key: one[..., index] for key, one in drawn.items()}, modal)
        # A weak line may wander by more than its width, and is then still nearest to its own band.
        return np.where(distance.min(-1) < 2, distance.argmin(-1), -1)

    nearest = np.stack([nearest_to(index) for index in range(len(labels))], -1)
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
