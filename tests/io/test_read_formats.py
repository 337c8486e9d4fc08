"""XDI, JCAMP-DX, VAMAS, workbooks, HDF5 and NumPy files."""

from itertools import groupby

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from binojax.errors import InputError
from binojax.io.spectra import read, read_all


def saved(folder, text):
    (folder / "data").write_text(text)
    return folder / "data"


def test_xdi_columns_follow_the_header_fields(tmp_path):
    text = (
        "# XDI/1.0\n# Column.1: energy eV\n# Column.2: itrans\n# Column.3: i0\n# ///\n#---\n"
        "7100 10 20\n7101 10 40\n"
    )
    spectrum = read(saved(tmp_path, text))
    np.testing.assert_allclose(spectrum.y, np.log([2, 4]))
    assert spectrum.x_label == "energy (eV)"
    assert read(saved(tmp_path, text.replace("itrans", "mutrans"))).y.tolist() == [10, 10]


def jcamp(table, points=6, form="XYDATA=(X++(Y..Y))", title="a", units="ABSORBANCE"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24 $$ remark\n##XUNITS=1/CM\n##YUNITS={units}\n"
        f"##YFACTOR=0.5\n##FIRSTX=1\n##LASTX={points}\n##NPOINTS={points}\n##{form}\n{table}\n##END=\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        jcamp("1 10 10 10\n4 12 14 -3"),
        jcamp("1,10,10,10\n4,1.2E+01,1.4e1,-3"),
        jcamp("1+10+10+10+12+14-3"),
        jcamp("1A0UA2A4c"),
        jcamp("1A0%TK\n4A2Kj7\n6c"),
        jcamp("1A0%%KKc"),
        jcamp("1 10,0 10,0 10,0\n4 12,0 14,0 -3,0"),
        jcamp("1,10; 2,10 3,10\n4, 12\n5,14;6,-3", form="XYPOINTS=(XY..XY)"),
        jcamp(
            "1,0 10,0\n2,0 10,0\n3,0 10,0\n4,0 12,0\n5,0 14,0\n6,0 -3,0", form="XYPOINTS=(XY..XY)"
        ),
        "##TITLE=n\n##NTUPLES=NMR\n##SYMBOL=X,R\n##VAR_DIM=6,6\n##FIRST=1,5\n##LAST=6,0\n"
        "##FACTOR=1,0.5\n##PAGE=N=1\n##DATA TABLE=(X++(R..R)), XYDATA\n1A0UA2A4c\n##END=\n",
    ],
)
def test_jcamp_forms(tmp_path, text):
    spectrum = read(saved(tmp_path, text))
    assert spectrum.x.tolist() == [1, 2, 3, 4, 5, 6]
    assert spectrum.y.tolist() == [5, 5, 5, 6, 7, -1.5]


def compressed(number, positive, negative=""):
    digits = str(abs(number))
    return (positive if number >= 0 else negative)[int(digits[0])] + digits[1:]


@pytest.mark.parametrize("seed", range(10))
def test_jcamp_differences_and_repeats_decode_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    y = np.cumsum(np.repeat(rng.integers(-300, 300, 30), rng.integers(1, 15, 30)))
    lines = []
    for start in [*range(0, len(y) - 1, 40), len(y) - 1]:
        line = f"{start + 1}{compressed(y[start], '@ABCDEFGHI', '@abcdefghi')}"
        for step, run in groupby(np.diff(y[start : start + 41])):
            line += compressed(step, "%JKLMNOPQR", "%jklmnopqr")
            line += compressed(count, " STUVWXYZs") if (count := len(list(run))) > 1 else ""
        lines.append(line)
    spectrum = read(saved(tmp_path, jcamp("\n".join(lines), len(y))), clip=False)
    np.testing.assert_array_equal(spectrum.y, y / 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("1 10 10 10", "3 points but NPOINTS is 6"),
        ("1A0s99999999999", "NPOINTS is 6"),
        ("1A0%TK\n4A3Kj7", "line 11: the check value 13"),
        ("1 1 2 3 ? 5 6", "line 10: y"),
        ("1 1 2 3 * 5 6", "cannot decode"),
        ("4 4 5 6\n1 1 2 3", "line 10 starts at x = 4, but .* put it at 1"),
        ("1A0%TK\n9A2Kj7\n6c", "line 11 starts at x = 9"),
    ],
)
def test_damaged_jcamp_is_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, jcamp(table)))


def test_jcamp_linked_blocks_and_transmittance(tmp_path):
    blocks = jcamp("1 4 6", 2) + jcamp("1 2 0.2", 2, title="b", units="TRANSMITTANCE")
    path = saved(tmp_path, f"##TITLE=both\n##DATA TYPE=LINK\n{blocks}##END=\n")
    assert [s.y.tolist() for s in read_all(path)] == [[2, 3], [0, 1]]
    assert read(path, spectrum="b", dips=True).y.tolist() == [1, 0.1]


