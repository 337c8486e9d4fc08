"""What a series keeps of one spectrum's fit: a few numbers a parameter, and no samples."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from binojax.deconvolution.summary.result import Curves, Interval, Result
from binojax.model.spectrum import Spectrum
from binojax.model.window import WINDOW_NAMES

CURVES = ("x", "y", "fit", "background")
REMARKS = ("error", "faults", "misfit", "pressed")


class Member(NamedTuple):
    """`values` has the names of a fit's samples, and the fields of an `Interval` on its last axis.
    `free_energy` has rows of K, F and the error of F, and `curves` has a row for each of `CURVES`.
    `remarks` are texts under those of `REMARKS` that apply."""

    free_energy: np.ndarray
    values: dict[str, np.ndarray]
    curves: np.ndarray
    remarks: dict[str, str]
    outliers: int = 0

    @classmethod
    def failed(cls, error: Exception) -> Self:
        return cls(np.zeros((0, 3)), {}, np.zeros((len(CURVES), 0)), {"error": str(error)})

    @classmethod
    def of(cls, result: Result) -> Self:
        fit = result.best
        remarks = {
            "faults": "; ".join(result.faults),
            "misfit": result.misfit or "",
            "pressed": "; ".join(result.pressed),
        }
        drawn = {name: np.concatenate(one) for name, one in fit.samples.items()}
        return cls(
            energy_rows(result.free_energy, result.free_energy_error),
            intervals(drawn, fit.map),
            curve_rows(result.spectrum, fit.curves),
            {key: text for key, text in remarks.items() if text},
            len(result.outliers),
        )

    def record(self) -> dict[str, Any]:
        """In JSON's types."""
        return self._asdict() | {
            "free_energy": self.free_energy.tolist(),
            "values": {name: one.tolist() for name, one in self.values.items()},
            "curves": self.curves.tolist(),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            np.array(record["free_energy"]),
            {name: np.array(one) for name, one in record["values"].items()},
            np.array(record["curves"]),
            record["remarks"],
            record["outliers"],
        )


def energy_rows(energies: Mapping[int, float], errors: Mapping[int, float]) -> np.ndarray:
    return np.array([(peaks, one, errors[peaks]) for peaks, one in energies.items()])


def curve_rows(spectrum: Spectrum, curves: Curves) -> np.ndarray:
    return np.array([spectrum.x, spectrum.y, curves.fit, curves.background])


def is_kept(name: str) -> bool:
    """The window is no finding, and each spectrum's spline has knots of its own."""
    owner, _, key = name.partition(".")
    is_wave = owner.rstrip("0123456789") == "spline" and key != "level"
    return name not in WINDOW_NAMES and not is_wave


def intervals(drawn: Mapping[str, np.ndarray], modal: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """From samples whose first axis is the draw."""
    found = {}
    for name, samples in drawn.items():
        if is_kept(name) and samples.size:
            best = np.asarray(modal[name])
            each = [Interval.of(samples[:, *at], best[at]) for at in np.ndindex(best.shape)]
            found[name] = np.reshape(each, (*best.shape, len(Interval._fields)))
    return found
