"""What is no plain table is not taken for one, and the advice of a refusal gives right data."""

import re
from pathlib import Path

import numpy as np
import pytest

from binojax.errors import InputError
from binojax.io.spectra import read, read_all

RNG = np.random.default_rng(0)
X = 500.0 + np.arange(40)
Y = (20 + 70 * np.exp(-(((X - 520) / 4) ** 2)) + RNG.normal(0, 1, 40)).round(2)
ORDER = RNG.permutation(40)


def table(*columns, separator=" "):
    rows = zip(*np.broadcast_arrays(*columns), strict=True)
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(*Y.reshape(8, 5).T), "jumps about"),
        (table(*Y.reshape(8, 5).T) + "20.5 21.5\n", "jumps about"),
        (table(Y, Y + 1, Y + 2), "jumps about"),
        (table(np.tile(X, 3), np.tile(Y, 3)), "repeats in blocks"),
        (table(np.repeat([0, 5], 40), np.tile(Y, 2)), "repeats in blocks"),
        ("# Number of points: 50\n" + table(X, Y), "line 1 declares 50 points"),
        ("##FIRSTX=500\n##LASTX=600\n" + table(X, Y), "line 2 declares a last x of 600"),
        ("Points: 50\n" + table(X, Y), "line 1 declares 50 points"),
        ("Start=500, NPOINTS=50\n" + table(X, Y), "line 1 declares 50 points"),
        ("50\n" + table(X, Y), "line 1 seems to count 50 points"),
        ("quartz\n30\nx,y\n" + table(X, Y, separator=","), "line 2 seems to count 30 points"),
        ("40\n" + table(X, Y) + "50\n" + table(X, Y), "line 42 seems to count 50 points"),
        ("# Start: 100\n# End: 139\n" + table(X, Y), "line 2 declares a range of 100 to 139"),
        ("Start (nm),500\nStop (nm),600\n" + table(X, Y, separator=","), "runs from 500 to 539"),
        ("# Start = 500 nm, End = 600 nm\n" + table(X, Y), "runs from 500 to 539"),
        ("Start=1\nStep=1\nEnd=90\n" + table(Y), "has 40 points"),
        ("40\n1759\n1720\n" + table(Y / 100), "seems to count 40 values"),
        ("x,y\n" + table(X, np.where(X > 510, "-", "1"), separator=","), "the wrong column"),
    ],
)
def test_what_is_no_plain_table_is_refused_by_its_cause(file, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(file(text))
    assert "--skip-bad-rows" not in str(refusal.value)


def test_naming_x_settles_a_doubt(file):
    assert read(file(table(X[ORDER], Y[ORDER], 0.1)), x=1).y.tolist() == Y.tolist()
    assert len(read(file(table(np.tile(X, 3), np.tile(Y, 3))), x=1)) == 120
    assert read(file(table(Y, X, 0.1)), y=1, error=3).x.tolist() == X.tolist()
    with pytest.raises(InputError, match="jumps about"):
        read(file(table(Y, Y + 1, Y + 2)), y=1)
    signals = read_all(file(table(Y, Y + 1, Y + 2)), x="none")
    assert [(s.x[-1], s.y[0]) for s in signals] == [(39, Y[0] + step) for step in range(3)]


@pytest.mark.parametrize(
    "text",
    [
        table(X[ORDER], Y[ORDER]),
        "a b c\n" + table(X[ORDER], Y[ORDER], 0.1),
        table(np.roll(X, 7), np.roll(Y, 7), 0.1),
        "40 0\n" + table(X, Y),
        "2 40\n" + table(X, Y),
        "# Points: 40\n" + table(X, Y),
        "40\n" + table(X, Y),
        "# Region 2 Points: 50\n" + table(X, Y),
        "Temperature:\n300\n" + table(X, Y),
        "# Start: 540\n# End: 500\n" + table(X, Y),
        "# Start: 0 s\n# End: 60 s\n" + table(X, Y),
        "# Start: 5 May 2020\n# End: 6 May 2020\n" + table(X, Y),
        "# Start: 1700000000\n# End: 1700000060\n" + table(X, Y),
        "# Start: 2.3 eV\n# End: 2.5 eV\nwavelength (nm),y\n" + table(X, Y, separator=","),
        "Data Type: %T\nwavelength,Abs\n" + table(X, Y, separator=","),
        "Data Type: INFRARED SPECTRUM\nMode: Transmittance\n" + table(X, Y),
        ",20,30,40,50,60\n" + table(X, *[Y] * 5, separator=","),
        "x y gain\n" + table(X, Y, np.repeat([1, 10], 20)),
    ],
)
def test_plain_tables_still_read(file, text):
    spectrum = read(file(text))
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (X.tolist(), Y.tolist())


def test_a_count_above_one_column_is_no_point(file):
    assert read(file("40\n" + table(Y / 100))).y.tolist() == (Y / 100).tolist()
    assert read(file("40\n" + table(Y + 0.001))).y.tolist() == (Y + 0.001).tolist()


@pytest.mark.parametrize(
    ("head", "lines"),
    [([40], "line 1,"), ([40, 500, 539], "line 1 to line 3"), ([500, 1, 40], "line 1 to line 3")],
)
def test_a_count_that_is_like_the_values_is_refused(file, head, lines):
    values = [*head, *(38 + np.arange(40) % 5)]
    with pytest.raises(InputError, match=f"count 40 values; if so, delete {lines}"):
        read(file(table(values)))
    assert read(file("y\n" + table(values)), clip=False).y.tolist() == values


def test_numbers_may_label_stacked_tables(file):
    assert len(read_all(file("300\n" + table(X, Y) + "\n350\n" + table(X, Y)))) == 2


def test_rows_of_an_angle_and_ten_values_are_not_ten_spectra(file):
    x = 10 + 0.02 * np.arange(200)
    y = np.random.default_rng(1).poisson(50 + 900 * np.exp(-(((x - 12) / 0.1) ** 2)))
    text = table(x[::10].round(2), *y.reshape(20, 10).T)
    with pytest.raises(InputError, match=r"'10 0\.02 13\.98'"):
        read(file(text))
    spectrum = read(file("10 0.02 13.98\n" + text))
    np.testing.assert_allclose([spectrum.x, spectrum.y], [x, y])
    assert len(read_all(file(text), x=1)) == 10
    assert len(read_all(file(table(X, *np.outer(np.arange(1, 11), Y))))) == 10


def test_a_comment_that_may_be_prose_does_not_choose_y(file):
    path = file("# energy foil transmission\n" + table(X, Y, 0.1))
    with pytest.raises(InputError, match="--y 3 if it names them, or --y 2"):
        read(path)
    assert read(path, y=2).y.tolist() == Y.tolist()
    assert read(path, y=3).y.tolist() == [1] * 40
    for header in ("# energy dark counts", "# Columns: energy foil counts", "# E\tfoil\tcounts"):
        assert read(file(f"{header}\n{table(X, 0.1, Y)}")).y.tolist() == Y.tolist()


def test_replicates_stay_one_spectrum_and_samples_do_not(file):
    x, y = np.repeat(X, 6), np.repeat(Y, 6)
    assert len(read(file(table(x, y)))) == 240
    assert len(read(file("x trial y\n" + table(x, np.tile(range(6), 40), y)))) == 240
    long = table(np.repeat(["quartz", "calcite"], 40), np.tile(X, 2), np.r_[Y, -Y])
    assert read(file("sample x y\n" + long), spectrum="calcite").y.tolist() == (-Y).tolist()


@pytest.mark.parametrize("corner", ["\t", "", "time\t"])
def test_a_series_may_have_more_spectra_than_points(file, corner):
    rows = table(np.arange(90) / 2, *np.tile(Y, (90, 1)).T, separator="\t")
    spectra = read_all(file(corner + table(*X[:, None], separator="\t") + rows))
    assert (len(spectra), spectra[-1].x.tolist()) == (90, X.tolist())


@pytest.mark.parametrize(
    "remark",
    [
        "# Pass Energy: 20",
        "Pass Energy: 20",
        "# measured in transmission",
        "# intensity vs energy",
        "# Sample transmission",
        "# Transmission run",
        "# X ray transmission",
        "# time resolved absorbance",
        "# foil transmission scan",
        "#Mode\ttransmission",
        "#Laser=\t532",
    ],
)
def test_a_remark_names_no_columns(file, remark):
    columns = (X, Y, 2.4)[: len(remark.split())]
    spectrum = read(file(f"{remark}\n{table(*columns)}"))
    assert (spectrum.x_label, spectrum.y_label, spectrum.y.tolist()) == ("x", "y", Y.tolist())


@pytest.mark.parametrize(
    "header", ["# q I sigma", "#L mono det sd", "' 2theta counts esd", "# Columns: a b error"]
)
def test_a_comment_may_name_the_columns(file, header):
    assert read(file(f"{header}\n# measured in air\n{table(X, Y, 0.5)}")).error[0] == 0.5


@pytest.mark.parametrize(
    "settings",
    [
        "XUNITS\t1/CM\nYUNITS\t%T\nXYDATA\n",
        "X Units: Wavenumber (cm-1)\nY Units: Transmittance (percent)\n\n",
        "#GR\nCM-1\n%T\n1.0\n#DATA\n",
        "# y unit = %T\nwavenumber\tquartz\n",
    ],
)
def test_a_declared_transmittance_becomes_absorbance(file, settings):
    spectrum = read(file(settings + table(X, Y, separator="\t")))
    np.testing.assert_allclose(spectrum.y, -np.log10(Y / 100))
    assert spectrum.x_label != "x"


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("Wellenlänge (nm),Intensität", "cp1252"),
        ("Våglängd,Tælling", "cp1252"),
        ("波長 (nm),強度", "cp932"),
    ],
)
def test_labels_keep_their_letters(file, header, encoding):
    spectrum = read(file(f"{header}\n{table(X, Y, separator=',')}", encoding=encoding))
    assert f"{spectrum.x_label},{spectrum.y_label}" == header


