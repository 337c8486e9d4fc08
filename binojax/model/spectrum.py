"""One measured or simulated spectrum. NumPy only, so that reading a file does not load JAX."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from binojax.errors import InputError

MAX_POINTS = 1_000_000

Quantity = Literal["signal", "absorbed", "transmitted", "log_ratio"]
# The points at fault, the column to show, and what is wrong with its value.
Fault = tuple[np.ndarray, str, str]

_VECTORS = ("x", "y", "incident", "absorbed", "error", "censored")


@dataclass(frozen=True, eq=False, init=False)
class Spectrum:
    """Values `y` against rising `x`, in float64.

    `quantity` says what `y` is: a plain "signal" (counts, absorbance, ...); the absorbed fraction
    `absorbed / incident`, from "absorbed" or "transmitted" counts; or the "log_ratio"
    ln(i0 / itrans). All but the first keep `incident` and `absorbed` for the binomial model.
    `error` is the standard deviation of `y`. `censored` is +1 (-1) where `y` is clipped at an
    instrument's upper (lower) limit, else 0; it is None if nothing is clipped. `notes` say how
    the data were read.

    Give `y`, or `incident` and `absorbed`. `incident` and `error` may be single numbers.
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

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        incident: ArrayLike | None = None,
        absorbed: ArrayLike | None = None,
        error: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        quantity: Quantity = "signal",
        name: str = "",
        x_label: str = "x",
        y_label: str = "y",
        notes: Iterable[str] = (),
    ) -> None:
        if quantity not in get_args(Quantity):
            raise InputError(f"quantity {quantity!r} is not one of {', '.join(get_args(Quantity))}")
        if (incident is None) != (absorbed is None):
            raise InputError("incident and absorbed go together: give both or neither")
        if incident is None and (y is None or quantity != "signal"):
            raise InputError("a spectrum needs y as a plain signal, or incident and absorbed")
        if incident is not None and quantity == "signal":
            quantity = "absorbed"
        given = zip(_VECTORS, (x, y, incident, absorbed, error, censored), strict=True)
        vectors = _as_vectors({key: value for key, value in given if value is not None})
        _refuse_first(name, vectors, value_faults(vectors))
        if y is None:
            vectors["y"] = _derive_y(name, vectors, quantity)
        if censored is not None and (marks := vectors.pop("censored")).any():
            vectors["censored"] = marks.astype(np.int8)
        order = sorting_order(vectors)
        # The class is frozen, so its fields are set through the instance's dictionary.
        vars(self).update(
            {key: vectors[key][order] if key in vectors else None for key in _VECTORS},
            quantity=quantity,
            name=name,
            x_label=x_label,
            y_label=y_label,
            notes=tuple(notes),
        )

    def __len__(self) -> int:
        return len(self.x)

    def window(self, lo: float | None, hi: float | None) -> "Spectrum":
        """The points from `lo` to `hi`, both included. None leaves that end open."""
        return self.subset(*select_points(self.x, (lo, hi), (), self.name))

    def exclude(self, lo: float | None, hi: float | None) -> "Spectrum":
        """The spectrum without the points from `lo` to `hi`, both included."""
        return self.subset(*select_points(self.x, None, [(lo, hi)], self.name))

    def require_binomial(self) -> None:
        """Raise InputError unless the data can be `absorbed` successes in `incident` trials."""
        if self.incident is None or self.absorbed is None:
            raise InputError(
                f"{_prefix(self.name)}binomial noise needs incident counts, and there is no such"
                " column; give --incident with --absorbed or --transmitted, or choose another noise"
            )
        counts = {"x": self.x, "incident": self.incident}
        if self.quantity == "absorbed":
            counts["absorbed"] = self.absorbed
        else:
            counts["transmitted"] = self.incident - self.absorbed
        faults = [*count_faults(counts), *_fraction_faults(counts)]
        _refuse_first(self.name, counts, faults, _needs_counts("binomial"))

    def require_counts(self) -> None:
        """Raise InputError unless `y` can be Poisson counts."""
        counts = {"x": self.x, "y": self.y}
        faults = [(self.y < 0, "y", "is negative"), *_fraction_faults(counts)]
        _refuse_first(self.name, counts, faults, _needs_counts("Poisson"))

    def subset(self, keep: np.ndarray, notes: list[str]) -> "Spectrum":
        vectors = {key: vars(self)[key][keep] for key in _VECTORS if vars(self)[key] is not None}
        return replace(self, **vectors, notes=(*self.notes, *notes))


Range = tuple[float | None, float | None]


