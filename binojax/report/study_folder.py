"""A study's tables and figures, written into one folder."""

from pathlib import Path

from binojax.io.atomic import atomic_set
from binojax.io.csv_writer import write_rows
from binojax.report.study_figures import plot_accuracy, plot_calibration, plot_selection
from binojax.study.outcome import FIGURES, OUTPUTS, TABLES, StudyResult


def write_study(result: StudyResult, folder: Path, overwrite: bool) -> None:
    with atomic_set(folder, OUTPUTS, overwrite) as scratch:
        tables = result.results(), result.estimates(), result.selection, result.accuracy
        for name, rows in zip(TABLES, tables, strict=True):
            write_rows(scratch / name, rows)
        plots = plot_selection, plot_accuracy, plot_calibration
        for name, draw in zip(FIGURES, plots, strict=True):
            (scratch / name).write_bytes(draw(result).png())