def test_errors_go_with_the_column_that_they_name():
    source = {"x": X, "counts": Y, "i0_errors": 9, "i0": 100}
    assert read(source).error is None
    assert read(source | {"dark": 3, "counts_errors": 2}).error[0] == 2


def test_an_open_beam_keeps_every_row_when_the_advice_is_followed():
    path = Path(__file__).parents[1] / "data" / "reading" / "open_beam.csv"
    with pytest.raises(InputError, match="open beam") as refusal:
        read(path)
    assert re.findall(r"--[a-z-]+", str(refusal.value).partition(".csv")[2]) == ["--log-ratio"]
    _, incident, transmitted = np.loadtxt(path, delimiter=",", skiprows=1).T
    np.testing.assert_allclose(read(path, log_ratio=True).y, np.log(incident / transmitted))


@pytest.mark.parametrize(
    ("columns", "advice", "options", "y"),
    [
        ({"y": [4, 0, 9], "sd": [2, 0, 3]}, "--error none", {"error": "none"}, [4, 0, 9]),
        ({"i0": 8, "it": [4, 0, 2]}, "--y 3 --incident 2", {"y": 3, "incident": 2}, [0.5, 0, 0.25]),
    ],
)
def test_rows_that_noise_explains_are_never_to_be_skipped(columns, advice, options, y):
    source = {"x": [1, 2, 3]} | columns
    with pytest.raises(InputError, match=advice) as refusal:
        read(source)
    assert "--skip-bad-rows" not in str(refusal.value)
    assert read(source, **options).y.tolist() == y


