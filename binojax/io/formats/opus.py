"""Bruker OPUS, through brukeropus: the result spectrum, and the blocks that it was made from."""

from pathlib import Path

from binojax.errors import InputError
from binojax.io.grid import require_cells
from binojax.io.table import Table, library_reading, spectra_table

START = b"\n\n\xfe\xfe"

# The library's keys, from the most finished spectrum to the least.
_RESULTS = ("a", "atr", "km", "logr", "ra", "pas", "e", "t", "r", "pw", "sm")
_AXES = {"WN": "wavenumber (cm-1)", "MI": "wavelength (µm)", "PNT": "point", "MIN": "time (min)"}


def opus_tables(path: Path) -> list[Table]:
    require_cells(path.stat().st_size // 4)
    with library_reading("a Bruker OPUS file"):
        from brukeropus import read_opus

        file = read_opus(str(path))
        # The library passes over what is missing, and a lesser block would take the result's place.
        if any(
            entry["start"] + entry["size"] > path.stat().st_size for entry in file.directory.toc
        ):
            raise InputError("this OPUS file is cut short; copy it again")
        keys = file.all_data_keys
        if not keys:
            raise InputError("this OPUS file holds no spectrum; export it again")
        result = next((key for key in _RESULTS if key in keys), keys[0])
        others = f"; --dataset picks among {', '.join(keys)}" if len(keys) > 1 else ""
        return [
            spectra_table(
                block.x,
                block.y,
                _AXES.get(block.dxu, block.dxu.lower()),
                block.label.lower().removesuffix(" (series)"),
                name=key,
                notes=[f"OPUS block {key}{others}"],
                is_auxiliary=key != result,
            )
            for key, block in zip(keys, file.iter_all_data(), strict=True)
        ]
