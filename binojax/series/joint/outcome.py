"""What a joint fit returns. Plain NumPy data."""

import dataclasses
from typing import Any

import numpy as np

from binojax.deconvolution.summary.result import Curves


@dataclasses.dataclass(frozen=True, eq=False)
class Joint:
    """`free_energy` and its error are by K. `model` is the complete model as a model file states
    it, and `faults` are the reasons why the fit did not converge. The rest is of the best K.

    `samples` have the axes (draw, spectrum, peak) under plain names such as "center", with the
    peaks by rising mean centre, and (draw, spectrum) under names such as "constant.level". A shared
    value is repeated for every spectrum. `map` is the same without the draws' axis.
    """

    free_energy: dict[int, float]
    free_energy_error: dict[int, float]
    best_peaks: int
    faults: tuple[str, ...]
    model: dict[str, Any]
    settings: dict[str, Any]
    samples: dict[str, np.ndarray]
    map: dict[str, np.ndarray]
    curves: list[Curves]