@pytest.mark.parametrize(
    "text",
    [
        "# 500 1 539\n" + table(*Y.reshape(8, 5).T),
        "Start: 500\nStep: 1\nEnd: 539\n" + table(*Y.reshape(8, 5).T),
        "! a remark\n" * 20 + "500 1 539\n" + table(*Y.reshape(4, 10).T) + "-1000\n-10000\n",
        "500 1 539\n" + table(X[::10], *Y.reshape(4, 10).T),
        table(*np.column_stack([X, Y]).reshape(10, 8).T),
        "RS;a\nWavelength;Raman Shift;Dark;Dark Subtracted #1\n"
        + table(X / 2, X, Y[::-1], Y, separator=";"),
        "#X\t\t#Y\t\t#Wave\t\t#Intensity\n" + table(1, 2, X, Y, separator="\t"),
        "*RAS_DATA_START\n*RAS_INT_START\n"
        + table(X, Y / (1 + (Y > 50)), 1 + (Y > 50))
        + "*RAS_INT_END\n",
        "#FORMAT : EMSA/MAS\n#DATATYPE : XY\n#SPECTRUM :\n" + table(X, Y, separator=", "),
        "$DATA:\n0 39\n" + table(Y) + "$ENER_DATA:\n2\n10 510\n30 530\n",
        "ELEMENTS: 1\nCHANNELS: 40\nCAL_OFFSET: 500\nCAL_SLOPE: 1\nDATA:\n" + table(Y),
    ],
    ids=lambda text: text[:20],
)
def test_each_layout_of_one_spectrum_gives_all_its_points(file, text):
    (spectrum,) = read_all(file(text))
    np.testing.assert_allclose([spectrum.x, spectrum.y], [X, Y])


