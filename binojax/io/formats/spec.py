"""The analyser's spectra in a SPEC file, as PyMca saves .mca: `@A` and lines that run on."""

from binojax.errors import InputError
from binojax.io.channels import channel_table
from binojax.io.table import Table
from binojax.io.text import Text, read_numbers, require_count


def spec_tables(text: Text) -> list[Table]:
    if not text.has(r"@A\d* "):
        return []
    tables: list[Table] = []
    settings: dict[str, list[float]] = {}
    lines = [line.strip() for line in text.lines]
    for row, line in enumerate(lines):
        key, _, rest = line.partition(" ")
        if key == "#S":
            settings = {}
        elif key in ("#@CHANN", "#@CALIB"):
            settings[key] = read_numbers([rest], row).tolist()
        elif key.startswith("@A"):
            last = next((i for i in range(row, len(lines)) if not lines[i].endswith("\\")), row)
            parts = [part.rstrip("\\") for part in (rest, *lines[row + 1 : last + 1])]
            counts = read_numbers(parts, row)
            channels = settings.get("#@CHANN", [len(counts), 0, len(counts) - 1, 1])
            if channels[3:] != [1]:
                raise InputError("#@CHANN does not give channels in steps of 1; export two columns")
            require_count(len(counts), channels[2] - channels[1] + 1, "#@CHANN")
            name, terms = f"spectrum {len(tables) + 1}", settings.get("#@CALIB", [])
            tables.append(channel_table(counts, channels[1], terms, "", name=name, is_part=True))
    return tables
