"""Counts in the channels of an analyser, against the energy that its calibration gives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.blocks import is_monotonic
from binojax.io.names import with_unit
from binojax.io.table import Table, rounded_axis


def channel_table(
    counts: np.ndarray, first: float, calibration: Sequence[float], unit: str, **fields: Any
) -> Table:
    """`calibration` is a polynomial in the channel's number, from its constant term up."""
    channels = first + np.arange(len(counts))
    terms = np.trim_zeros(np.array(calibration, float), "b").tolist()
    # Programs write zeros, or the identity, for an analyser that was never calibrated.
    if len(terms) < 2 or terms == [0, 1]:
        columns, names = [channels, counts], ["channel", "counts"]
        note = "the file has no energy calibration"
    else:
        with np.errstate(all="ignore"):
            energy = rounded_axis(np.polynomial.polynomial.polyval(channels, terms))
        columns = [energy, counts, channels]
        names = [with_unit("energy", unit), "counts", "channel"]
        note = "x is from the file's calibration; --x channel gives the channels"
        if len(counts) > 1 and not is_monotonic(energy):
            fields["doubt"] = "the file's calibration turns back on itself; give --x channel"
    if not len(counts):
        raise InputError("the file holds no counts; export it again")
    return Table(
        np.column_stack(columns),
        names,
        axes=[0],
        signals=[1],
        notes=[note],
        place=lambda row: f"channel {first + row:.0f}",
        **fields,
    )


def line_through(pairs: np.ndarray, start: int) -> list[float]:
    """The calibration from pairs of channel and energy, whose first line has the index `start`."""
    if len(pairs) % 2 or not np.isfinite(pairs).all():
        raise InputError(
            f"line {start + 1}: the calibration is not pairs of channel and energy;"
            " correct it, or delete that section to read channels"
        )
    channels, energies = pairs[::2], pairs[1::2]
    if len(np.unique(channels)) < 2:
        return []
    return np.polyfit(channels, energies, 1)[::-1].tolist()
