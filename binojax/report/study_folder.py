"""A study's tables and figures, written into one folder."""

from pathlib import Path

from binojax.io.atomic import atomic_path, prepare_folder
from binojax.io.csv_writer import write_rows
from binojax.report.study_figures import plot_accuracy, plot_calibration, plot_selection
from binojax.study.outcome import FIGURES, OUTPUTS, TABLES, StudyResult


def write_study(result: StudyResult, folder: Path, overwrite: bool) -> None:
    prepare_folder(folder, OUTPUTS, overwrite)
    tables = result.results(), result.estimates(), result.selection, result.accuracy
    for name, rows in zip(TABLES, tables, strict=True):
        write_rows(folder / name, rows)
    for name, draw in zip(FIGURES, (plot_selection, plot_accuracy, plot_calibration), strict=True):
        with atomic_path(folder / name) as scratch:
            scratch.write_bytes(draw(result).png())
