"""Refusal of bad input. Shapes are always checked here, and values wherever they are known."""

from typing import Any

import jax
import numpy as np

from binojax.errors import InputError

MAX_ENTRIES = 100_000_000


def is_known(*values: Any) -> bool:
    return not any(isinstance(value, jax.core.Tracer) for value in jax.tree.leaves(values))


def check_size(points: int, unknowns: int) -> None:
    if points * unknowns > MAX_ENTRIES:
        raise InputError(
            f"a matrix of {points:,} × {unknowns:,} is past the limit of {MAX_ENTRIES:,} entries; "
            "bin the data, take a window, or use a coarser grid"
        )


def as_real(name: str, values: Any) -> Any:
    """`values` as an array of real numbers, left on its device if it is on one."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; leave those points out")
    try:
        if not isinstance(values, jax.Array):
            values = np.asarray(values) if is_known(values) else jax.numpy.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from error
    if values.dtype.kind == "c":
        raise InputError(f"{name} is complex; stack its real and imaginary parts")
    if values.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold numbers, not {values.dtype}")
    return values


def check_values(name: str, values: Any, dtype: Any, positive: bool = False) -> None:
    if not is_known(values):
        return
    given = np.asarray(values)
    with np.errstate(over="ignore"):
        cast = given.astype(dtype, copy=False)
    good = np.isfinite(cast) & (cast > 0) if positive else np.isfinite(cast)
    if good.all():
        return
    index = np.unravel_index(np.argmin(good), good.shape)
    place = f"{name}[{', '.join(map(str, index))}]" if index else name
    value = given[index]
    if np.isfinite(value) and (value > 0 or not positive):
        raise InputError(f"{place} is {value:g}, outside the range of {dtype}; change its unit")
    needed = "positive and finite" if positive else "finite, with no NaN"
    raise InputError(f"{place} is {value:g}; {name} must be {needed}")


def is_covariance(sigma: Any, points: int) -> bool:
    return sigma is not None and sigma.shape == (points, points)


def check_shapes(matrix: Any, data: Any, sigma: Any, default: Any) -> None:
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"matrix has shape {matrix.shape}; it must be (data points, unknowns)")
    points, unknowns = matrix.shape
    check_size(points, unknowns)
    if data.ndim not in (1, 2) or data.shape[-1] != points or data.size == 0:
        hint = "; is the matrix transposed?" if data.shape[-1:] == (unknowns,) else ""
        raise InputError(
            f"data has shape {data.shape} but matrix has {points} rows; "
            f"data must be ({points},), or (spectra, {points}) for a batch{hint}"
        )
    sigmas = [(), (points,), (points, points)]
    defaults = [(), (unknowns,)]
    if data.ndim == 2:
        sigmas += [(len(data), 1), data.shape]
        defaults += [(len(data), unknowns)]
    for name, values, shapes in (("sigma", sigma, sigmas), ("default", default, defaults)):
        if values is not None and values.shape not in shapes:
            raise InputError(
                f"{name} has shape {values.shape}; for a matrix of shape {matrix.shape} it must be "
                f"one number or have shape {' or '.join(map(str, shapes[1:]))}"
            )


def _check_covariance(sigma: Any, dtype: Any) -> None:
    check_values("sigma", sigma, dtype)
    if not is_known(sigma):
        return
    covariance = np.asarray(sigma, dtype)
    if np.abs(covariance - covariance.T).max() > 1e-5 * np.abs(covariance).max():
        raise InputError("a square sigma is a covariance, and this one is not symmetric")
    try:
        np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise InputError("the covariance given as sigma is not positive definite") from None


def check_problem(matrix: Any, data: Any, sigma: Any, default: Any, dtype: Any) -> None:
    check_shapes(matrix, data, sigma, default)
    check_values("matrix", matrix, dtype)
    check_values("data", data, dtype)
    if is_known(matrix) and not np.asarray(matrix).any():
        raise InputError("matrix is zero everywhere, so the data say nothing about rho")
    if is_covariance(sigma, len(matrix)):
        _check_covariance(sigma, dtype)
    elif sigma is not None:
        check_values("sigma", sigma, dtype, positive=True)
    if default is not None:
        check_values("default", default, dtype, positive=True)
