"""The options that name a model, shared by the commands that take one."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from binojax.errors import InputError
from binojax.io.model_file import read_model, read_toml

if TYPE_CHECKING:
    from binojax.model.model import Model

# The model's own tables cannot be imported without JAX, which help and refusals do not wait for.
NAMES = {
    "shape": (
        *("gaussian", "lorentzian", "voigt", "pseudo-voigt"),
        *("split", "flexible", "doniach-sunjic"),
    ),
    "background": (
        *("constant", "linear", "polynomial", "spline"),
        *("exponential", "arctan", "erf", "shirley"),
    ),
    "noise": (
        *("binomial", "poisson", "gaussian", "correlated"),
        *("beta-binomial", "negative-binomial"),
    ),
    "absorption": ("none", "clipped", "beer-lambert"),
}


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel="Model", show_default=False
    )


def _family(part: str, more: str = "") -> Any:
    return _option(f"--{part}", "NAME", f"{', '.join(NAMES[part])}.{more}")


Files = Annotated[list[Path] | None, _option("--model", "M.toml", "A model file.")]
Shape = Annotated[list[str] | None, _family("shape")]
Background = Annotated[
    list[str] | None, _family("background", " Sum with +; polynomial3 is a cubic.")
]
Noise = Annotated[list[str] | None, _family("noise")]
Absorption = Annotated[list[str] | None, _family("absorption")]
Dips = Annotated[bool | None, _option("--dips/--no-dips", None, "The peaks point down.")]
Imperfect = Annotated[
    bool | None, _option("--imperfect/--exact", None, "Allow for an error in the lines' shape.")
]
Outliers = Annotated[
    bool | None, _option("--outliers/--no-outliers", None, "Leave out spikes of one or two points.")
]

Recipe = tuple[Path | None, dict[str, Any]]


def _names(part: str, given: Sequence[str] | None) -> list[str]:
    names = [name.strip().lower() for text in given or () for name in text.split(",")]
    for name in names:
        for term in name.split("+") if part == "background" else [name]:
            key = re.sub(r"(?<=^polynomial)\d+$", "", re.sub("[ _]", "-", term.strip()))
            if key not in NAMES[part]:
                raise InputError(f"unknown {part} {term!r}; choose from {', '.join(NAMES[part])}")
    return list(dict.fromkeys(names))


def recipes(parameters: Mapping[str, Any]) -> dict[str, Recipe]:
    """Every combination of the model files and the names, called after what tells it apart."""
    files = list(dict.fromkeys(map(Path, parameters["model"] or ())))
    for file in files:
        read_toml(file)
    given: list[list[Any]] = [files, *(_names(part, parameters[part]) for part in NAMES)]
    axes = [axis or [None] for axis in given]
    stems_differ = len({file.stem for file in files}) == len(files)
    found = {}
    for file, *names in itertools.product(*axes):
        words = [file and (file.stem if stems_differ else str(file)), *names]
        label = ", ".join(word for word, axis in zip(words, axes, strict=True) if len(axis) > 1)
        switches = {key: parameters.get(key) for key in ("dips", "imperfect", "outliers")}
        found[label] = file, dict(zip(NAMES, names, strict=True), **switches)
    return found


def build(recipe: Recipe) -> "Model":
    from binojax.model.model import Model
    from binojax.model.override import override

    file, names = recipe
    return override(read_model(file) if file else Model(), **names)
