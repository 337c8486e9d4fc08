"""Delimited text as instruments and spreadsheets save it."""

import numpy as np
import pytest

from binojax.errors import InputError
from binojax.io import text as text_files
from binojax.io.matrix import read_matrix
from binojax.io.spectra import read, read_all

X = 995.5 + 0.5 * np.arange(20)
Y = np.random.default_rng(0).normal(0, 1500, 20).round(2)


def rows(form="{x},{y}", x=X, y=Y):
    points = enumerate(zip(x, y, strict=True))
    return "".join(form.format(i=i, x=x, y=y) + "\n" for i, (x, y) in points)


def with_line(text, number, line):
    lines = text.splitlines()
    lines[number - 1] = line
    return "\n".join(lines)


SWAP_MARKS = str.maketrans(",.", ".,")
FIRST, SECOND = rows(x=X[:10], y=Y[:10]), rows(x=X[10:], y=Y[10:])
SAME_DATA = {
    "no header": rows(),
    "falling": rows(x=X[::-1], y=Y[::-1]),
    "carriage returns": rows().replace("\n", "\r"),
    "doubled line ends": "x,y\r\r\n" + rows().replace("\n", "\r\r\n"),
    "aligned": "  Energy (eV)   Counts\n" + rows("{x:12.3f} {y:12.3f}"),
    "uneven tabs": rows("{x}\t{y}", X[:9], Y[:9]) + rows("{x}\t\t{y}", X[9:], Y[9:]),
    "comma and space": rows("{x}, {y}"),
    "decimal commas and spaces": rows("{x} {y}").replace(".", ","),
    "quoted decimal commas": "x,y\n"
    + rows('"{x}"."{y}"').translate(SWAP_MARKS).replace('"."', '","'),
    "thousands": rows('"{x:,.2f}","{y:,.2f}"'),
    "german thousands": "sep=;\nx;y\n" + rows("{x:,.2f};{y:,.2f}").translate(SWAP_MARKS),
    "thousands by spaces": rows("{x:,.2f}\t{y:,.2f}").replace(",", " "),
    "fortran": rows("{x:.8E} {y:.8E}").replace("E", "D"),
    "typographic minus": rows().replace("-", "−"),
    "y first": "Counts,WAVELENGTH\n" + rows("{y},{x}"),
    "y first, unnamed": rows("{y},{x}"),
    "declared order": "Data:  y   x\n" + rows("{y}  {x}"),
    "pandas index": ",a,b\n" + rows("{i},{x},{y}"),
    "pandas index and names": ",x,y\n" + rows("{i},{x},{y}"),
    "pandas default names": "0,1\n" + rows(),
    "R row names": '"a" "b"\n' + rows('"r{i}" {x} {y}'),
    "channel and energy": "Channel,Energy,Counts\n" + rows("{i},{x},{y}"),
    "row numbers under #": "#,x,y\n" + rows("{i},{x},{y}"),
    "labels": "sample,x,y\n" + rows("quartz A,{x},{y}"),
    "time stamps": "time;x;y\n" + rows("2024-01-01 10:00:{i:02};{x};{y}"),
    "remarks": "x,y,remark\n" + with_line(rows("{x},{y},"), 4, f"{X[3]},{Y[3]},spike?"),
    "inline comments": rows("{x} {y} # point {i}"),
    "empty first column": ",,\n,x,y\n" + rows(",{x},{y}") + ",,\n",
    "count of points": "title\n20\n" + rows("{x} {y}"),
    "title with a number": "2024 run of quartz\n" + rows("{x} {y}"),
    "settings": "".join(f"key {i},{i}\n" for i in range(60)) + "XYDATA\n" + rows() + "\nEnd,1\n",
    "numeric settings": "PE IR\n" + "1\n4.5\n0\n" * 3 + "#DATA\n" + rows("{x}\t{y}"),
    "total": "x,y\n" + rows() + "Total,12.5\n",
    "footer with a number": rows("{x} {y}") + "20 points were written\n",
    "empty row": FIRST + "\n" + SECOND,
    "comment": FIRST + "# beam refill\n" + SECOND,
    "repeated header": "x,y\n" + FIRST + "x,y\n" + SECOND,
    "named signal": "nm,dark,absorbance\n" + rows("{x},7,{y}"),
    "units in brackets": "Wave ;Dark ;Abs\n[nm] ;[counts] ;[AU]\n" + rows("{x};7;{y}"),
    "map": "#X\t#Y\t#Wave\t#Intensity\n" + rows("1.5\t2.5\t{x}\t{y}"),
    "along rows": f"x,{','.join(map(str, X))}\nquartz,{','.join(map(str, Y))}\n",
    "along rows, unnamed": f"{' '.join(map(str, X))}\n{' '.join(map(str, Y))}\n",
    "padded with zeros": rows() + "\0" * 99,
    "ctrl-z": rows() + "\x1a",
}


