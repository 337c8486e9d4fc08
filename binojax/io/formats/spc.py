"""Galactic (Thermo GRAMS) .spc, through spc-io."""

import io
import logging
from pathlib import Path
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import require_cells
from binojax.io.table import Table, library_reading, spectra_table

_NEW, _BIG_ENDIAN, _OLD = b"K", b"L", b"M"
_AXES = {
    "XWAVEN": "wavenumber (cm-1)",
    "XUMETR": "wavelength (µm)",
    "XNMETR": "wavelength (nm)",
    "XRAMANS": "Raman shift (cm-1)",
    "XEV": "energy (eV)",
    "XSECS": "time (s)",
    "XMINUTS": "time (min)",
    "XHERTZ": "frequency (Hz)",
    "XKHERTZ": "frequency (kHz)",
    "XMHERTZ": "frequency (MHz)",
    "XGHERTZ": "frequency (GHz)",
    "XMUNITS": "m/z",
    "XPPM": "ppm",
    "XDEGRS": "angle (deg)",
    "XCHANL": "channel",
}
_SIGNALS = {
    "YABSRB": "absorbance",
    "YTRANS": "transmittance",
    "YREFLEC": "reflectance",
    "YLOGDR": "log(1/R)",
    "YKMONK": "Kubelka-Munk",
    "YCOUNT": "counts",
    "YIGRAM": "interferogram",
}
# It warns of the bytes of the log, which is left unread.
logging.getLogger("spc_io").addHandler(logging.NullHandler())


def is_galactic(start: bytes, suffix: str) -> bool:
    return suffix in (".spc", ".cgm") and start[1:2] in (_NEW, _BIG_ENDIAN, _OLD) and b"\0" in start


def spc_tables(path: Path) -> list[Table]:
    require_cells(path.stat().st_size // 4)
    data = bytearray(path.read_bytes())
    if data[1:2] != _NEW:
        raise InputError(
            "this is a Galactic .spc file in the old or big-endian layout, which is not read;"
            " save it in the new layout, or export it as text"
        )
    with library_reading("a Galactic .spc file"):
        from spc_io import SpcRaw
        from spc_io.low_level.headers.spchdr import SpcHdr

        header = SpcHdr.from_buffer(data)
        # The library fails on a log that does not follow the data at once.
        header.flogoff = 0
        header.fnsub = header.fnsub if header.ftflgs.TMULTI else 1
        raw = SpcRaw.from_bytes_io(io.BytesIO(data))
        if not header.ftflgs.TMULTI:
            # A lone spectrum is scaled by the main header, which the library overlooks.
            raw.subs[0].header.subexp = header.fexp
        names = _AXES.get(str(header.fxtype), "x"), _SIGNALS.get(str(header.fytype), "intensity")
        if header.ftflgs.TXYXYS:
            return [
                spectra_table(sub.xarray, sub.yarray, *names, name=_place(sub), is_part=True)
                for sub in raw.subs
            ]
        even = None if header.ftflgs.TXVALS else (header.ffirst, header.flast, header.fnpts)
        x = np.linspace(*even) if even else raw.xarray
        y = [sub.yarray for sub in raw.subs]
        return [spectra_table(x, y, *names, [_place(sub) for sub in raw.subs])]


def _place(sub: Any) -> str:
    places = {"z": sub.z, "w": sub.w}
    return ", ".join(f"{name}={value:.7g}" for name, value in places.items() if value is not None)
