"""The binary and XML files of gamma spectrometers, through SandiaSpecUtils."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.io.channels import channel_table
from binojax.io.grid import require_cells
from binojax.io.table import Table, library_reading, spectra_table

# The library's name of each parser, and the format's.
_KINDS = {
    "Chn": "an ORTEC .Chn file",
    "Spc": "an ORTEC .Spc file",
    "Cnf": "a Canberra .cnf file",
    "N42_2012": "an N42 file",
}


def kind_of(start: bytes, suffix: str) -> str | None:
    if suffix == ".chn" and start.startswith(b"\xff\xff"):
        return "Chn"
    if suffix == ".spc" and start[:4] in (b"\1\0\1\0", b"\1\0\5\0"):
        return "Spc"
    if suffix == ".cnf" and b"\0" in start:
        return "Cnf"
    is_n42 = b"<RadInstrumentData" in start or b"<N42InstrumentData" in start
    return "N42_2012" if is_n42 or suffix == ".n42" else None


def gamma_tables(path: Path, kind: str) -> list[Table]:
    require_cells(path.stat().st_size // 4)
    with library_reading(_KINDS[kind]):
        import SpecUtils

        file = SpecUtils.SpecFile()
        file.loadFile(str(path), getattr(SpecUtils.ParserType, kind))
        records = [record for record in file.measurements() if record.numGammaChannels() > 1]
        if not records:
            raise InputError("the file holds no gamma spectrum; export it again")
        # The library sets two channels at each end of a .Chn to zero, whatever they hold.
        lost = 2 * (kind == "Chn")
        return [_table(record, f"record {i + 1}", lost) for i, record in enumerate(records)]


def _table(record: Any, number: str, lost: int) -> Table:
    kept = slice(lost, record.numGammaChannels() - lost)
    counts, name = np.array(record.gammaCounts())[kept], record.title() or number
    model = record.energyCalibrationModel().name
    # The library makes up a range of 3 MeV for a file that has no calibration.
    if model in ("Polynomial", "FullRangeFraction", "LowerChannelEdge"):
        energy = np.array(record.channelEnergies())[kept]
        table = spectra_table(energy, counts, "energy (keV)", "counts", name=name)
    else:
        table = channel_table(counts, lost, [], "", name=name)
    notes = [f"left out {lost} channels at each end"] if lost else []
    return replace(table, notes=[*table.notes, *notes])
