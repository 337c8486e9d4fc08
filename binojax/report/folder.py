"""Everything about a result, written into one folder."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from binojax.deconvolution.summary.result import Result
from binojax.io.atomic import atomic_set
from binojax.io.csv_writer import write_spectrum
from binojax.io.model_file import model_text
from binojax.report import csv_tables, names, page
from binojax.report.figure import plot
from binojax.report.posterior_figure import plot_health, plot_posterior
from binojax.report.record import record


def write_report(
    result: Result,
    folder: str | os.PathLike[str],
    overwrite: bool = False,
    source: Sequence[str] = (),
) -> None:
    """`source` is the file and the reading options that gave the data, for the command that
    reproduces the run. Without it, the data are written into the folder as well."""
    folder = Path(folder)
    outputs = [*names.REPORT, *([] if source else [names.DATA])]
    with atomic_set(folder, outputs, overwrite) as scratch:
        result.save(scratch / names.STORED)
        if not source:
            write_spectrum(scratch / names.DATA, result.spectrum)
        writers = (csv_tables.write_peaks, csv_tables.write_bands, csv_tables.write_curves)
        for name, write in zip(names.TABLES, writers, strict=True):
            write(scratch / name, result)
        images = [draw(result).png() for draw in (plot, plot_posterior, plot_health)]
        data = source or [str(folder / names.DATA)]
        rerun = page.command(result, data, str(folder / names.MODEL))
        contents = dict(zip(names.FIGURES, images, strict=True)) | {
            names.RECORD: json.dumps(record(result), allow_nan=False, indent=1).encode(),
            names.MODEL: model_text(result.model).encode(),
            names.PAGE: page.page(result, images, rerun).encode(),
        }
        for name, content in contents.items():
            (scratch / name).write_bytes(content)