@pytest.mark.parametrize("form", SAME_DATA)
def test_saved_forms_give_the_same_data(file, form):
    spectrum = read(file(SAME_DATA[form]))
    np.testing.assert_array_equal(spectrum.x, X)
    np.testing.assert_array_equal(spectrum.y, Y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_and_a_row_of_units(file, encoding):
    spectrum = read(
        file("Probe 3\nWellenlänge;Signal\nµm;a.u.\n" + rows("{x};{y}"), encoding=encoding)
    )
    assert (spectrum.x_label, spectrum.y_label) == ("Wellenlänge (µm)", "Signal (a.u.)")
    np.testing.assert_array_equal(spectrum.y, Y)


@pytest.mark.parametrize("seed", range(30))
def test_random_dialects_read_back_exactly(file, seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([12, 100, 1100])
    x = rng.normal(0, 100) + np.cumsum(rng.uniform(0.1, 1, count))
    y = rng.normal(size=count) * 10.0 ** rng.integers(-9, 9)
    separator = rng.choice([",", ";", "\t", " ", "|", " ; "])
    lines = [f"{a}{separator}{b}" for a, b in zip(x, y, strict=True)]
    if separator != "," and rng.random() < 0.5:
        lines = [line.replace(".", ",") for line in lines]
    lines = [lines, lines[::-1], list(rng.permutation(lines))][rng.integers(3)]
    lines = [line + rng.choice(["", separator]) * (seed % 3 == 0) for line in lines]
    for _ in range(rng.integers(4)):
        lines.insert(rng.integers(len(lines)), "")
    header = ["Run 7, 12.3.2024", f"X{separator}Y"][rng.integers(3) :]
    spectrum = read(file(rng.choice(["\n", "\r\n"]).join([*header, *lines, "end"])))
    np.testing.assert_array_equal(spectrum.x, x)
    np.testing.assert_array_equal(spectrum.y, y)


def test_notes_name_the_columns_and_every_row_left_out(file):
    spectrum = read(file("run\nx,y\n" + FIRST + "\n" + SECOND + "end\n"), window=(996, 1000))
    assert spectrum.notes == (
        "x is column 1 'x', y is column 2 'y'",
        "lines 1-2 are the header",
        "line 24 is the footer: 'end'",
        "left out 1 empty, comment or repeated header rows among the data, from line 13",
        "the window 996:1000 keeps 9 of 20 points",
    )


@pytest.mark.parametrize(
    ("number", "line", "message"),
    [
        (6, "997.5,NaN", "'NaN' is not a finite number"),
        (6, "997.5,1e999", "not a finite number"),
        (6, "997.5,", "is empty"),
        (6, "997.5,1O.5", "'1O.5'"),
        (6, "997.5,1,234.5", "more or fewer cells"),
        (6, '997.5,"1,234"', "'1,234'"),
        (6, "detector error", "'detector error'"),
        (2, "oops,1.5", "'oops'"),
        (2, "995.5,overflow", "'overflow'"),
        (21, "ca. 1005,1.5", "'ca. 1005'"),
        (21, "1005.0", "more or fewer cells|is empty"),
    ],
)
def test_a_bad_row_is_refused_by_line_unless_left_out(file, number, line, message):
    path = file(with_line("x,y\n" + rows(), number, line))
    with pytest.raises(InputError, match=f"scan.txt: line {number}: .*({message})"):
        read(path)
    assert len(read(path, window=(1000, 1003))) == 7
    skipped = read(path, skip_bad_rows=True)
    np.testing.assert_array_equal(skipped.y, np.delete(Y, number - 2))
    assert f"left out 1 bad rows: line {number}" in skipped.notes


def test_a_missing_cell_between_spaces_shifts_nothing(file):
    with pytest.raises(InputError, match="line 5: the row has more or fewer cells"):
        read(file(with_line(rows("{x} {y} 0.1"), 5, "997.5 0.1")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("x,y\n", "no rows of numbers"),
        ("\0\1\2\3\xff" * 99, "binary|no rows"),
        ("x,y\n" + rows("{x},"), "only the first column"),
        ("energy\n" + rows("{x}"), "no column holds a signal"),
        ("x,incident,absorbed\n" + rows("{x},10,"), "no column holds a signal"),
        ("x,y\n" + rows("{x},{y}", y=abs(Y)).replace(".", ","), "both columns and decimals"),
        (rows("{x}nm,{y}"), "'995.5nm' in column 1"),
        ("1\t1,234\n2\t2,345\n3\t987\n", "decimals or thousands"),
        ("1;1.234\n2;2.345\n3;987\n", "decimals or thousands"),
        ("3,25\n3,75\n4,5\n", "one number or two"),
        (with_line(rows("{x}\t{y}"), 1, "about 995.5\t1"), "line 1"),
        ("counts\nabout 10\n11\n12\n", "line 2"),
        ("10\n11\n12\nlost\n13\n14\n", "line 4"),
    ],
)
def test_refusals(file, text, message):
    with pytest.raises(InputError, match=message):
        read(file(text))


def test_options_settle_what_is_ambiguous(file):
    path = file("1\t1,234\n2\t987\n")
    assert read(path, decimal=",").y.tolist() == [1.234, 987]
    assert read(path, decimal=".").y.tolist() == [1234, 987]
    path = file("3,25\n3,75\n4,5\n")
    assert read(path, decimal=",").y.tolist() == [3.25, 3.75, 4.5]
    assert sorted(read(path, separator=",").y) == [5, 25, 75]


def test_one_column_is_y_against_the_row_index(file):
    for text in (
        "7\n9\n8\n",
        "counts\n7\n9\n8\n",
        "$MEAS_TIM:\n60 61\n$DATA:\n0 2\n7\n9\n8\n$ROI:\n0\n",
    ):
        spectrum = read(file(text))
        assert (spectrum.x.tolist(), spectrum.y.tolist()) == ([0, 1, 2], [7, 9, 8])
    assert read(file("0,05\n0,5\n1,25\n")).y.tolist() == [0.05, 0.5, 1.25]


def test_spectra_side_by_side_may_end_early(file):
    text = "A,,B,\nnm,Abs,nm,Abs\n1,5,11,8\n2,6,12,9\n,,13,7\n"
    assert [s.y.tolist() for s in read_all(file(text))] == [[5, 6], [8, 9, 7]]
    for choice in ({"spectrum": "b"}, {"spectrum": 2}, {"y": 4}, {"y": "B"}, {"x": "3", "y": "4"}):
        assert read(file(text), **choice).x.tolist() == [11, 12, 13]
    assert "--spectrum picks among 1 'A', 2 'B'" in read(file(text)).notes[1]
    with pytest.raises(InputError, match="fits columns 2, 4"):
        read(file(text), y="abs")
    shared = file("x,a,a_sd,b,b_sd\n1,5,.1,8,.3\n2,6,.2,9,.4\n3,,,7,.5\n")
    assert [s.error.tolist() for s in read_all(shared)] == [[0.1, 0.2], [0.3, 0.4, 0.5]]
    assert read(shared, y="a").y.tolist() == [5, 6]


@pytest.mark.parametrize("gap", ["\n", "# second\n", "second\nx,y\n"])
def test_stacked_tables_are_never_merged(file, gap):
    path = file("x,y\n" + rows() + gap + rows(y=-Y))
    with pytest.raises(InputError, match="2 spectra"):
        read(path)
    np.testing.assert_array_equal(read(path, spectrum=2).y, -Y)


def test_a_window_picks_the_region_that_it_meets(file):
    path = file("C 1s\n" + rows() + "O 1s\n" + rows(x=X + 300))
    assert read(path, window=(1290, 1310)).name == "scan.txt: O 1s: column 2"
    assert read(path, spectrum="c 1s").x[0] == X[0]


def test_unreadable_paths_and_sizes(file, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"none\.csv: cannot be read"):
        read(tmp_path / "none.csv")
    with pytest.raises(InputError, match="folder"):
        read(tmp_path)
    monkeypatch.setattr(text_files, "MAX_LINES", 10)
    with pytest.raises(InputError, match="more rows than the limit"):
        read(file(rows()))


def test_read_matrix(file):
    assert read_matrix(file("kernel 2\na;b\n1,5;2\n\n3;4\n")).tolist() == [[1.5, 2], [3, 4]]
    assert read_matrix(file("1.5,2\n4,−5.5\n")).tolist() == [[1.5, 2], [4, -5.5]]
    with pytest.raises(InputError, match="line 1, column 1"):
        read_matrix(file("about 1,2,3\n4,5,6\n"))
    assert read_matrix(file("1\n2\n")).shape == (2, 1)
    for text in ("1,2\n3\n5,6\n", "1,2\n3,nan\n", "1,2\nx,4\n5,6\n"):
        with pytest.raises(InputError, match="line 2, column"):
            read_matrix(file(text))


@pytest.mark.parametrize("seed", range(8))
def test_mangled_files_are_read_or_refused_but_never_crash(file, seed):
    rng = np.random.default_rng(seed)
    for text in SAME_DATA.values():
        characters = list(text[: rng.choice([15, 60, 1000])])
        for place in rng.integers(len(characters), size=rng.integers(1, 9)):
            characters[place] = rng.choice([*'\n\t ,;."#-e07%', "", "nan", "\n\n"])
        try:
            spectra = read_all(file("".join(characters)))
        except InputError as refusal:
            assert "scan.txt" in str(refusal)
        else:
            assert all(np.isfinite(spectrum.y).all() and spectrum.notes for spectrum in spectra)
