"""Matrices from grids. Each maps rho on its grid to data on the points measured.

Grids are plain arrays, handled in float64 so that 7112.5 eV in steps of 0.1 survives float32.
A blur's width may be traced, and differentiated.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc
from jax.typing import ArrayLike

from binojax.errors import InputError
from binojax.maxent import checks

# The share of a unit area that lies beyond a distance, given in full widths at half maximum.
_TAILS: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda distance: erfc(2 * np.sqrt(np.log(2)).item() * distance) / 2,
    "lorentzian": lambda distance: jnp.arctan2(0.5, distance) / jnp.pi,
}


def _vector(name: str, values: ArrayLike, positive: bool = False) -> np.ndarray:
    if not checks.is_known(values):
        raise InputError(f"{name} is traced; build the kernel's grids outside jit and grad")
    vector = np.asarray(checks.as_real(name, values), np.float64)
    if vector.ndim != 1 or not vector.size:
        raise InputError(f"{name} has shape {vector.shape}; it must be a vector")
    checks.check_values(name, vector, vector.dtype, positive)
    return vector


def _grid(name: str, values: ArrayLike) -> np.ndarray:
    grid = _vector(name, values)
    if len(grid) < 2 or (np.diff(grid) <= 0).any():
        raise InputError(f"{name} must rise strictly, and have at least two values")
    return grid


def cell_edges(grid: ArrayLike) -> np.ndarray:
    """Edges halfway between the values of `grid`. Their differences are the cells' widths."""
    centres = _grid("grid", grid)
    inner = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - inner[0]], inner, [2 * centres[-1] - inner[-1]]])


def _distances(x: ArrayLike, grid: ArrayLike | None) -> np.ndarray:
    """From each inner cell edge (columns) to each measured point (rows)."""
    points = _vector("x", x)
    edges = cell_edges(_grid("x", points) if grid is None else grid)[1:-1]
    checks.check_size(len(points), len(edges) + 1)
    return points[:, None] - edges


@partial(jax.jit, static_argnums=2)
def _cell_shares(distances: Array, fwhm: Array, shape: str) -> Array:
    # Tails and steps are differenced apart, so that far cells keep their digits.
    left = distances > 0
    side = jnp.where(left, 1, -1)
    tails = side * _TAILS[shape](side * distances / fwhm)
    steps = jnp.diff(left.astype(tails.dtype), axis=1, prepend=1, append=0)
    return jnp.diff(tails, axis=1, prepend=0, append=0) - steps


def blur(
    x: ArrayLike, fwhm: ArrayLike, shape: str = "gaussian", grid: ArrayLike | None = None
) -> Array:
    """Blur by a "gaussian" or "lorentzian" of unit area. `fwhm` is one width, or one a point.

    rho is constant in each cell of `grid` (by default `x`), and keeps its end values beyond it.
    """
    if shape not in _TAILS:
        raise InputError(f"unknown blur shape {shape!r}; use {' or '.join(_TAILS)}")
    distances = _distances(x, grid)
    width = checks.as_real("fwhm", fwhm)
    if width.shape not in ((), distances.shape[:1]):
        raise InputError(f"fwhm has shape {width.shape}; give one width, or one for each x")
    checks.check_values("fwhm", width, np.dtype(np.float64), positive=True)
    return _cell_shares(distances, width.reshape(-1, 1), shape)


def response(
    x: ArrayLike, offsets: ArrayLike, values: ArrayLike, grid: ArrayLike | None = None
) -> np.ndarray:
    """Blur by a measured response: a sharp line appears as `values` at `offsets` from its place.

    The response is scaled to unit area. If it is under 1% of its peak at offset zero, as for a
    line recorded at its own wavelength, offsets count from its centroid. rho is as in `blur`.
    """
    shifts, heights = _grid("the response's offsets", offsets), _vector("the response", values)
    if len(shifts) != len(heights):
        raise InputError(f"the response has {len(heights)} values for {len(shifts)} offsets")
    edges = cell_edges(shifts)
    areas = heights * np.diff(edges)
    if areas.sum() <= 0:
        raise InputError("the response must have a positive area")
    if np.interp(0, shifts, heights, left=0, right=0) < 0.01 * heights.max():
        edges -= areas @ shifts / areas.sum()
    share_below = np.concatenate([[0], np.cumsum(areas)]) / areas.sum()
    return -np.diff(np.interp(_distances(x, grid), edges, share_below), prepend=1, append=0)


def abel(positions: ArrayLike, radii: ArrayLike) -> np.ndarray:
    """Project rho, constant in rings centred on `radii`, along chords at `positions` off axis."""
    offsets, centres = _vector("positions", positions), _grid("radii", radii)
    if centres[0] < 0:
        raise InputError(f"radii start at {centres[0]:g}; they cannot be negative")
    checks.check_size(len(offsets), len(centres))
    edges = np.maximum(cell_edges(centres), 0)
    return 2 * np.diff(np.sqrt(np.maximum(edges**2 - offsets[:, None] ** 2, 0)))


def laplace(times: ArrayLike, lifetimes: ArrayLike) -> np.ndarray:
    """A sum of decays exp(-time / lifetime). rho holds the amplitude of each."""
    moments, scales = _vector("times", times), _vector("lifetimes", lifetimes, positive=True)
    if moments.min() < 0:
        raise InputError(f"times start at {moments.min():g}; keep only those from zero on")
    checks.check_size(len(moments), len(scales))
    return np.exp(-moments[:, None] / scales)


def library(x: ArrayLike, references: Sequence[Any]) -> np.ndarray:
    """Reference spectra, each a `Spectrum` or a pair (x, y), interpolated onto `x` as columns."""
    points = _vector("x", x)
    if not len(references):
        raise InputError("the library holds no reference spectra")
    checks.check_size(len(points), len(references))
    columns = []
    for number, reference in enumerate(references, 1):
        name = f"reference {getattr(reference, 'name', '') or number}"
        pair = (reference.x, reference.y) if hasattr(reference, "y") else reference
        axis, values = _vector(f"x of {name}", pair[0]), _vector(name, pair[1])
        if len(axis) != len(values):
            raise InputError(f"{name} has {len(values)} values for {len(axis)} of x")
        slack = 1e-6 * np.ptp(axis)
        if points.min() < axis.min() - slack or points.max() > axis.max() + slack:
            raise InputError(
                f"{name} covers {axis.min():g} to {axis.max():g}, but the data run from "
                f"{points.min():g} to {points.max():g}; take a window of the data"
            )
        order = np.argsort(axis)
        columns.append(np.interp(points, axis[order], values[order]))
    return np.stack(columns, axis=1)