def test_each_detector_may_state_its_channels(file):
    text = "ELEMENTS: 2\nCHANNELS: 40 40\nCAL_SLOPE: 1 2\nDATA:\n" + table(Y, Y)
    assert [spectrum.x[-1] for spectrum in read_all(file(text))] == [39, 78]


def test_the_times_of_a_tka_are_no_counts(file):
    spectrum = read(file("3000\n3005\n" + table(Y), "a.TKA"))
    assert (spectrum.x[0], spectrum.y.tolist()) == (2, Y.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "quartz powder scan\n" + table(*Y[:39].reshape(13, 3).T) + "20.5\n",
        table(*Y.reshape(4, 10).T),
    ],
    ids=["under a title of as many words", "in few rows"],
)
def test_values_that_run_on_are_no_table(file, text):
    with pytest.raises(InputError, match="jumps about"):
        read(file(text))


@pytest.mark.parametrize("x", [X - 459, 10 * X - 4950])
def test_a_size_just_below_the_first_x_is_no_point(file, x):
    assert read(file("40 2\n" + table(x, Y))).x.tolist() == x.tolist()


@pytest.mark.parametrize(
    "setting",
    [
        "# Units: cm-1, %T",
        "Ordinate: %T",
        "Data Type: %T",
        "# Unit: %T",
        "Y Mode  %T",
        "#AxisUnit[0]=%T",
        "Measuring Mode: T%",
        "Data type = Transmittance",
    ],
)
def test_other_ways_to_declare_percent_transmittance(file, setting):
    np.testing.assert_allclose(read(file(f"{setting}\n" + table(X, Y))).y, np.log10(100 / Y))


def test_points_of_three_numbers_run_on(file):
    text = table(*np.column_stack([X, Y, Y / 10]).reshape(20, 6).T)
    spectrum = read(file(text), error=3)
    np.testing.assert_allclose([spectrum.x, spectrum.y, 10 * spectrum.error], [X, Y, Y])


@pytest.mark.parametrize("lead", [1, 2])
def test_zeros_may_fill_the_corner_of_a_map(file, lead):
    rows = [np.r_[[0] * lead, X], *(np.r_[[place] * lead, Y + place] for place in (1, 2, 3))]
    last = read_all(file(table(*np.transpose(rows))))[-1]
    np.testing.assert_allclose([last.x, last.y], [X, Y + 3])


def test_a_jcamp_point_in_the_wrong_line_is_refused(file):
    head = "##TITLE=a\n##FIRSTX=500\n##LASTX=508\n##NPOINTS=9\n##XYDATA=(X++(Y..Y))\n"
    with pytest.raises(InputError, match="line 8 starts at x = 506"):
        read(file(head + "500.0 1 2 3\n503.0 4 6\n506.0 7 8 9 9\n##END=\n"))
