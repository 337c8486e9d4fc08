"""`binojax simulate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import binojax as bj
from binojax.cli import modelling
from binojax.cli.reading import parse_grid
from binojax.errors import InputError
from binojax.io.atomic import prepare_folder


def _option(metavar: str, text: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, **limits)


def simulate(
    context: typer.Context,
    grid: Annotated[str, _option("LO:HI:N", "N evenly spaced x, with both ends.", "--grid", "--x")],
    out: Annotated[Path, _option("FILE.csv", "Where the spectrum goes.")],
    peaks: Annotated[
        int | None, _option("K", "How many peaks, unless --true lists them.", min=0)
    ] = None,
    true: Annotated[
        list[str] | None,
        _option("NAME=V,V", "True values, as center=1,2 or noise.sigma=0.1. Repeatable."),
    ] = None,
    incident: Annotated[
        int | None, _option("N", "Photons at each point, for binomial noise.", min=1, max=2**53)
    ] = None,
    seed: Annotated[int, _option("N", "Seed of the draw.", min=0)] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the truth as JSON.")] = False,
    model: modelling.Files = None,
    shape: modelling.Shape = None,
    background: modelling.Background = None,
    noise: modelling.Noise = None,
    absorption: modelling.Absorption = None,
    dips: modelling.Dips = None,
) -> None:
    """Draw a spectrum from a model. What has no true value is drawn from its prior."""
    recipe, *others = modelling.recipes(context.params).values()
    if others:
        raise InputError("simulate takes one model: one file, and one name for each part")
    low, high, points = parse_grid(grid)
    truth = _parse_truth(true or [])
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out takes a file, such as {out / 'spectrum.csv'}")
    if recipe[0] and out.resolve() == recipe[0].resolve():
        raise InputError(f"the spectrum would replace the model {out}; choose another --out")
    prepare_folder(out.parent, [out.name], overwrite)

    import numpy as np

    from binojax.io.csv_writer import write_spectrum
    from binojax.model.spectrum import require_size
    from binojax.report.text import plain

    require_size(points, "--grid")
    bj.enable_cache()
    x = np.linspace(low, high, points)
    drawn = bj.simulate(
        modelling.build(recipe), x, peaks, truth=truth, incident=incident, seed=seed
    )
    write_spectrum(out, drawn)
    if as_json:
        values = {name: np.asarray(one).tolist() for name, one in drawn.truth.items()}
        print(json.dumps({"file": str(out), "points": points, "seed": seed, "truth": values}))
        return
    print(plain(f"wrote {points:,} points to {out}, with these true values:"))
    for name, one in drawn.truth.items():
        if np.size(one):
            print(f"  {plain(name)} = {', '.join(f'{value:.7g}' for value in np.ravel(one))}")


def _parse_truth(texts: list[str]) -> dict[str, Any]:
    truth: dict[str, Any] = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.rpartition("="))
        try:
            values = [float(one) for one in listed.split(",")]
        except ValueError:
            values = []
        if not name or not values:
            raise InputError(f"--true takes a name and numbers, as center=1,2.5, not {text!r}")
        if name in truth:
            raise InputError(f"--true gives {name} twice; list its values once, as {name}=1,2.5")
        truth[name] = values if len(values) > 1 else values[0]
    return truth
