"""Everything about a series, written into one folder or shown in a notebook."""

import json
import os
from pathlib import Path

from binojax.io.atomic import atomic_set
from binojax.io.csv_writer import write_rows
from binojax.io.model_file import model_text
from binojax.report import page, series_tables
from binojax.report.sections import Section
from binojax.report.series_figures import plot_fits, plot_peaks
from binojax.report.series_record import series_record, series_rows
from binojax.report.text import plain
from binojax.series.result import OUTPUTS, SeriesResult

_MOST_NAMED = 50


def notebook_html(result: SeriesResult) -> str:
    title = Section(series_tables.headline(result), is_warning=series_tables.is_doubtful(result))
    shown = [title, *series_tables.cautions(result), *series_tables.findings(result)]
    return page.sections_html(shown, plot_peaks(result).png())


def write_series_report(
    result: SeriesResult, folder: str | os.PathLike[str], overwrite: bool = False
) -> None:
    with atomic_set(Path(folder), OUTPUTS, overwrite) as scratch:
        stored, table, record, model, peaks, fits, html = (scratch / name for name in OUTPUTS)
        result.save(stored)
        write_rows(table, series_rows(result))
        record.write_text(json.dumps(series_record(result), allow_nan=False))
        model.write_bytes(model_text(result.model).encode())
        images = [draw(result).png() for draw in (plot_peaks, plot_fits)]
        for path, image in zip((peaks, fits), images, strict=True):
            path.write_bytes(image)
        reading = Section("How the first spectrum was read", notes=list(map(plain, result.notes)))
        text = page.rendered(
            "series.html",
            headline=series_tables.headline(result),
            cautions=series_tables.cautions(result, _MOST_NAMED),
            findings=series_tables.findings(result),
            setup=series_tables.setup(result) + [reading] * bool(result.notes),
            images=images,
            model=model_text(result.model),
        )
        html.write_bytes(text.encode())
