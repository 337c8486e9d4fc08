"""Every source of a series, and where its coordinates come from."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import binojax as bj
from binojax.series.numbers import numbers_in

SAMPLES = Path(__file__).parents[1] / "data" / "reading"
X = np.arange(500.0, 512)
CUBE = np.random.default_rng(0).normal(size=(2, 3, 12))


def coordinates(series):
    return {label: one.tolist() for label, one in series.coordinates.values.items()}


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["50K", "60.5K"], {"temperature (K)": [50, 60.5]}),
        (["Fe2O3_-5C.txt", "Fe2O3_10C.txt"], {"temperature (C)": [-5, 10]}),
        (["lactose_mM_0.5.csv", "lactose_mM_1.csv"], {"concentration (mM)": [0.5, 1]}),
        (["0,5 mM", "1e1 mM"], {"concentration (mM)": [0.5, 10]}),
        (["scan-01.xy", "scan-02.xy"], {"scan": [1, 2]}),
        (["T-5", "T5"], {"T": [-5, 5]}),
        (["X=1, Y=-2", "X=3, Y=4"], {"X": [1, 3], "Y": [-2, 4]}),
        (["run1_5min", "run2_9min"], {"run": [1, 2], "time (min)": [5, 9]}),
        (["500mM", "1M"], {}),
        (["30 s", "2 min"], {}),
        (["blank", "5mM"], {}),
    ],
)
def test_numbers_in_names(names, found):
    assert {label: one.tolist() for label, one in numbers_in(names).items()} == found


def test_columns_keep_their_order_and_a_bad_one_its_place(tmp_path):
    table = pd.DataFrame({"x": X, "60K": CUBE[0, 0], "50K": CUBE[0, 1], "70K": CUBE[0, 2]})
    table.loc[4, "50K"] = np.nan
    (tmp_path / "a.csv").write_text("A title,,,\n" + table.to_csv(index=False))
    series = bj.read_series(tmp_path / "a.csv", window=(501, 510))
    assert coordinates(series) == {"temperature (K)": [60, 50, 70]}
    assert "names of the spectra" in repr(series)
    assert series[2].y == pytest.approx(CUBE[0, 2, 1:-1])
    assert "line 7" in str(series[1])


@pytest.mark.parametrize(
    ("name", "shape", "labels"),
    [
        ("renishaw_map.txt", (2, 2), ["X", "Y"]),
        ("renishaw_series.txt", (3,), ["Time"]),
        ("horiba_map.txt", (3, 2), ["position 1", "position 2"]),
    ],
)
def test_instruments(name, shape, labels):
    places = bj.read_series(SAMPLES / name).coordinates
    assert (places.shape, list(places.values)) == (shape, labels)


def test_a_first_row_without_x_is_no_row_of_coordinates(tmp_path):
    path, rows = tmp_path / "a.csv", "".join(f"{x},{x % 3},{x % 4},{x % 5}\n" for x in X)
    path.write_text("x,5K,6K,8K\n,0.5,1.5,2.5\n" + rows)
    with pytest.raises(bj.InputError, match="line 2"):
        bj.read_series(path)
    path.write_text("x,a,b,c\n,20,30,40\n" + rows)
    assert coordinates(bj.read_series(path)) == {"number": [20, 30, 40]}


def test_cubes_agree(tmp_path):
    axes = {"y": [7.0, 5.0], "x": [0.0, 1.0, 2.0], "shift": X}
    turned = xr.DataArray(CUBE, axes, name="counts").transpose("y", "shift", "x")
    np.savez(tmp_path / "a.npz", counts=CUBE, **axes)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(axes | {"counts": turned.values})
        file.attrs.update(signal="counts", axes=list(turned.dims))
    for source in (turned, tmp_path / "a.npz", tmp_path / "a.h5"):
        series = bj.read_series(source)
        assert coordinates(series) == {"y": [7, 7, 7, 5, 5, 5], "x": [0, 1, 2] * 2}
        assert (series[5].x == X).all() and (series[5].y == CUBE[1, 2]).all()
    np.save(tmp_path / "a.npy", CUBE)
    series = bj.read_series(tmp_path / "a.npy")
    assert coordinates(series) == {"row": [0, 0, 0, 1, 1, 1], "column": [0, 1, 2] * 2}


def test_axes_of_one_length_are_not_guessed():
    series = bj.read_series({"counts": CUBE[:, :2], "x": [3, 4], "y": [8, 9], "shift": X})
    assert list(series.coordinates.values) == ["row", "column"]


def test_other_coordinates_of_arrays_and_frames():
    times = np.datetime64("2020-01-01") + np.array([0, 1, 3]) * np.timedelta64(1, "m")
    for along, found in (
        ({"scan": times}, {"scan (s)": [0, 60, 180]}),
        ({"scan": ["5V", "6V", "8V"]}, {"voltage (V)": [5, 6, 8]}),
        ({"field": ("scan", [1, 2, 4], {"units": "T"})}, {"field (T)": [1, 2, 4]}),
    ):
        array = xr.DataArray(CUBE[0].T, {"x": X, **along}, ("x", "scan"))
        assert coordinates(bj.read_series(array)) == found
    frame = pd.DataFrame(CUBE[0].T, X, pd.Index([5, 6, 8], name="pH"))
    assert coordinates(bj.read_series(frame)) == {"pH": [5, 6, 8]}


def test_files(tmp_path):
    paths = [tmp_path / folder / "a.csv" for folder in ("100K", "20K", "30K")]
    for path in paths[:2]:
        path.parent.mkdir()
        path.write_text(pd.DataFrame({"x": X, "1V": CUBE[0, 0], "2V": CUBE[0, 1]}).to_csv())
    series = bj.read_series(paths, spectrum="2V")
    assert coordinates(series) == {"temperature (K)": [100, 20, 30]}
    assert isinstance(series[2], bj.InputError)
    assert list(bj.read_series(paths[:2]).coordinates.axes) == ["temperature (K)", "voltage (V)"]
    given = bj.read_series(paths, spectrum=1, coordinates={"dose": [1, 2, 3]})
    assert coordinates(given) == {"dose": [1, 2, 3]}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "empty"),
        (["gone.csv", "lost.csv"], {}, "gone.csv"),
        (bj.Spectrum(X, X), {}, "binojax.fit"),
        ([bj.Spectrum(X, X)], {"window": (1, 2)}, "read already"),
        (CUBE.reshape(6, 12), {}, "--x none"),
        (CUBE, {"coordinates": {"t": [1, 2]}}, "each of 6 spectra"),
        (["a.csv"] * 100_001, {}, "limit of 100,000"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(bj.InputError, match=message):
        bj.read_series(source, **options)
