import dataclasses
import math
import subprocess
import sys
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest

import binojax as bj

STORED = Path(__file__).parents[1] / "data" / "results"


def assert_equal(one, other):
    assert type(one) is type(other)
    if dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            assert_equal(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, dict):
        assert list(one) == list(other)
        assert_equal(list(one.values()), list(other.values()))
    elif isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_equal(*pair)
    else:
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.fixture(scope="module")
def result():
    return bj.load(STORED / "peaks_v1.nc")


@pytest.fixture
def copy(tmp_path):
    path = tmp_path / "fit.nc"
    path.write_bytes((STORED / "peaks_v1.nc").read_bytes())
    return path


def test_version_1_still_loads(result):
    assert list(result.fits) == [0, 3, 4]
    assert result.free_energy[3] == pytest.approx(1187.94, abs=0.01)
    centers = [peak["center"].mean for peak in result.peaks]
    assert centers == pytest.approx([0.702, 0.743, 0.784], abs=1e-3)
    assert result.spectrum.incident.tolist() == [1000] * 301
    assert result.model["peak"]["height"] == {"dist": "beta", "a": 2, "b": 5}
    assert result.fits[0].samples["center"].shape[-1] == 0
    assert (result.outliers, result.imperfection) == ((), {})


@pytest.mark.parametrize("name", ["peaks_v1.nc", "dips_v1.nc"])
def test_a_result_comes_back_whole(name, tmp_path):
    result = bj.load(STORED / name)
    first = next(iter(result.fits.values()))
    diagnostics = first.diagnostics | {"rhat": math.inf, "bridge": math.nan}
    impossible = dataclasses.replace(first, free_energy=math.inf, diagnostics=diagnostics)
    result = dataclasses.replace(
        result,
        fits=result.fits | {first.peaks: impossible, 10: dataclasses.replace(first, peaks=10)},
        spectrum=dataclasses.replace(result.spectrum, name="μ \udcff\0", notes=()),
        choices={"noise": "χ² says so"},
        settings=result.settings | {"seed": 2**64 - 1, "peaks": None},
        outliers=({"x": 0.6, "y": 1e9},),
        imperfection={"size": 0.03, "exact_peaks": None, "exact_is_bound": False},
    )
    result.save(tmp_path / "fit.nc")
    assert_equal(bj.load(tmp_path / "fit.nc"), result)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


@pytest.mark.parametrize("peaks", [0, 3])
def test_arviz_opens_the_best_fit(result, peaks, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it announces its next version on import
        import arviz
    fits = {k: fit for k, fit in result.fits.items() if k <= peaks}
    dataclasses.replace(result, fits=fits).save(tmp_path / "fit.nc")
    data = arviz.from_netcdf(tmp_path / "fit.nc")
    level = data.posterior["constant.level"]
    assert level.dims == ("chain", "draw")
    np.testing.assert_array_equal(level, fits[peaks].samples["constant.level"])
    rows = list(arviz.summary(data, kind="stats").index)
    assert len(rows) == 1 + 4 * peaks
    assert ("center[3]" in rows) == (peaks == 3)


def test_loading_and_summarising_need_no_jax(copy):
    code = "import sys, binojax; str(binojax.load(sys.argv[1]).summary()); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, copy], capture_output=True, text=True)
    modules = run.stdout.split()
    assert "binojax.report.summary" in modules
    assert not {"jax", "matplotlib"} & set(modules)


def test_a_file_is_replaced_only_when_asked(result, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_text("precious")
    with pytest.raises(bj.InputError, match="overwrite=True"):
        result.save(path)
    assert path.read_text() == "precious"
    result.save(path, overwrite=True)
    assert bj.load(path).best_peaks == 3
    with pytest.raises(bj.InputError, match="is a folder"):
        result.save(tmp_path, overwrite=True)
    with pytest.raises(bj.InputError, match="no folder"):
        result.save(tmp_path / "missing" / "fit.nc")


def test_a_failed_write_leaves_the_old_file(result, copy, monkeypatch):
    def fail(path, content):
        path.write_text("half")
        raise OSError("No space left on device")

    before = copy.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(OSError, match="No space"):
        result.save(copy, overwrite=True)
    assert copy.read_bytes() == before
    assert list(copy.parent.iterdir()) == [copy]


def in_hdf5(change):
    def edit(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return edit


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.unlink, "no such file"),
        (lambda path: path.write_bytes(b""), "not a stored binojax fit"),
        (lambda path: path.write_text("x,y\n1,2\n"), "not a stored binojax fit"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:100]), "truncated"),
        (in_hdf5(lambda file: file.attrs.pop("format")), "not a stored binojax fit"),
        (in_hdf5(lambda file: file.attrs.create("format_version", 3)), "version 3.*upgrade"),
        (in_hdf5(lambda file: file.pop("fits")), "damaged"),
        (in_hdf5(lambda file: file["fits/3"].pop("curves")), "damaged"),
    ],
)
def test_other_files_are_refused(copy, spoil, cause):
    spoil(copy)
    with pytest.raises(bj.InputError, match=f"fit.nc: .*{cause}"):
        bj.load(copy)
