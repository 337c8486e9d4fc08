"""PANalytical's XRDML: each scan has its counts, and the positions of the axes that moved."""

from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from binojax.errors import InputError
from binojax.io.names import with_unit
from binojax.io.table import Table, rounded_axis, spectra_table
from binojax.io.text import Text, require_count
from binojax.model.spectrum import require_size


def xrdml_tables(text: Text) -> list[Table]:
    if not text.first.startswith("<") or not text.has(r".*<(\w+:)?xrdMeasurement"):
        return []
    document = "\n".join(text.lines).strip()
    # Entities could swell a small file past every limit.
    if "<!DOCTYPE" in document:
        raise InputError("XRDML has no DOCTYPE, but this file does; export it again")
    try:
        scans = fromstring(document).findall(".//{*}scan[{*}dataPoints]")
    except ParseError as error:
        raise InputError(f"the XRDML is cut short or damaged ({error}); export it again") from error
    if not scans:
        raise InputError("the XRDML holds no measured scan; export it again")
    return [_scan(scan, f"scan {index + 1}") for index, scan in enumerate(scans)]


def _numbers(parent: Element, tag: str) -> np.ndarray:
    words = parent.findtext("{*}" + tag, "").split()
    require_size(len(words), "")
    try:
        return np.array(words, float)
    except ValueError as error:
        raise InputError(f"<{tag}> holds text that is no number; export it again") from error


def _scan(scan: Element, name: str) -> Table:
    (points, *_) = scan.findall("{*}dataPoints")
    y, factor = _numbers(points, "intensities"), np.ones(1)
    if not y.size:
        # Intensities are corrected for the attenuator already, and counts are not.
        y = _numbers(points, "counts")
        factor = _per_point(points, "beamAttenuationFactors", len(y))
        factor = factor * _per_point(points, "divergenceCorrections", len(y))
    if not y.size:
        raise InputError(f"{name} has no counts; export it again")
    notes, signal = [], "counts"
    if np.ptp(factor):
        y = y * factor
        notes.append("the counts are multiplied by the file's attenuation and divergence factors")
    if np.ptp(times := _per_point(points, "countingTimes", len(y))):
        y, signal = y / np.where(times > 0, times, np.nan), "counts/s"
        notes.append("the counts are divided by their counting times, which differ")
    x, axis = _axis(points, scan.get("scanAxis", ""), len(y))
    return spectra_table(x, y, axis, signal, name=name, notes=notes, is_part=True)


def _per_point(points: Element, tag: str, count: int) -> np.ndarray:
    values = _numbers(points, tag)
    if values.size:
        require_count(count, len(values), f"<{tag}>")
    return values if values.size else np.ones(1)


def _axis(points: Element, scanned: str, count: int) -> tuple[np.ndarray, str]:
    """The axis that the scan names first, as in "Omega-2Theta", or else the first that moved."""
    moved = {}
    for positions in points.findall("{*}positions"):
        ends = np.r_[_numbers(positions, "startPosition"), _numbers(positions, "endPosition")]
        listed = _numbers(positions, "listPositions")
        if listed.size:
            require_count(count, len(listed), "<listPositions>")
        elif len(ends) == 2:
            listed = rounded_axis(np.linspace(ends[0], ends[1], count))
        if len(np.unique(listed)) > 1:
            axis = positions.get("axis", "")
            moved[axis] = listed, with_unit(axis, positions.get("unit", ""))
    if not moved:
        raise InputError("no axis moves in this XRDML scan; export it as two columns")
    return moved.get(scanned.partition("-")[0]) or moved.get("2Theta") or next(iter(moved.values()))
