"""Instruments' binary files, built here from their layouts and read by the formats extra."""

import struct
import sys

import numpy as np
import pytest
import SpecUtils

from binojax.errors import InputError
from binojax.io.spectra import read, read_all

X, Y = [500.0, 501.0, 502.0, 503.0], [5.0, 9.0, 7.0, 2.0]


def floats(values):
    return np.array(values, "<f4").tobytes()


def wdf(spectra):
    def block(name, body):
        return struct.pack("<4sIQ", name, 0, 16 + len(body)) + body

    count, header = len(spectra), bytearray(496)
    struct.pack_into("<IQQIIII", header, 44, len(X), count, count, 1, 1, len(X), 1)
    struct.pack_into("<I", header, 136, 6)  # counts
    places = struct.pack(f"<III16s{count}d", 1, 0x80000003, 5, b"X", *range(count))
    return b"".join(
        [
            block(b"WDF1", bytes(header)),
            block(b"DATA", floats([y[::-1] for y in spectra])),
            block(b"XLST", struct.pack("<II", 19, 1) + floats(X[::-1])),
            block(b"ORGN", places),
        ]
    )


def spc(spectra, y_type=4):
    """Fixed-point values. Only in a file of several does each have an exponent of its own."""
    is_multiple = len(spectra) > 1
    header = struct.pack("<BcBb", 4 * is_multiple, b"K", 0, 16)
    header += struct.pack("<IddIBB", len(X), X[0], X[-1], len(spectra), 13, y_type)
    parts = [
        struct.pack("<BbHff", 0, 16 * is_multiple, index, index, index + 1).ljust(32, b"\0")
        + (np.array(y) * 2**16).astype("<i4").tobytes()
        for index, y in enumerate(spectra)
    ]
    return header.ljust(512, b"\0") + b"".join(parts)


def opus():
    """An absorbance, and after it the single-channel spectrum that it came from."""
    blocks = []
    for kind, y in ((0x100F, Y), (0x0407, [1, 2, 3, 4])):
        numbers = {b"FXV": X[0], b"LXV": X[-1], b"CSF": 1, b"MNY": min(y), b"MXY": max(y)}
        status = b"".join(struct.pack("<4shhd", key, 1, 4, n) for key, n in numbers.items())
        status += struct.pack("<4shhi4shhi", b"NPT", 0, 2, len(X), b"DPF", 0, 2, 1)
        status += struct.pack("<4shh4s8s", b"DXU", 3, 2, b"WN", b"END")
        blocks += [(kind, floats(y)), (kind | 0x10, status)]
    starts = 24 + 120 + np.cumsum([0, *(len(body) for _, body in blocks)])
    directory = struct.pack("<3i", 0x3400, 30, 24) + b"".join(
        struct.pack("<3i", kind, len(body) // 4, start)
        for (kind, body), start in zip(blocks, starts[:-1], strict=True)
    )
    header = struct.pack("<4sd3i", b"\n\n\xfe\xfe", 920622, 24, 10, 5)
    return header + directory.ljust(120, b"\0") + b"".join(body for _, body in blocks)


FILES = {"a.wdf": (wdf([Y]), "wdf"), "a.spc": (spc([Y]), "spc_io"), "a.0": (opus(), "brukeropus")}


@pytest.mark.parametrize("name", FILES)
def test_a_spectrum_has_its_axis(file, name):
    (spectrum,) = read_all(file(FILES[name][0], name))
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (X, Y)
    assert spectrum.x_label.endswith("(cm-1)")


@pytest.mark.parametrize("name", FILES)
def test_without_its_library_a_format_names_the_extra(file, name, monkeypatch):
    content, library = FILES[name]
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=r"(Renishaw|Galactic|OPUS).*binojax\[formats\]"):
        read(file(content, name))


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_ends_early_is_refused(file, name):
    for end in (100, -20 if name != "a.wdf" else -70):
        with pytest.raises(InputError, match=r"damaged|cut short"):
            read(file(FILES[name][0][:end], name))


def test_a_wdf_with_a_zeroed_block_does_not_hang(file):
    with pytest.raises(InputError, match="damaged"):
        read(file(wdf([Y])[:512] + bytes(99), "a.wdf"))


def test_series_name_their_spectra(file):
    assert read(file(wdf([Y, X]), "a.wdf"), spectrum="X=1").y.tolist() == X
    assert read(file(spc([Y, X]), "a.spc"), spectrum="z=1").y.tolist() == X


def test_other_blocks_and_transmittance(file):
    assert read(file(opus(), "a.0"), dataset="sm").y.tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(read(file(spc([[100, 10, 1, 100]], 128), "a.spc")).y, [0, 1, 2, 0])


@pytest.mark.parametrize(("name", "kind", "lost"), [("a.chn", "Chn", 2), ("a.n42", "N42_2012", 0)])
def test_gamma_spectra_have_their_calibration(tmp_path, name, kind, lost):
    counts = [float(index % 7) for index in range(128)]
    record, source = SpecUtils.Measurement.new(), SpecUtils.SpecFile()
    record.setGammaCounts(counts, 10, 11)
    record.setEnergyCalibration(SpecUtils.EnergyCalibration.fromPolynomial(128, [600, 0.5]))
    source.addMeasurement(record, True)
    with (tmp_path / name).open("wb") as file:
        kind = getattr(SpecUtils.SaveSpectrumAsType, kind)
        source.writeToStream(file, source.sampleNumbers(), source.detectorNames(), kind)
    spectrum = read(tmp_path / name, clip=False)
    expected = np.array([600 + np.arange(128) / 2, counts])[:, lost : 128 - lost]
    np.testing.assert_array_equal([spectrum.x, spectrum.y], expected)
