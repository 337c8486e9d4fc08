"""Formats that are known but not read. Naming one tells its user what to do."""

from pathlib import Path
from typing import NoReturn

from binojax.errors import InputError
from binojax.io.text import Text

_EXPORT = "export it as text, with a column of x and one of y"
_UNPACK = "unpack it first"
_STARTS = {
    (b"Spectral Data File", b"Spectral Exte File"): "a Thermo OMNIC file",
    (b"PEPE",): "a PerkinElmer binary file",
    (b"RAW1.0", b"RAW2", b"RAW4.0"): "a Bruker RAW file",
    (b"V3RD", b"V5RD"): "a Philips RD file",
    (b"L~S ",): "a JASCO .jws file",
    (b"WIT_PR", b"WIT_DA"): "a WITec project",
    (b"LabSpec6", b"NGSNextGen"): "a Horiba LabSpec file",
    (b"SOFH",): "a PHI MultiPak file",
    (b"CPYA", b"CPYUA"): "an Origin project",
    (b"MATLAB 5.0 MAT",): "a MATLAB file",
    (b"SIMPLE  =",): "a FITS file",
    (b"CDF\1", b"CDF\2"): "a classic netCDF file",
    (b"\x0e\x03\x13\x01",): "an HDF4 file",
    (b"PAR1",): "a Parquet file",
    (b"%PDF-",): "a PDF document",
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): "an image",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a Python pickle",
}
_ARCHIVES = (b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")
# For binary files only: several of these suffixes belong to text formats too.
_SUFFIXES = {
    (".spe",): "a binary .spe file, as from Princeton Instruments",
    (".spc",): "an .spc file of Shimadzu, EDAX or Bruker EPR",
    (".mca",): "a binary .mca file, as from Canberra",
    (".raw",): "a diffractometer's binary .raw file",
    (".brml",): "a Bruker .brml file",
    (".rasx",): "a Rigaku .rasx file",
    (".jws",): "a JASCO .jws file",
    (".l6s", ".l6m", ".ngs", ".ngc"): "a Horiba LabSpec file",
    (".dm3", ".dm4"): "a Gatan DigitalMicrograph file",
    (".ibw", ".pxp", ".pxt"): "an Igor Pro file",
    (".sif",): "an Andor .sif file",
    (".bsp", ".dsw", ".bsw"): "an Agilent binary file",
    (".vgd", ".vgp"): "a Thermo Avantage file",
    (".procspec", ".ocv"): "an Ocean Optics binary file",
}
_TEXTS = {
    r"<TRTSpectrum": "a Bruker .spx file",
    r"<\?xml|<!DOCTYPE|<html": "XML or HTML",
    r"SIETRONICS XRD SCAN": "a Sietronics .cpi file",
    r"_pd_(meas|proc)_|_atom_site_": "a CIF file",
}


def refuse_by_start(start: bytes) -> None:
    for starts, name in _STARTS.items():
        if start.startswith(starts):
            _refuse(name, _EXPORT)
    if start.startswith(_ARCHIVES):
        _refuse("an archive other than gzip", _UNPACK)


def refuse_by_suffix(path: Path, start: bytes) -> None:
    suffix = path.suffix.lower()
    if suffix == ".zip" or path.name.lower().endswith((".tar", ".tar.gz", ".tgz")):
        _refuse("an archive", _UNPACK)
    # UTF-16 has single zero bytes, but only binary files have runs of them.
    if b"\0\0\0" in start.rstrip(b"\0") or start.startswith(b"PK\x03\x04"):
        for suffixes, name in _SUFFIXES.items():
            if suffix in suffixes:
                _refuse(name, _EXPORT)


def refuse_text(text: Text) -> None:
    for pattern, name in _TEXTS.items():
        # Some instruments write their settings as XML above a plain table.
        if text.has(pattern) and (
            "<" not in pattern or "".join(text.lines[-3:]).strip()[-1:] == ">"
        ):
            _refuse(name, _EXPORT)


def _refuse(name: str, remedy: str) -> NoReturn:
    raise InputError(f"this is {name}, which is not read; {remedy}")
