"""Renishaw's .wdf, through Renishaw's own library."""

from pathlib import Path
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import require_cells
from binojax.io.table import Table, library_reading, spectra_table

START = b"WDF1"

_AXES = {
    "RamanShift": "Raman shift (cm-1)",
    "Wavenumber": "wavenumber (cm-1)",
    "Nanometre": "wavelength (nm)",
    "Micron": "wavelength (µm)",
    "ElectronVolt": "energy (eV)",
}


def wdf_tables(path: Path) -> list[Table]:
    with library_reading("a Renishaw .wdf file"), path.open("rb") as file:
        import wdf

        # The library would search for ever in a block of no length.
        while file.peek(16)[15:]:
            block = wdf.WdfBlock.fromstream(file)  # type: ignore[arg-type]
            if block.size < 16:
                raise ValueError("a block has no length")
            file.seek(block.position + block.size)
        file.seek(0)
        source = wdf.Wdf()
        source.open_fd(file)
        count, header = source.hdr.ncollected, source.hdr
        require_cells(count * header.npoints)
        if not count or header.npoints != header.xlistcount:
            raise InputError("this .wdf file holds an image, or no spectrum; export spectra")
        x, y = source.xlist(), np.array([np.array(spectrum) for spectrum in source])
        axis = _AXES.get(x.units.name, x.units.name.lower())
        titles = _places(source, count) if count > 1 else []
        return [spectra_table(np.array(x), y, axis, header.units.name.lower(), titles)]


def _places(source: Any, count: int) -> list[str]:
    """Where each spectrum of a map or a depth series was taken."""
    origins = [
        (origin.label, origin[0:count])
        for origin in source.origins.values()
        if origin.is_primary and origin.dataunit.name != "FileTime"
    ]
    return [
        ", ".join(f"{label}={values[index]:.10g}" for label, values in origins)
        for index in range(count if origins else 0)
    ]
