"""From the fits of its spectra to the result of a series."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from binojax.deconvolution.summary.result import PEAK_QUANTITIES, Interval
from binojax.errors import InputError
from binojax.model.spectrum import Spectrum
from binojax.series.member import REMARKS, Member
from binojax.series.result import SeriesResult
from binojax.series.series import Series
from binojax.series.tracking import Peaks, track

_FIELDS = len(Interval._fields)


def _peaks(member: Member) -> Peaks:
    center, fwhm, height = (
        member.values.get(name, np.zeros((0, _FIELDS))) for name in ("center", "fwhm", "height")
    )
    return Peaks(center[:, 0], center[:, 1], fwhm[:, 0], height[:, 0])


def assemble(
    series: Series,
    members: Sequence[Member],
    model: dict[str, Any],
    choices: dict[str, str],
    settings: dict[str, Any],
    shared: tuple[str, ...] = (),
) -> SeriesResult:
    """The peaks of separate fits are tracked. Those of a joint fit are in one order already."""
    if all("error" in one.remarks for one in members):
        raise InputError(f"no spectrum could be fitted; the first: {members[0].remarks['error']}")
    curves = np.concatenate([one.curves for one in members], axis=1)
    peaks = list(map(_peaks, members))
    tracks = [np.arange(len(one.center)) for one in peaks]
    if not shared:
        tracks = track(peaks, series.coordinates.cells, np.ptp(curves[0]))

    count = 1 + max(one.max(initial=-1) for one in tracks)
    found = sorted({name for one in members for name in one.values}, key=lambda k: ("." in k, k))
    values = {
        name: np.full((len(series), *[count] * ("." not in name), _FIELDS), np.nan)
        for name in dict.fromkeys([*PEAK_QUANTITIES, *found])
    }
    most = int(max(one.free_energy[:, 0].max(initial=0) for one in members))
    energies = np.full((len(series), most + 1, 2), np.nan)
    for index, member in enumerate(members):
        energies[index, member.free_energy[:, 0].astype(int)] = member.free_energy[:, 1:]
        for name, one in member.values.items():
            values[name][index, ... if "." in name else tracks[index]] = one

    first, *others = (one for one in series if isinstance(one, Spectrum))
    # Columns named "50K" and "60K" do not say what was measured.
    y_label = first.y_label if all(one.y_label == first.y_label for one in others) else "signal"
    return SeriesResult(
        name=series.name,
        names=series.names,
        coordinates=series.coordinates,
        x_label=first.x_label,
        y_label=y_label,
        values=values,
        energies=energies,
        curves=curves,
        points=np.array([one.curves.shape[1] for one in members]),
        outliers=np.array([one.outliers for one in members]),
        remarks={key: [one.remarks.get(key, "") for one in members] for key in REMARKS},
        model=model,
        choices=choices,
        settings=settings,
        notes=first.notes,
        shared=shared,
    )
