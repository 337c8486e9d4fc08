"""`binojax fit`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import binojax as bj
from binojax.cli import modelling, reading
from binojax.cli.fit_file import Command, Outcome
from binojax.cli.study import Scheduler
from binojax.errors import InputError
from binojax.exchange.settings import PRECISIONS
from binojax.study.spec import parse_peaks


def _option(metavar: str, text: str, panel: str | None = "Sampling", **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **limits)


def fit(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Spectra to fit.")],
    peaks: Annotated[
        str | None, _option("3|1:5", "How many. By default, all that are likely.", None)
    ] = None,
    out: Annotated[
        Path | None, _option("DIR", "Write the result, tables, figures and a page here.", None)
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON a file.")] = False,
    shared: Annotated[
        str | None, _option("center,fwhm", "Fit all spectra jointly, with these in common.", None)
    ] = None,
    model: modelling.Files = None,
    shape: modelling.Shape = None,
    background: modelling.Background = None,
    noise: modelling.Noise = None,
    absorption: modelling.Absorption = None,
    dips: modelling.Dips = None,
    imperfect: modelling.Imperfect = None,
    outliers: modelling.Outliers = None,
    x: reading.X = None,
    y: reading.Y = None,
    error: reading.Error = None,
    incident: reading.Incident = None,
    absorbed: reading.Absorbed = None,
    transmitted: reading.Transmitted = None,
    spectrum: reading.SpectrumName = None,
    dataset: reading.Dataset = None,
    window: reading.Window = None,
    exclude: reading.Exclude = None,
    clip: reading.Clip = None,
    transmittance: reading.Transmittance = None,
    log_ratio: reading.LogRatio = None,
    skip_bad_rows: reading.SkipBadRows = False,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    tolerance: Annotated[float, _option("NATS", "The error of F to reach.")] = 0.2,
    seed: Annotated[int, _option("N", "Seed of the sampler.", min=0)] = 0,
    max_sweeps: Annotated[int | None, _option("N", "The budget of each K.", min=1)] = None,
    precision: Annotated[str, _option("NAME", ", ".join(PRECISIONS) + ".")] = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Find how many peaks each spectrum holds, and their parameters.

    With --spectrum all, every spectrum of the files is fitted as one series or map, and its peaks are tracked. With --shared, the series has one number of peaks.

    What the model leaves open is chosen from the data. To compare models, repeat --model or list names, as in --shape gaussian,voigt.
    """  # noqa: E501
    settings, recipes = _settings(context.params), modelling.recipes(context.params)
    keywords = reading.read_keywords(context.params)
    if not any(file.exists() for file in files):
        missing = InputError("no such file")
        raise typer.Exit(max(Outcome.failure(file, missing).tell(as_json) for file in files))
    from binojax.deconvolution.fit import checked_settings

    checked_settings(**settings)
    bj.enable_cache()
    models = {label: modelling.build(recipe) for label, recipe in recipes.items()}
    if takes_all := keywords.get("spectrum", "").strip().lower() == "all":
        del keywords["spectrum"]
    command = Command(files, context.params, keywords, settings, models)
    if takes_all or shared is not None:
        from binojax.cli.fit_series import fit_series

        raise typer.Exit(fit_series(command))
    from binojax.cli.fit_batch import fit_files

    raise typer.Exit(fit_files(command))


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    if not 0 < options["tolerance"] < math.inf:
        raise InputError(f"--tolerance takes a positive number of nats, not {options['tolerance']}")
    if (precision := options["precision"].lower()) not in PRECISIONS:
        raise InputError(f"--precision takes one of {', '.join(PRECISIONS)}, not {precision!r}")
    given = {
        key: options[key] for key in ("tolerance", "seed", "max_sweeps") if options[key] is not None
    }
    peaks = None if options["peaks"] is None else parse_peaks(options["peaks"], "--peaks")
    return given | {"peaks": peaks, "precision": precision}
