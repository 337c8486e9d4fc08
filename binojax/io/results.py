"""A fit's result as a netCDF file that ArviZ opens. It holds numbers and JSON text only."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from binojax.deconvolution.summary.result import Curves, Fit, Result
from binojax.errors import InputError
from binojax.io import series_result
from binojax.io.atomic import atomic_path
from binojax.model.spectrum import Spectrum
from binojax.model.window import WINDOW_NAMES
from binojax.series.result import SeriesResult

FORMAT = "binojax fit"
FORMAT_VERSION = 2
_VERSIONS = {FORMAT: FORMAT_VERSION, series_result.FORMAT: series_result.FORMAT_VERSION}

_OBSERVED = ("y", "incident", "absorbed", "error", "censored")
_SPECTRUM_TEXT = ("quantity", "name", "x_label", "y_label", "notes")
_RESULT_TEXT = ("model", "choices", "pressed", "faults", "settings", "outliers", "imperfection")
# What a file of version 1 lacks.
_VERSION_1_TEXT = {"outliers": "[]", "imperfection": "{}"}
_FIT_NUMBERS = ("peaks", "free_energy", "free_energy_error", "parameters")


def save(
    result: Result | SeriesResult, path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Write `result` whole or not at all. An existing file is replaced only with `overwrite`."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as fit.nc")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already; choose another name, or pass overwrite=True")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    tree = series_result.to_tree(result) if isinstance(result, SeriesResult) else _tree(result)
    # In memory, because HDF5 crashes the process when a write fails. It is copied, since a view
    # that a traceback holds may outlast its buffer, which then complains.
    content = bytes(tree.to_netcdf(engine="h5netcdf"))
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Result` or `SeriesResult` that its `save` or `binojax fit --out` wrote."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        read = _result if _checked_format(path) == FORMAT else series_result.from_groups
        groups = xr.open_groups(path, engine="h5netcdf", decode_cf=False)
        try:
            return read(groups)
        finally:
            for group in groups.values():
                group.close()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PermissionError as error:
        raise InputError(f"{path}: {os.strerror(error.errno or 0)}") from None
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path}: the file is truncated or damaged ({error}); restore it, or fit again"
        ) from None


def _checked_format(path: str | os.PathLike[str]) -> str:
    """With h5py, because xarray would first walk the whole of a foreign file."""
    attributes: Mapping[str, Any] = {}
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            attributes = dict(file.attrs)
    if (kind := str(attributes.get("format"))) not in _VERSIONS:
        raise InputError("this is not a stored binojax fit; binojax.read opens spectra")
    version = int(np.asarray(attributes["format_version"]).item())
    if version > _VERSIONS[kind]:
        raise InputError(
            f"it has format version {version}, and this binojax reads up to {_VERSIONS[kind]};"
            " upgrade binojax"
        )
    return kind


def _as_json(owner: Any, names: tuple[str, ...]) -> dict[str, str]:
    return {name: json.dumps(getattr(owner, name)) for name in names}


def _from_json(group: xr.Dataset, names: tuple[str, ...]) -> dict[str, Any]:
    values = {name: json.loads(group.attrs[name]) for name in names}
    return {name: tuple(one) if isinstance(one, list) else one for name, one in values.items()}


def _dataset(arrays: Mapping[str, np.ndarray], axes: tuple[str, ...]) -> xr.Dataset:
    return xr.Dataset({name: (axes[: np.ndim(one)], one) for name, one in arrays.items()})


def _arrays(group: xr.Dataset) -> dict[str, np.ndarray]:
    return {str(name): one.to_numpy() for name, one in group.variables.items()}


def _tree(result: Result) -> xr.DataTree:
    spectrum, draws = result.spectrum, ("chain", "draw", "peak")
    columns = {name: getattr(spectrum, name) for name in ("x", *_OBSERVED)}
    observed = _dataset({name: one for name, one in columns.items() if one is not None}, ("point",))
    # ArviZ cannot summarise the empty arrays of K = 0, and it selects by coordinate.
    drawn = {k: one for k, one in result.best.samples.items() if one.size and k not in WINDOW_NAMES}
    posterior = _dataset(drawn, draws)
    posterior = posterior.assign_coords(
        {axis: np.arange(size) + (axis == "peak") for axis, size in posterior.sizes.items()}
    )
    head = {"format": FORMAT, "format_version": FORMAT_VERSION}
    groups = {
        "/": xr.Dataset(attrs=head | _as_json(result, _RESULT_TEXT)),
        "posterior": posterior,
        "observed_data": observed.assign_attrs(_as_json(spectrum, _SPECTRUM_TEXT)),
    }
    if result.weight is not None:
        groups["allowance"] = _dataset({"weight": result.weight}, ("point",))
    for peaks, fit in result.fits.items():
        numbers = {name: getattr(fit, name) for name in _FIT_NUMBERS}
        curves = {
            name: (("component", "point")[-one.ndim :], one)
            for name, one in fit.curves._asdict().items()
        }
        groups |= {
            f"fits/{peaks}": xr.Dataset(attrs=numbers | _as_json(fit, ("method", "faults"))),
            f"fits/{peaks}/diagnostics": xr.Dataset(attrs=fit.diagnostics),
            f"fits/{peaks}/samples": _dataset(fit.samples, draws),
            f"fits/{peaks}/map": _dataset(fit.map, ("peak",)),
            f"fits/{peaks}/curves": xr.Dataset(curves),
        }
    return xr.DataTree.from_dict(groups)


def _fit(groups: Mapping[str, xr.Dataset], place: str) -> Fit:
    head, diagnostics = groups[place], groups[f"{place}/diagnostics"].attrs
    return Fit(
        **{name: np.asarray(head.attrs[name]).item() for name in _FIT_NUMBERS},
        **_from_json(head, ("method", "faults")),
        diagnostics={name: np.asarray(one).item() for name, one in diagnostics.items()},
        samples=_arrays(groups[f"{place}/samples"]),
        map=_arrays(groups[f"{place}/map"]),
        curves=Curves(**_arrays(groups[f"{place}/curves"])),
    )


def _result(groups: Mapping[str, xr.Dataset]) -> Result:
    observed = groups["/observed_data"]
    spectrum = Spectrum(**_arrays(observed), **_from_json(observed, _SPECTRUM_TEXT))  # type: ignore[arg-type]
    fits = [_fit(groups, place) for place in groups if place.rpartition("/")[0] == "/fits"]
    if not fits:
        raise ValueError("it holds no fits")
    fits.sort(key=lambda fit: fit.peaks)
    head = groups["/"]
    if head.attrs["format_version"] == 1:
        head = head.assign_attrs(_VERSION_1_TEXT)
    text = _from_json(head, _RESULT_TEXT)
    weight = _arrays(groups["/allowance"])["weight"] if "/allowance" in groups else None
    return Result(spectrum, fits={fit.peaks: fit for fit in fits}, weight=weight, **text)
