"""The text that instruments write: with its calibration, or refused by its cause."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest

from binojax.errors import InputError
from binojax.io import text as text_files
from binojax.io.spectra import read, read_all

SAMPLES = Path(__file__).parents[1] / "data" / "reading"
# The number of spectra, and for each its points, its ends and its peak.
RIGHT = {
    "agilent.asp": (1, 60, 1700, 1759, 1729),
    "bwtek.txt": (1, 38, 503, 540, 520),
    "count_row.csv": (1, 20, 100, 109.5, 103),
    "emsa_y.msa": (1, 60, 1440, 2030, 1740),
    "emsa_y_5_a_row.msa": (1, 60, 1440, 2030, 1740),
    "gamma.spe": (1, 60, 646.7, 676.2, 661.7),
    "horiba_map.txt": (6, 41, 500, 540, 520),
    "horiba_series.txt": (6, 41, 500, 540, 520),
    "ir_percent_t.txt": (1, 41, 1680, 1760, 1720),
    "mca_four_detectors.mca": (4, 60, 0, 5.9, 3),
    "renishaw_map.txt": (4, 41, 500, 540, 520),
    "renishaw_series.txt": (3, 41, 500, 540, 520),
    "renishaw_series_no_header.txt": (3, 41, 500, 540, 520),
    "scan.xrdml": (1, 41, 25, 27, 26),
    "specs_transmission.xy": (1, 41, 280, 290, 285),
    "topas.xye": (1, 41, 25, 27, 26),
    "xrd_ten_a_row.dat": (1, 60, 20, 22.95, 21.5),
}
Y = [39, 47, 53, 59, 120, 571, 961, 615, 122, 57, 51, 42, 52, 49]
X = [20 + 0.5 * index for index in range(len(Y))]


def sample(name):
    return (SAMPLES / name).read_text()


def flowed(values, width, form="{} ", end=""):
    rows = (values[start : start + width] for start in range(0, len(values), width))
    return "".join("".join(map(form.format, row)) + end + "\n" for row in rows)


def pairs(form):
    return "".join(
        form.format(x=x, y=y, sd=y / 10, centi=100 * x) + "\n" for x, y in zip(X, Y, strict=True)
    )


SAVED = {
    "as it is": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzipped": lambda text: gzip.compress(text.encode()),
    "empty lines": lambda text: ("\n" + text + "\n\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", RIGHT)
def test_samples_have_their_axes_and_peaks(file, name, saved):
    spectra = read_all(file(SAVED[saved](sample(name)), name + ".gz" * (saved == "gzipped")))
    count, points, first, last, peak = RIGHT[name]
    assert [(len(s), s.x[0], s.x[-1]) for s in spectra] == [(points, first, last)] * count
    assert spectra[0].x[sum(spectrum.y for spectrum in spectra).argmax()] == peak


def test_samples_have_their_signals():
    assert read(SAMPLES / "ir_percent_t.txt").y.max() == pytest.approx(-np.log10(0.300347))
    assert read(SAMPLES / "specs_transmission.xy").y.max() == 1017.25
    assert read(SAMPLES / "topas.xye").error[0] == 2.3094
    assert read(SAMPLES / "topas.xye", error="none").error is None
    raman = read(SAMPLES / "bwtek.txt")
    assert (raman.x_label, raman.y.max()) == ("Raman Shift (cm-1)", 882)
    assert read(SAMPLES / "bwtek.txt", x="wavelength", y="raw data #1").y.max() == 2034
    assert read(SAMPLES / "gamma.spe").x_label == "energy (keV)"
    assert read(SAMPLES / "gamma.spe", x="channel").x[-1] == 59
    assert read(SAMPLES / "mca_four_detectors.mca", spectrum="detector 2").y[0] == 46
    assert read(SAMPLES / "renishaw_map.txt", spectrum="X=12, Y=2").y[0] == 52.5
    assert read(SAMPLES / "horiba_map.txt", spectrum="at 0.5, 3.5").y[0] == 37


EMSA = "#FORMAT : EMSA/MAS\n#NPOINTS : 14.\n#DATATYPE : {}\n#SPECTRUM :\n{}#ENDOFDATA :\n"
XRDML = (
    '<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/2.1"><xrdMeasurement>'
    '<scan scanAxis="{axis}"><dataPoints><positions axis="2Theta" unit="deg">{positions}'
    '</positions><positions axis="Omega" unit="deg">{omega}</positions>{values}</dataPoints>'
    "</scan></xrdMeasurement></xrdMeasurements>"
)
ENDS = "<startPosition>20</startPosition><endPosition>26.5</endPosition>"
FIXED = "<commonPosition>4</commonPosition>"
INTENSITIES = f"<intensities>{flowed(Y, 20)}</intensities>"
SAME_DATA = {
    "EMSA pairs": EMSA.format("XY", flowed(np.c_[X, Y].ravel(), 4, "{}, ")),
    "EMSA, spaced exponent": EMSA.format("Y\n#OFFSET : 2.0 E+01\n#XPERCHAN -eV: .5", flowed(Y, 1)),
    "Spe from channel 10": f"$DATA:\n10 23\n{flowed(Y, 1)}$ENER_FIT:\n15,0 0,5\n",
    "Spe, all terms": f"$DATA:\n0 13\n{flowed(Y, 8)}$ENER_FIT:\n1 1\n$MCA_CAL:\n3\n20 .5 0 keV\n",
    "Amptek": "<<PMCA SPECTRUM>>\nGAIN - 2\n<<CALIBRATION>>\nLABEL - keV\n2 21\n10 25\n"
    f"<<ROI>>\n3 9\n<<DATA>>\n{flowed(Y, 1)}<<END>>\n<<DP5 CONFIGURATION>>\nMCAC=14;\n",
    "SPEC": "#S 1 a\n#@CHANN 14 2 15 1\n#@CALIB 19 0.5 0\n@A " + flowed(Y, 5, end="\\")[:-2],
    "powder, last line short": "20 0.5 26.5 quartz\n" + flowed(Y, 4),
    "powder, last line filled": "title\n20.0 0.5 26.5\n" + flowed([*Y, 0, 0], 8, "{:7}."),
    "powder, one a line": "20 26.5 0.5\nC 1s\n" + flowed(Y, 1),
    "powder, three a line": "20,0 0,5 26,5\n" + flowed(Y, 3),
    "powder range over columns": "20 0.5 26.5\n" + pairs("{x} {y}"),
    "UXD": f"; a\n_DRIVE='COUPLED'\n_STEPSIZE = 0.5\n_START=20\n_COUNTS\n{flowed(Y, 8)}",
    "UXD pairs": "_STEPTIME=1\n_2THETACPS\n" + pairs("{x} {y}"),
    "UDF": "DataAngleRange,20.0,26.5,/\nScanStepSize,0.5,/\nRawScan\n" + flowed(Y, 8, "{},") + "/",
    "Rigaku": f"*TYPE = Raw\n*START = 20\n*STEP = 0.5\n*COUNT = 14\n{flowed(Y, 4, '{}, ')}*END\n",
    "GSAS": "a\nBANK 1 14 2 CONST 2000 50 0 0 STD\n" + flowed(Y + [0] * 6, 10, " 1{:6}"),
    "XRDML, listed": XRDML.format(
        axis="Gonio",
        positions=f"<listPositions>{flowed(X, 20)}</listPositions>",
        omega=FIXED,
        values=INTENSITIES + f"<beamAttenuationFactors>{'1 ' * 13}9</beamAttenuationFactors>",
    ),
    "XRDML, rocking": XRDML.format(axis="Omega", positions=FIXED, omega=ENDS, values=INTENSITIES),
    "XRDML, attenuated": XRDML.format(
        axis="2Theta",
        positions=ENDS,
        omega=FIXED,
        values=f"<counts>{flowed([*Y[:-1], 7], 20)}</counts>"
        f"<beamAttenuationFactors>{'1 ' * 13}7</beamAttenuationFactors>",
    ),
    "declared axis": "# Start: 20\n# Step size: 0.5\n" + flowed(Y, 1),
    "declared ends": "FIRSTX,20\nLASTX,26.5\nNPOINTS,14\nXYDATA\n" + pairs("{x},{y}"),
    "XDI with a reference": "# XDI/1.0\n# Column.1: energy eV\n# Column.2: irefer\n"
    "# Column.3: mutrans\n" + pairs("{x} {sd} {y}"),
    "one place of a map": pairs("1.5 -2 {x} {y}"),
}
WITH_ERRORS = {
    "a.dat": "D1A\n 14 -1.0 100.1 1\n 20.0 0.5 26.5\n" + flowed(Y, 7) + flowed(np.divide(Y, 10), 7),
    "a.gsa": "a\nBANK 1 14 3 CONS 2000 50 0 0 ESD\n"
    + flowed(np.c_[Y, np.divide(Y, 10)].ravel(), 10, "{:8.4f}"),
    "a.fxye": "a\n# b\nBANK 1 14 14 CONS 2000 50 0 0 FXYE\n" + pairs("{centi} {y} {sd}"),
    "a.xye": "1.5406\n" + pairs("{x} {y} {sd}"),
    "a.xy": "# ColumnLabels: energy counts/s transmission ErrorBar\n" + pairs("{x} {y} 2 {sd}"),
}


@pytest.mark.parametrize("form", SAME_DATA)
def test_formats_give_the_same_data(file, form):
    (spectrum,) = read_all(file(SAME_DATA[form]))
    assert (spectrum.x.tolist(), spectrum.y.tolist(), spectrum.error) == (X, Y, None)


@pytest.mark.parametrize("name", WITH_ERRORS)
def test_formats_that_hold_errors(file, name):
    (spectrum,) = read_all(file(WITH_ERRORS[name], name))
    np.testing.assert_allclose([spectrum.x, spectrum.y, 10 * spectrum.error], [X, Y, Y])


def test_calibrations_may_be_curved_absent_or_each_detectors_own(file):
    counts = f"$DATA:\n0 13\n{flowed(Y, 1)}"
    assert read(file(counts + "$MCA_CAL:\n3\n1 2 0.25\n")).x[:3].tolist() == [1, 3.25, 6]
    assert read(file(counts + "$ENER_FIT:\n0 0\n")).x_label == "channel"
    folded = file(counts + "$MCA_CAL:\n3\n1 2 -0.25\n")
    with pytest.raises(InputError, match="give --x channel"):
        read(folded)
    assert read(folded, x="channel").y.tolist() == Y
    shifted = sample("mca_four_detectors.mca").replace("0 0 0 0", "0 1 2 3")
    assert [spectrum.x[0] for spectrum in read_all(file(shifted))] == [0, 1, 2, 3]


def test_specs_regions_have_their_names_and_no_fitted_curves(file):
    region = "# Region: {}\n# Values/Curve: 14\n# ColumnLabels: energy counts/s\n#\n"
    rows, fitted = pairs("{x} {y}"), "\n# Curve: Background\n" + pairs("{x} 5")
    head = "# Energy Axis: Binding Energy\n"
    path = file(head + region.format("C 1s") + rows + fitted + region.format("O 1s") + rows)
    assert len(read_all(path)) == 2
    assert read(path, spectrum="O 1s").x_label == "binding energy (eV)"


def without_line(text, number):
    lines = text.splitlines()
    del lines[number]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        *((name, 20) for name in ("agilent.asp", "emsa_y.msa", "gamma.spe")),
        ("emsa_y_5_a_row.msa", 13),
        ("mca_four_detectors.mca", 20),
        ("xrd_ten_a_row.dat", 4),
        ("count_row.csv", 9),
        ("scan.xrdml", -1),
    ],
)
def test_a_lost_line_is_refused_and_never_skipped(file, name, line):
    for skip in (False, True):
        with pytest.raises(InputError, match=r"cut short|rows follow") as refusal:
            read(file(without_line(sample(name), line), name), skip_bad_rows=skip)
        assert "--skip-bad-rows" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"Spectral Data File\r\n\0\0", "a.spa", "Thermo OMNIC file, which is not read"),
        (b"RAW4.00\0", "a.raw", "Bruker RAW"),
        (b"\1\2" + bytes(99) + b"\3", "a.SPE", "Princeton"),
        (b"PK\3\4", "a.brml", "Bruker .brml"),
        (b"PK\3\4", "a.zip", "unpack"),
        (b"\0M" + bytes(600), "a.spc", "old or big-endian"),
        (b'<?xml version="1.0"?>\n<TRTSpectrum>\n1,2,3\n</TRTSpectrum>', "a.spx", "Bruker .spx"),
        (gzip.compress(b"1,2\n" * 999)[:-20], "a.csv.gz", "cut short"),
        (b'<!DOCTYPE a [<!ENTITY b "1">]>\n<xrdMeasurements/>', "a.xrdml", "DOCTYPE"),
    ],
)
def test_other_formats_are_refused_by_name(file, content, name, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(file(content, name))


def test_gzip_is_unpacked_only_up_to_the_limit(file, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES", 2**20)
    # The damage at the end would be met, and named, if the whole were unpacked.
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        read(file(gzip.compress(b"1,2\n" * 2**20)[:-9], "a.csv.gz"))


@pytest.mark.parametrize("seed", range(4))
def test_mangled_files_are_read_or_refused_but_never_crash(file, seed):
    rng = np.random.default_rng(seed)
    texts = {name: sample(name) for name in RIGHT} | SAME_DATA | WITH_ERRORS
    for name, text in texts.items():
        characters = list(text[: rng.choice([90, 300, 9000, 9000])])
        for place in rng.integers(min(len(characters), 400), size=rng.integers(1, 6)):
            characters[place] = rng.choice([*'\n\t ,;."#-e07%', "", "nan", "\n\n", "e999"])
        try:
            spectra = read_all(file("".join(characters), name))
        except InputError as refusal:
            assert name in str(refusal)
        else:
            assert all(np.isfinite(spectrum.y).all() for spectrum in spectra)