def vamas(mode="NORM", regular=True):
    is_map, is_profile = mode.startswith("MAP"), mode.endswith("DP")
    lines = ["VAMAS Surface Chemical Analysis Standard Data Transfer Format 1988 May 4", *"abcd"]
    lines += [1, "remark", mode, "REGULAR" if regular else "IRREGULAR", *[1] * (1 + 3 * is_map)]
    lines += [1, "time", "s", 0, 0, 0, 0, 2]
    for name, start in (("C 1s", 1200), ("O 1s", 950)):
        lines += [name, "sample", *[1] * 7, 0, "XPS", *[1] * 2 * is_map, 0, "Al"]
        lines += [*[1] * 3 * is_profile, 1486.6, *[0] * (5 + 2 * is_map), "FAT", *[0] * 8]
        lines += ["C", "1s", -1]
        lines += ["kinetic energy", "eV", *([start, 0.1, 1] if regular else []), "counts", "d"]
        if not regular:
            lines.insert(-4, 2)
        lines += ["pulse counting", 1, 1, 0, *[0] * 7 * is_profile, 0, 0, 0, 1, "p", "d", 1]
        points = [start, 5, start + 0.1, 9, start + 0.2, 7]
        lines += [3, 5, 9, 5, 9, 7] if regular else [6, 0, 0, 5, 9, *points]
    return "\n".join(map(str, [*lines, "end of experiment"]))


@pytest.mark.parametrize("mode", ["NORM", "SDP", "MAP", "MAPDP"])
@pytest.mark.parametrize("regular", [True, False])
def test_vamas_modes(tmp_path, mode, regular):
    path = saved(tmp_path, vamas(mode, regular))
    spectrum = read(path, spectrum="O 1s")
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == ([950, 950.1, 950.2], [5, 9, 7])
    binding = read(path, x="binding energy", window=(280, 290))
    assert (binding.x.tolist(), binding.y.tolist()) == ([286.4, 286.5, 286.6], [7, 9, 5])


def test_vamas_cut_short_is_refused(tmp_path):
    lines = vamas().splitlines()
    for end in range(1, len(lines) - 1, 7):
        with pytest.raises(InputError, match="ends at line"):
            read(saved(tmp_path, "\n".join(lines[:end])))


def test_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["notes only"])
    sheet = book.create_sheet("run 1")
    for row in (["Quartz"], [], [None, "Energy", "Counts"], [None, 1, 5], [], [None, 2, "9,5"]):
        sheet.append(row)
    book.save(path)
    assert (read(path).x.tolist(), read(path, y="counts").y.tolist()) == ([1, 2], [5, 9.5])
    sheet = book.create_sheet("run 2")
    for row in (["x", "y"], [1, 3], [2, "lost"], [3, 4]):
        sheet.append(row)
    book.save(path)
    with pytest.raises(InputError, match="'run 1: Counts', 2 'run 2: y'"):
        read(path)
    with pytest.raises(InputError, match=r"row 3: y .* 'lost'"):
        read(path, dataset="run 2")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot open it as a workbook"):
        read(path)


def test_ods_and_xls(tmp_path):
    rows = [("Energy", "Counts"), (1, 5), (2, 9.5)]
    pd.DataFrame(rows).to_excel(tmp_path / "a.ods", header=False, index=False)
    book = xlwt.Workbook()
    sheet = book.add_sheet("run")
    for (row, column), cell in np.ndenumerate(np.array(rows, object)):
        sheet.write(row, column, cell)
    book.save(tmp_path / "a.xls")
    for name in ("a.ods", "a.xls"):
        spectrum = read(tmp_path / name)
        assert (spectrum.x_label, spectrum.y.tolist()) == ("Energy", [5, 9.5])


def test_nexus_and_plain_hdf5(tmp_path):
    path = tmp_path / "scan.nxs"
    with h5py.File(path, "w") as file:
        data = file.create_group("entry/data")
        data.attrs.update(signal="det", axes=np.array([b"mono"]))
        data.update(det=[5, 9, 7], det_errors=[1, 2, 3], mono=[0.5, 1.5, 2.5, 3.5])
        data["mono"].attrs["units"] = "eV"
        file.update({"raw/energy": [1, 2, 3], "raw/counts": [5, 9, 7], "axis/a": [1, 2, 3]})
        file.update({"other/table": [[1, 5], [2, 9], [3, 7]], "raw/stack": [[0, 1, 0], [5, 9, 7]]})
        file.create_dataset("big/huge", (10**10,), "f8", chunks=(1000,))
    for options in (
        {},
        {"dataset": "entry/data/det"},
        {"dataset": "raw"},
        {"dataset": "/raw/counts"},
        {"dataset": "/raw/counts", "x": "/axis/a"},
        {"x": "/axis/a", "y": "/raw/counts"},
        {"dataset": "other/table"},
        {"dataset": "raw/stack", "spectrum": 2},
    ):
        spectrum = read(path, **options)
        assert (spectrum.x.tolist(), spectrum.y.tolist()) == ([1, 2, 3], [5, 9, 7]), options
    assert (read(path).x_label, read(path).error.tolist()) == ("mono (eV)", [1, 2, 3])
    with pytest.raises(InputError, match=r"/raw/counts \(3,\)"):
        read(path, dataset="missing")
    with pytest.raises(InputError, match="more than the limit"):
        read(path, dataset="big/huge")


def test_numpy_files_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1, 2], y=[5, 9])
    assert read(tmp_path / "a.npz").y.tolist() == [5, 9]
    np.save(tmp_path / "b.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="plain numbers"):
        read(tmp_path / "b.npy")
