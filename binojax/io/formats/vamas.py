"""VAMAS (ISO 14976): one value a line, whose meaning follows from its position."""

import numpy as np

from binojax.errors import InputError
from binojax.io.grid import parse_number
from binojax.io.names import with_unit
from binojax.io.table import Table, excerpt
from binojax.io.text import Text

_SPECTRAL_MODES = ("NORM", "SDP", "MAP", "MAPDP")
_ION_TECHNIQUES = ("FABMS", "ISS", "SIMS", "SNMS")


class _Lines:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.position = next(index for index, line in enumerate(lines) if line.strip())

    def take(self, count: int) -> list[str]:
        if self.position + count > len(self.lines):
            raise InputError(
                f"the VAMAS file ends at line {len(self.lines)}, within a block; export it again"
            )
        self.position += count
        return self.lines[self.position - count : self.position]

    def text(self) -> str:
        return self.take(1)[0].strip()

    def number(self, what: str) -> float:
        value = _number(self.text())
        if not np.isfinite(value):
            raise self.unexpected(what)
        return value

    def count(self, what: str) -> int:
        value = self.number(f"the number of {what}")
        if value < 0 or value % 1:
            raise self.unexpected(f"the number of {what}")
        return int(value)

    def label(self) -> str:
        name, unit = self.text(), self.text()
        # "d" stands for dimensionless, and "n" for not defined.
        return with_unit(name, "" if unit in ("d", "n") else unit)

    def unexpected(self, what: str) -> InputError:
        found = excerpt(self.lines[self.position - 1])
        return InputError(
            f"line {self.position}: found {found} where VAMAS has {what};"
            " export the file again, or as columns of text"
        )


def _number(text: str) -> float:
    value = parse_number(text.strip().replace(",", "."), ".")
    # The standard writes 1E37 for a value that is not known.
    return np.inf if value is None or value >= 1e37 else value


def vamas_tables(text: Text) -> list[Table]:
    if "SURFACE CHEMICAL ANALYSIS STANDARD" not in " ".join(text.first.upper().split()):
        return []
    lines = _Lines(text.lines)
    lines.take(5)  # format, institution, instrument, operator, experiment
    lines.take(lines.count("comment lines"))
    mode = lines.text().upper()
    if mode not in _SPECTRAL_MODES:
        raise lines.unexpected(f"a mode that holds spectra ({', '.join(_SPECTRAL_MODES)})")
    scan = lines.text().upper()
    if scan not in ("REGULAR", "IRREGULAR"):
        raise lines.unexpected("the scan mode, REGULAR or IRREGULAR")
    lines.take(4 if mode.startswith("MAP") else 1)  # regions, and the size of a map
    variables = lines.count("experimental variables")
    lines.take(2 * variables)
    if lines.number("the length of the inclusion list"):
        raise lines.unexpected("0, since the standard dropped lists of included parameters")
    lines.take(lines.count("manually entered items"))
    future, future_in_block = lines.count("future entries"), lines.count("future block entries")
    lines.take(future)
    return [
        _block(lines, mode, scan == "REGULAR", variables, future_in_block)
        for _ in range(lines.count("blocks"))
    ]


def _block(lines: _Lines, mode: str, regular: bool, variables: int, future: int) -> Table:
    is_map, is_profile = mode.startswith("MAP"), mode.endswith("DP")
    name = lines.text()
    lines.take(8)  # sample, date and time
    lines.take(lines.count("comment lines"))
    technique = lines.text().upper()
    uses_ions = technique.startswith(_ION_TECHNIQUES)
    lines.take(2 * is_map + variables + 1)  # position, variables, source label
    lines.take(3 * (is_profile or uses_ions))  # sputtering particle
    source_energy = _number(lines.text())
    lines.take(3 + 2 * is_map + 2)  # source strength and widths, field of view, angles
    lines.take(2 + (technique == "AES DIFF") + 7)  # analyser
    lines.take(3)  # species, transition, charge
    if regular:
        axis = lines.label()
        start, step = lines.number("the first x"), lines.number("the step of x")
    names = [lines.label() for _ in range(lines.count("corresponding variables"))]
    if len(names) < (1 if regular else 2):
        raise lines.unexpected("the variables that make a spectrum")
    lines.take(4 + 7 * (is_profile and not uses_ions) + 3)  # timing, sputter source, sample angles
    lines.take(3 * lines.count("additional parameters") + future)
    count, width = lines.count("values"), len(names)
    if count % width or not count:
        raise lines.unexpected(f"the number of values, a multiple of {width}")
    lines.take(2 * width)  # the least and greatest of each variable
    first_line = lines.position + 1
    cells = lines.take(count)
    try:
        values: np.ndarray = np.array(cells, float)
        values[values >= 1e37] = np.inf
    except ValueError:
        values = np.array([_number(cell) for cell in cells])
    values = values.reshape(-1, width)
    if regular:
        # Rounded, so that a window that ends on a point includes it.
        values = np.column_stack([np.round(start + step * np.arange(len(values)), 10), values])
        names.insert(0, axis)
    notes = [f"VAMAS block {excerpt(name)}"]
    if technique in ("XPS", "UPS") and "kinetic" in names[0].lower() and source_energy < np.inf:
        values = np.column_stack([values, np.round(source_energy - values[:, 0], 10)])
        names.append("binding energy (eV)")
        notes.append(f"--x 'binding energy' gives {source_energy:.10g} eV minus kinetic energy")
    return Table(
        values,
        names,
        name=name,
        axes=[0],
        signals=[1],
        notes=notes,
        place=lambda row: f"line {first_line + row * width + (not regular)}",
    )
