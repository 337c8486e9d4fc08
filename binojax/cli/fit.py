"""`binojax fit`."""

import dataclasses
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import binojax as bj
from binojax.cli import modelling, reading
from binojax.cli.status import BAD_INPUT, NOT_CONVERGED, complain
from binojax.errors import InputError
from binojax.io.atomic import prepare_folder
from binojax.report import names

if TYPE_CHECKING:
    from binojax.deconvolution.compare import Comparison
    from binojax.deconvolution.result import Result
    from binojax.model.model import Model

    Outcome = tuple[Result, Comparison | None]

_PRECISIONS = ("auto", "float32", "float64")


def _option(metavar: str, text: str, panel: str | None = "Sampling", **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **limits)


def fit(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Spectra to fit.")],
    peaks: Annotated[
        str | None, _option("3|1:5", "How many. By default from 0 until more lose.", None)
    ] = None,
    out: Annotated[
        Path | None, _option("DIR", "Write the result, tables, figures and a page here.", None)
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON a file.")] = False,
    model: modelling.Files = None,
    shape: modelling.Shape = None,
    background: modelling.Background = None,
    noise: modelling.Noise = None,
    absorption: modelling.Absorption = None,
    dips: modelling.Dips = None,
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
    precision: Annotated[str, _option("NAME", ", ".join(_PRECISIONS) + ".")] = "auto",
) -> None:
    """Find how many peaks each spectrum holds, and their parameters.

    What the model leaves open is chosen from the data. To compare models, repeat --model or list names, as in --shape gaussian,voigt.
    """  # noqa: E501
    settings, recipes = _settings(context.params), modelling.recipes(context.params)
    job = _Job(files, context.params, reading.read_keywords(context.params), settings, {})
    if any(file.exists() for file in files):
        from binojax.deconvolution.fit import check_settings
        from binojax.exchange.run import DEFAULT_MAX_SWEEPS

        check_settings(**{"max_sweeps": DEFAULT_MAX_SWEEPS} | settings)  # type: ignore[arg-type]
        bj.enable_cache()
        job.models = {label: modelling.build(recipe) for label, recipe in recipes.items()}
    statuses = {_show(file, outcome, as_json) for file, outcome in _fit_files(job)}
    raise typer.Exit(min(statuses - {0}, default=0))


@dataclasses.dataclass
class _Job:
    """`options` are the command's own, `keywords` are for `read` and `settings` for `fit`."""

    files: list[Path]
    options: Mapping[str, Any]
    keywords: dict[str, Any]
    settings: dict[str, Any]
    models: dict[str, "Model"]


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    if not 0 < options["tolerance"] < math.inf:
        raise InputError(f"--tolerance takes a positive number of nats, not {options['tolerance']}")
    if (precision := options["precision"].lower()) not in _PRECISIONS:
        raise InputError(f"--precision takes one of {', '.join(_PRECISIONS)}, not {precision!r}")
    given = {
        key: options[key] for key in ("tolerance", "seed", "max_sweeps") if options[key] is not None
    }
    return given | {"peaks": _parse_peaks(options["peaks"]), "precision": precision}


def _parse_peaks(text: str | None) -> list[int] | None:
    if text is None:
        return None
    wanted: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d{1,3})\s*(?::\s*(\d{1,3})\s*)?", part)
        counts = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else ()
        if not counts:
            raise InputError(
                f"--peaks takes a count such as 3 or a range such as 1:5, not {text!r}"
            )
        wanted += counts
    return wanted


def _places(folder: Path | None, labels: list[str]) -> list[Path | None]:
    """One thing goes into the folder itself, and several into a subfolder each."""
    if folder is None or len(labels) == 1:
        return [folder] * len(labels)
    return [folder / name for name in names.folder_names(labels)]


def _fit_files(job: _Job) -> Iterator[tuple[Path, "Outcome | Exception"]]:
    out = None if job.options["out"] is None else Path(job.options["out"])
    for file, folder in zip(job.files, _places(out, [one.stem for one in job.files]), strict=True):
        try:
            yield file, _fit_file(job, file, folder)
        except (InputError, OSError) as fault:
            yield file, fault


def _claim(job: _Job, folder: Path, outputs: tuple[str, ...]) -> None:
    """Refuse a folder that holds results, or an input that even --overwrite must not replace."""
    inputs = {Path(one).resolve() for one in (*job.files, *(job.options["model"] or ()))}
    for name in outputs:
        if (folder / name).resolve() in inputs:
            raise InputError(f"the results would replace {folder / name}; choose another --out")
    prepare_folder(folder, outputs, job.options["overwrite"])


def _fit_file(job: _Job, file: Path, folder: Path | None) -> "Outcome":
    if not file.exists():
        raise InputError("no such file")
    from binojax.cli.progress import progress_bar

    spectra = {
        label: bj.read(file, **job.keywords | {"dips": model.dips})
        for label, model in job.models.items()
    }
    places = dict(zip(job.models, _places(folder, list(job.models)), strict=True))
    if folder and len(places) > 1:
        _claim(job, folder, (names.COMPARISON,))
    for place in filter(None, places.values()):
        _claim(job, place, names.REPORT)

    results = {}
    for label, model in job.models.items():
        with progress_bar(f"{file.name} {label}".strip()) as progress:
            results[label] = bj.fit(spectra[label], model, **job.settings, progress=progress)
        # At once, so that a later model's failure costs nothing that is finished.
        if report := places[label]:
            from binojax.report.folder import write_report

            write_report(results[label], report, job.options["overwrite"], _source(job, file))
            print(f"binojax: wrote {report / names.PAGE}", file=sys.stderr)
    comparison = bj.compare(results) if len(results) > 1 else None
    if folder and comparison:
        from binojax.report.csv_tables import write_comparison

        write_comparison(folder / names.COMPARISON, comparison)
    return (comparison.best if comparison else results[label]), comparison


def _source(job: _Job, file: Path) -> list[str]:
    """The words of a command that reads `file` as this one did."""
    words = [f"./{file}" if str(file).startswith("-") else str(file)]
    for key in job.keywords:
        flag, value = key.replace("_", "-"), job.options[key]
        if not isinstance(value, bool):
            words += [f"--{flag}={one}" for one in ([value] if isinstance(value, str) else value)]
        elif value or key == "log_ratio":
            words.append(f"--{flag}" if value else f"--no-{flag}")
    return words


def _show(file: Path, outcome: "Outcome | Exception", as_json: bool) -> int:
    """Print one file's outcome, and return its exit status."""
    if isinstance(outcome, Exception):
        message = str(outcome).removeprefix(f"{file}: ").removeprefix(f"{file.name}: ")
        complain(f"{file}: {message}")
        if as_json:
            print(json.dumps({"file": str(file), "error": f"{file}: {message}"}), flush=True)
        return BAD_INPUT
    result, comparison = outcome
    converged = all(one.converged for one in comparison.ranking) if comparison else result.converged
    if as_json:
        from binojax.report.record import record

        line = json.dumps({"file": str(file), **record(result, comparison)}, allow_nan=False)
        print(line, flush=True)
        if not converged:
            print(f"binojax: {file}: not converged; try more --max-sweeps", file=sys.stderr)
    else:
        from binojax.report.summary import show

        show(result.summary(), *([comparison.summary()] if comparison else []))
    return 0 if converged else NOT_CONVERGED
