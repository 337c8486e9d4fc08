"""One measured or simulated spectrum. NumPy only, so that reading a file does not load JAX."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

MAX_POINTS = 1_000_000

Quantity = Literal["signal", "absorbed", "transmitted", "log_ratio"]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Values `y` against rising `x`, in float64.

    `quantity` says what `y` is: a plain "signal" (counts, absorbance, ...); the absorbed fraction
    `absorbed / incident`, from "absorbed" or "transmitted" counts; or the "log_ratio"
    ln(i0 / itrans). All but the first keep `incident` and `absorbed` for the binomial model.
    `error` is the standard deviation of `y`. `censored` is +1 (-1) where `y` is clipped at an
    instrument's upper (lower) limit, else 0. `notes` say how the data were read.
    """

    x: np.ndarray
    y: np.ndarray
    incident: np.ndarray | None = None
    absorbed: np.ndarray | None = None
    error: np.ndarray | None = None
    censored: np.ndarray | None = None
    quantity: Quantity = "signal"
    name: str = ""
    x_label: str = "x"
    y_label: str = "y"
    notes: tuple[str, ...] = ()