def select_points(
    x: np.ndarray, window: Range | None, exclude: Iterable[Range], name: str
) -> tuple[np.ndarray, list[str]]:
    """Mask the points inside `window` and outside every excluded range, and say what went."""
    steps = [] if window is None else [("the window", window, True)]
    steps += [("excluding", bounds, False) for bounds in exclude]
    keep, notes = np.ones(len(x), bool), []
    for action, bounds, inside in steps:
        lo, hi = ordered_bounds(bounds)
        before = keep.sum()
        keep &= ((lo <= x) & (x <= hi)) == inside
        if not keep.any():
            raise InputError(
                f"{_prefix(name)}{action} {lo:.10g}:{hi:.10g} leaves no points: x runs from"
                f" {x.min():.10g} to {x.max():.10g}; choose a range that keeps some of them"
            )
        notes.append(f"{action} {lo:.10g}:{hi:.10g} keeps {keep.sum()} of {before} points")
    return keep, notes


def ordered_bounds(bounds: Range) -> tuple[float, float]:
    """The ends of a range in rising order (infrared ranges are often quoted falling)."""
    try:
        lo, hi = np.array([bounds], object)[0]
        lo, hi = -np.inf if lo is None else float(lo), np.inf if hi is None else float(hi)
    except TypeError, ValueError:
        lo = hi = np.nan
    if np.isnan([lo, hi]).any():
        raise InputError(f"a range is two numbers, (lo, hi), not {bounds!r}")
    return min(lo, hi), max(lo, hi)


def value_faults(vectors: Mapping[str, np.ndarray]) -> Iterator[Fault]:
    """What no spectrum may hold."""
    for key, values in vectors.items():
        yield ~np.isfinite(values), key, "is not a finite number"
    for key in ("incident", "error"):
        if key in vectors:
            yield vectors[key] <= 0, key, "is not positive"
    if "censored" in vectors:
        yield ~np.isin(vectors["censored"], (-1, 0, 1)), "censored", "is not -1, 0 or 1"


def count_faults(vectors: Mapping[str, np.ndarray]) -> Iterator[Fault]:
    """What a part of the incident photons cannot be."""
    for key, alias in (("absorbed", ""), ("transmitted", " (itrans > i0)")):
        if key in vectors:
            yield vectors[key] < 0, key, "is negative"
            yield vectors[key] > vectors["incident"], key, f"exceeds incident{alias}"


def _fraction_faults(vectors: Mapping[str, np.ndarray]) -> list[Fault]:
    return [
        (values != np.round(values), key, "is fractional, not a whole number")
        for key, values in vectors.items()
        if key != "x"
    ]


def _needs_counts(noise: str) -> str:
    return f"{noise} noise needs raw counts, so correct the data or choose gaussian noise"


def _prefix(name: str) -> str:
    return f"{name}: " if name else ""


def _refuse_first(
    name: str,
    vectors: Mapping[str, np.ndarray],
    faults: Iterable[Fault],
    remedy: str = "correct that point or leave it out",
) -> None:
    found = [(int(bad.argmax()), key, cause) for bad, key, cause in faults if bad.any()]
    if found:
        point, key, cause = min(found, key=lambda fault: fault[0])
        raise InputError(
            f"{_prefix(name)}point {point + 1} (x = {vectors['x'][point]:.10g}):"
            f" {key} = {vectors[key][point]:.10g} {cause}; {remedy}"
        )


def require_size(points: int, name: str) -> None:
    if points > MAX_POINTS:
        raise InputError(
            f"{_prefix(name)}{points:,} points are more than the limit of {MAX_POINTS:,};"
            " bin the data or cut out the range of interest"
        )


def as_floats(values: ArrayLike, what: str) -> np.ndarray:
    """`values` in float64, with NaN where they are masked."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.ma.filled(np.ma.asarray(values, np.float64), np.nan).view(np.ndarray)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers: {error}") from error


def _as_vectors(given: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    vectors = {key: as_floats(values, key) for key, values in given.items()}
    shape = vectors["x"].shape
    if len(shape) != 1 or shape == (0,):
        raise InputError(f"x must be a vector of at least one point, but its shape is {shape}")
    require_size(shape[0], "")
    for key, values in vectors.items():
        if key in ("incident", "error") and values.ndim == 0:
            vectors[key] = np.full(shape, values)
        elif values.shape != shape:
            raise InputError(
                f"x has length {shape[0]} but {key} has shape {values.shape};"
                " give one value for each point"
            )
    return vectors


def _derive_y(name: str, vectors: Mapping[str, np.ndarray], quantity: Quantity) -> np.ndarray:
    incident, absorbed = vectors["incident"], vectors["absorbed"]
    if quantity != "log_ratio":
        return absorbed / incident
    _refuse_first(name, vectors, [(absorbed >= incident, "absorbed", "leaves no transmitted beam")])
    return np.log(incident / (incident - absorbed))


def sorting_order(vectors: Mapping[str, np.ndarray]) -> np.ndarray:
    order = np.argsort(vectors["x"], kind="stable")
    x = vectors["x"][order]
    if (x[1:] != x[:-1]).all():
        return order
    # Ties are broken by the other columns, so that the order of the rows never matters.
    order = np.lexsort([vectors[key] for key in reversed(_VECTORS) if key in vectors])
    # They are then shuffled in a fixed way, since replicates in rising order look correlated.
    return order[np.lexsort([np.random.default_rng(0).random(len(order)), vectors["x"][order]])]
