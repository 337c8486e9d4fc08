"""A MaxEnt problem from files: a whole `.npz`, or a spectrum and a choice of kernel."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.files import file_tables
from binojax.io.matrix import read_matrix
from binojax.io.spectra import read, read_all
from binojax.io.table import naming
from binojax.maxent import checks, kernels
from binojax.model.spectrum import Spectrum

_LIFETIMES = 200


@dataclass(frozen=True)
class Measurement:
    """The arguments of `solve`, and what is needed to present its result.

    `grid` is rho's axis and `axis` is the data's. rho times `widths` sums to an integral. `names`
    label a library's entries.
    """

    matrix: Any
    data: np.ndarray
    grid: np.ndarray
    axis: np.ndarray
    sigma: Any = None
    default: Any = None
    widths: np.ndarray | float = 1.0
    names: Sequence[str] = ()
    grid_label: str = "x"
    axis_label: str = "x"
    data_label: str = "data"
    notes: Sequence[str] = ()


def read_problem(path: Path) -> Measurement:
    """Read `matrix` and `data`, and any of `sigma`, `default`, `x` (rho's) and `y` (the data's)."""
    try:
        with zipfile.ZipFile(path) as archive:
            largest = max((member.file_size for member in archive.infolist()), default=0)
        if largest > 8 * checks.MAX_ENTRIES + 4096:
            raise InputError(f"an array is past the limit of {checks.MAX_ENTRIES:,} entries")
        with np.load(path, allow_pickle=False) as file:
            held = ", ".join(file) or "nothing"
            wanted = ("matrix", "data", "sigma", "default", "x", "y")
            arrays = {name: checks.as_real(name, file[name]) for name in wanted if name in file}
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError("this is not a whole .npz file of plain numbers; save it again") from error
    for name in ("matrix", "data"):
        if name not in arrays:
            raise InputError(f"there is no array named {name!r}; the file holds {held}")
    matrix = arrays["matrix"]
    data, sigma, default = (_squeeze(arrays.get(name)) for name in ("data", "sigma", "default"))
    data = np.atleast_1d(data)
    if data.ndim != 1:
        raise InputError(f"data has shape {data.shape}; the command takes one spectrum a file")
    checks.check_shapes(matrix, data, None, None)
    axes = []
    for name, size in zip("yx", matrix.shape, strict=True):
        axis = np.ravel(arrays.get(name, np.arange(size)))
        if len(axis) != size:
            raise InputError(
                f"{name} has {len(axis)} values but matrix has shape {matrix.shape}; "
                "x is the axis of its columns, and y of its rows"
            )
        checks.check_values(name, axis, np.dtype(np.float64))
        axes.append(axis)
    return Measurement(matrix, data, axes[1], axes[0], sigma, default, axis_label="y")


def _squeeze(values: np.ndarray | None) -> Any:
    return None if values is None else np.squeeze(values)


def read_numbers(text: str, **options: Any) -> Any:
    """One number, or else the vector or matrix in the text file of that name."""
    try:
        return float(text)
    except ValueError:
        return np.squeeze(read_matrix(text, **options))


def with_matrix(path: Path, matrix_path: Path, **options: Any) -> Measurement:
    """Data whose rows go with the rows of a matrix, both in the order that they were written."""
    if options.keys() & {"window", "exclude", "skip_bad_rows"}:
        raise InputError("with --matrix every row is used; cut the same rows out of both files")
    separator, decimal = options.get("separator"), options.get("decimal")
    matrix = read_matrix(matrix_path, separator=separator, decimal=decimal)
    spectrum = read(path, **{"clip": False, "transmittance": "keep", **options})
    with naming(str(path)):
        # `read` sorts by x, so find x among the file's columns and undo that.
        tables = file_tables(path, {}, options.get("dataset"), separator, decimal)
        columns = (column[np.isfinite(column)] for table in tables for column in table.values.T)
        written = next((x for x in columns if np.array_equal(np.sort(x), spectrum.x)), spectrum.x)
        steps = np.diff(written)
        if "y" not in options and (steps > 0).any() and (steps < 0).any():
            raise InputError(
                "the column taken as x neither rises nor falls, so it may be the data; "
                "name the data's column with --y, and that of its sd with --error"
            )
        rows = np.argsort(np.argsort(written, kind="stable"))
        return _measured(spectrum, rows, matrix, np.arange(matrix.shape[1]), grid_label="column")


def _measured(spectrum: Spectrum, rows: Any, matrix: Any, grid: Any, **more: Any) -> Measurement:
    measurement = Measurement(
        matrix,
        spectrum.y[rows],
        grid,
        spectrum.x[rows],
        sigma=None if spectrum.error is None else spectrum.error[rows],
        grid_label=spectrum.x_label,
        axis_label=spectrum.x_label,
        data_label=spectrum.y_label,
        notes=spectrum.notes,
    )
    return replace(measurement, **more)


def with_kernel(
    spectrum: Spectrum,
    kernel: str,
    fwhm: float | None = None,
    files: Sequence[Path] = (),
    grid: tuple[float, float, int] | None = None,
    centre: float = 0.0,
) -> Measurement:
    """`kernel` names a function of `kernels`, or a blur's shape. `files` are its spectra."""
    # A clipped point is a bound, not a measurement.
    rows = slice(None) if spectrum.censored is None else spectrum.censored == 0
    x = spectrum.x[rows]
    notes = list(spectrum.notes)
    if len(x) < len(spectrum.x):
        notes.append(f"left out {len(spectrum.x) - len(x)} clipped points")
    if len(np.unique(x)) < 2:
        raise InputError("a kernel needs data at two or more values of x")
    if grid:
        checks.check_size(len(x), grid[2])
    more: dict[str, Any]
    matrix: Any
    cells: np.ndarray
    if kernel == "library":
        references = [reference for file in files for reference in read_all(file)]
        matrix, cells = kernels.library(x, references), np.arange(1, len(references) + 1)
        more = {"names": [reference.name for reference in references], "grid_label": "reference"}
    elif kernel == "laplace":
        low, high, count = grid or (np.diff(np.unique(x)).min(), 3 * abs(x[-1]), _LIFETIMES)
        if low <= 0:
            raise InputError("a grid of lifetimes is logarithmic, so it must start above zero")
        cells = np.geomspace(low, high, count)
        matrix, more = kernels.laplace(x, cells), {"grid_label": "lifetime"}
    elif kernel == "abel":
        step, reach = np.median(np.diff(np.unique(x))), np.abs(x - centre).max()
        rings = round(reach / step) + 1
        if not grid:
            checks.check_size(len(x), rings)
        cells = np.linspace(*grid) if grid else step * (np.arange(rings) + 0.5)
        widths = np.diff(np.maximum(kernels.cell_edges(cells), 0))
        matrix, more = kernels.abel(x - centre, cells), {"grid_label": "radius", "widths": widths}
    else:
        cells = np.linspace(*grid) if grid else np.unique(spectrum.x)
        more = {"widths": np.diff(kernels.cell_edges(cells))}
        if fwhm is None:
            line = read(files[0], clip=False)
            matrix = kernels.response(x, line.x, line.y, cells)
        else:
            matrix = kernels.blur(x, fwhm, kernel, cells)
    return _measured(spectrum, rows, matrix, cells, notes=notes, **more)
