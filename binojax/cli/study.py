"""`binojax study`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import binojax as bj
from binojax.cli.status import NOT_CONVERGED
from binojax.errors import InputError, WriteError

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Fit on this dask scheduler's workers.")
]


def study(
    file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="What to simulate and fit.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where jobs, tables and figures go.")],
    scheduler: Scheduler = None,
) -> None:
    """Simulate and fit a grid of spectra. The same command resumes an unfinished study."""
    plan = bj.read_study(file)
    from binojax.cli.progress import Countdown
    from binojax.cli.traces import stored_traces
    from binojax.report.summary import show

    bj.enable_cache()
    try:
        with Countdown() as progress, stored_traces():
            result = bj.run_study(plan, out, scheduler=scheduler, progress=progress)
    except KeyboardInterrupt:
        print("binojax: interrupted; the same command resumes", file=sys.stderr)
        raise
    except WriteError:
        with suppress(InputError, OSError):  # nothing may have been stored yet
            show(bj.load_study(out).summary())
        raise
    show(result.summary())
    print(f"binojax: wrote the tables and figures into {out}", file=sys.stderr)
    if result.failed:
        raise InputError(
            f"{result.failed:,} fits failed, as results.csv lists; the first because"
            f" {result.totals.first_error}"
        )
    raise typer.Exit(NOT_CONVERGED if result.unconverged else 0)
