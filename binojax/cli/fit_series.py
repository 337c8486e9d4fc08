"""`binojax fit --spectrum all` or `--shared`: the spectra of the files as one series."""

import json
import sys
from pathlib import Path

import binojax as bj
from binojax.cli.fit_file import Command
from binojax.cli.progress import Countdown, Status
from binojax.cli.status import BAD_INPUT, NOT_CONVERGED, complain
from binojax.cli.traces import stored_traces
from binojax.deconvolution.fit import checked_settings
from binojax.errors import InputError
from binojax.report.series_record import series_record
from binojax.report.series_tables import spectra
from binojax.report.summary import show
from binojax.report.text import counted, plain
from binojax.series.result import OUTPUTS, PAGE, SeriesResult
from binojax.study.series import SeriesFit, checked_shared


def fit_series(command: Command) -> int:
    """Returns the exit status."""
    options, (model, *others) = command.options, command.models.values()
    if others:
        raise InputError("a series takes one model; name one, or compare them on one --spectrum")
    shared = checked_shared(options["shared"], options["scheduler"])
    series = bj.read_series(command.files, **command.keywords | {"dips": bool(model.dips)})
    if command.out:
        command.claim(command.out, OUTPUTS, overwrite=True)  # only the inputs: the fit checks more
    settings = checked_settings(**command.settings)
    with SeriesFit(series, model, shared, settings, command.out, options["overwrite"]) as work:
        about = f"{spectra(len(series))}: {series.coordinates.describe()}"
        print(f"binojax: {plain(about)}", file=sys.stderr, flush=True)
        with Status() if shared else Countdown() as progress, stored_traces():
            watch = progress.watching(Path(series.name), "jointly")
            result = work.run(options["scheduler"], progress, watch)
        # Told first, so that a full disk does not take the answer with it.
        status = _tell(result, options["as_json"])
        work.write(result)
    if command.out:
        print(f"binojax: wrote {command.out / PAGE}", file=sys.stderr)
    return status


def _tell(result: SeriesResult, as_json: bool) -> int:
    if as_json:
        print(json.dumps(series_record(result), allow_nan=False), flush=True)
    else:
        show(result.summary())
    if errors := list(filter(None, result.remarks["error"])):
        more = f" (and {counted(len(errors) - 1, 'other')})" * (len(errors) > 1)
        complain(f"not fitted{more}: {plain(errors[0])}")
        return BAD_INPUT
    if as_json and not result.converged:
        print("binojax: not all converged; try more --max-sweeps", file=sys.stderr)
    return 0 if result.converged else NOT_CONVERGED
