"""`binojax maxent`."""

import json
import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from binojax.cli import reading
from binojax.cli.status import BAD_INPUT, NOT_CONVERGED, complain
from binojax.errors import InputError
from binojax.io.atomic import atomic_set, prepare_folder

if TYPE_CHECKING:
    from binojax.io.maxent_problem import Measurement
    from binojax.maxent import Solution

_BLURS = ("gaussian", "lorentzian")
_KERNELS = (*_BLURS, "abel", "laplace")
_CHOICES = "--kernel, --response, --library or --matrix"
# Resampling repeats the solve, so by default it is skipped where one solve may take a second.
_DRAWS, _LARGEST_RESAMPLED = 100, 1_000_000


def _option(metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


def maxent(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="An .npz problem, or a spectrum.")
    ],
    rule: Annotated[
        str, _option("NAME", "guarded, historic, classic, bryan, kink, or a value of alpha.")
    ] = "guarded",
    sigma: Annotated[
        str | None, _option("SD|FILE", "The noise's sd, or a file of sds or a covariance.")
    ] = None,
    default: Annotated[str | None, _option("LEVEL|FILE", "The default model.")] = None,
    kernel: Annotated[str | None, _option("NAME", ", ".join(_KERNELS) + ".", "Kernel")] = None,
    fwhm: Annotated[float | None, _option("WIDTH", "The blur's full width.", "Kernel")] = None,
    response: Annotated[Path | None, _option("FILE", "A measured line shape.", "Kernel")] = None,
    library: Annotated[
        list[Path] | None, _option("FILE", "Reference spectra. Repeatable.", "Kernel")
    ] = None,
    matrix: Annotated[Path | None, _option("FILE", "A matrix as text.", "Kernel")] = None,
    grid: Annotated[str | None, _option("LO:HI:N", "rho's grid.", "Kernel")] = None,
    centre: Annotated[float | None, _option("X", "The axis, for abel.", "Kernel")] = None,
    region: Annotated[
        list[str] | None, _option("LO:HI", "Integrate rho over this range. Repeatable.")
    ] = None,
    draws: Annotated[
        int | None, typer.Option(min=0, help="Resamplings for the band; 0 for no band.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the resampling.")] = 0,
    out: Annotated[Path | None, _option("DIR", "Write rho as CSV, and a figure, here.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON a file.")] = False,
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
) -> None:
    """Reconstruct a positive distribution from linear measurements of it."""
    points = None if grid is None else reading.parse_grid(grid)
    options = dict(context.params, kernel=_kernel_name(context.params), grid=points)
    options["region"] = [reading.parse_range(text, "--region") for text in region or ()]
    if out is not None and len({file.stem for file in files}) < len(files):
        raise InputError("two files have the same name, so their results would too; run them apart")
    statuses = set()
    for file in files:
        try:
            measurement, solution, result = _solve(file, options)
        except (InputError, OSError) as fault:
            message = str(fault) if str(fault).startswith(str(file)) else f"{file}: {fault}"
            complain(message)
            _print_json(file, {"error": message}, options)
            statuses.add(BAD_INPUT)
            continue
        if result["status"] in ("unreachable", "failed"):
            statuses.add(NOT_CONVERGED)
        # First, so that a failure to write does not cost the result.
        _print_json(file, result, options)
        _print_text([*measurement.notes, *_summary(result)], options, title=file)
        if out is None:
            _print_text(["add --out DIR for rho as CSV and a figure"], options)
        else:
            _write(file, measurement, solution, options)
    raise typer.Exit(min(statuses, default=0))


def _print_json(file: Path, result: dict[str, Any], options: dict[str, Any]) -> None:
    if options["as_json"]:
        print(json.dumps({"file": str(file), **result}, allow_nan=False), flush=True)


def _print_text(lines: list[str], options: dict[str, Any], title: Path | None = None) -> None:
    shown = [*filter(None, [title]), *(f"  {line}" for line in lines)]
    print(*shown, sep="\n", file=sys.stderr if options["as_json"] else sys.stdout, flush=True)


def _kernel_name(options: dict[str, Any]) -> str | None:
    given = [name for name in ("kernel", "response", "library", "matrix") if options[name]]
    if len(given) > 1:
        raise InputError(f"give only one of {_CHOICES}")
    name = given[0] if given else None
    if name == "kernel" and (name := options["kernel"].lower()) not in _KERNELS:
        raise InputError(f"unknown kernel {name!r}; use {', '.join(_KERNELS)}")
    if name is None and options["fwhm"] is not None:
        name = "gaussian"
    if name in _BLURS and options["fwhm"] is None:
        raise InputError(f"the {name} kernel needs --fwhm, the instrument's width in units of x")
    users = {"fwhm": _BLURS, "centre": ("abel",), "grid": (*_KERNELS, "response")}
    for option, names in users.items():
        if options[option] is not None and name not in names:
            raise InputError(f"--{option} goes only with these kernels: {', '.join(names)}")
    return name


def _read(file: Path, options: dict[str, Any]) -> "Measurement":
    from binojax.io import maxent_problem as problem
    from binojax.io.spectra import read

    kernel = options["kernel"]
    keywords = {
        k: v for k, v in reading.read_keywords(options).items() if v or k != "skip_bad_rows"
    }
    marks = {key: keywords[key] for key in ("separator", "decimal") if key in keywords}
    if kernel is None:
        if unused := sorted(keywords.keys() - marks.keys()):
            raise InputError(f"--{unused[0].replace('_', '-')} is for a spectrum, not a problem")
        measurement = problem.read_problem(file)
    elif kernel == "matrix":
        measurement = problem.with_matrix(file, Path(options["matrix"]), **keywords)
    else:
        files = [options["response"]] if kernel == "response" else options["library"] or ()
        shape = options["fwhm"], files, options["grid"], options["centre"] or 0.0
        measurement = problem.with_kernel(read(file, **keywords), kernel, *shape)
    given = {name: options[name] for name in ("sigma", "default") if options[name] is not None}
    return replace(measurement, **{k: problem.read_numbers(v, **marks) for k, v in given.items()})


def _outputs(file: Path) -> tuple[str, str]:
    return f"{file.stem}_rho.csv", f"{file.stem}_maxent.png"


def _solve(file: Path, options: dict[str, Any]) -> tuple["Measurement", "Solution", dict[str, Any]]:
    if not file.is_file():
        raise InputError("this is a folder; name a file" if file.is_dir() else "no such file")
    if options["kernel"] is None and file.suffix.lower() != ".npz":
        raise InputError(f"a spectrum needs a kernel; give {_CHOICES}")

    import jax

    from binojax import enable_cache, maxent
    from binojax.io import maxent_result

    jax.config.update("jax_enable_x64", True)
    enable_cache()
    measurement = _read(file, options)
    if options["out"] is not None:
        prepare_folder(Path(options["out"]), _outputs(file), options["overwrite"])
    try:
        rule: str | float = float(options["rule"])
    except ValueError:
        rule = options["rule"].lower()
    matrix, data = measurement.matrix, measurement.data.astype(float)
    solution = maxent.solve(matrix, data, measurement.sigma, measurement.default, rule)
    return measurement, solution, maxent_result.record(measurement, solution, options["region"])


def _write(
    file: Path, measurement: "Measurement", solution: "Solution", options: dict[str, Any]
) -> None:
    import jax

    from binojax import maxent
    from binojax.io.maxent_result import write_rho
    from binojax.report import maxent_figure

    matrix, draws, band, lines = measurement.matrix, options["draws"], None, []
    if draws is None and matrix.size > _LARGEST_RESAMPLED:
        lines.append(f"no band for a problem this large; ask for one with --draws {_DRAWS}")
    elif draws != 0 and math.isfinite(solution.alpha):
        band = maxent.resample(matrix, solution, jax.random.key(options["seed"]), draws or _DRAWS)
    folder, (table, figure) = Path(options["out"]), _outputs(file)
    with atomic_set(folder, (table, figure), options["overwrite"]) as scratch:
        write_rho(scratch / table, measurement, solution, band)
        maxent_figure.save(scratch / figure, measurement, solution, band, file.name)
    _print_text([*lines, f"wrote {folder / table} and {folder / figure}"], options)


def _summary(result: dict[str, Any]) -> list[str]:
    from binojax.maxent import Status

    def show(value: float | None) -> str:
        return "none" if value is None else f"{value:.6g}"

    lines = [
        f"{result['status']}: {Status[result['status']].meaning}",
        f"alpha {show(result['alpha'])}, entropy {show(result['entropy'])}, "
        f"chi² {show(result['chi2'])} for {result['points']} points",
    ]
    if result["estimated_sigma"] is not None:
        lines.append(f"sigma {result['estimated_sigma']:.3g}, estimated from the data")
    if result["status"] == "guard_stopped" and result["chi2"] > 2 * result["points"]:
        lines.append("the fit is much worse than sigma allows; check sigma and the kernel")
    lines += [
        f"{name}: {show(amount)}"
        for name, amount in zip(result.get("names", ()), result["rho"], strict=False)
    ]
    return lines + [
        f"integral from {show(region['low'])} to {show(region['high'])}: "
        f"{show(region['integral'])} ± {show(region['error'])}"
        for region in result.get("regions", ())
    ]
