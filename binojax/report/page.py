"""A result as HTML: one self-contained page, or a notebook's cell."""

import base64
import shlex
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2

from binojax.deconvolution.summary.result import Result
from binojax.io.model_file import model_text
from binojax.report import sections
from binojax.report.sections import Section
from binojax.report.text import plain


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("binojax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment


def rendered(template: str, **fields: Any) -> str:
    return _templates().get_template(template).render(version=version("binojax"), **fields)


def sections_html(shown: Sequence[Section], image: bytes = b"") -> str:
    return rendered("cell.html", sections=shown, image=image)


def notebook_html(result: Result) -> str:
    title = Section(sections.headline(result), is_warning=sections.is_doubtful(result))
    shown = [title, *sections.cautions(result), *sections.findings(result)]
    return sections_html(shown, result.plot().png())


def command(result: Result, source: Sequence[str], model_file: str) -> str:
    """The command that fits `source` (a file and its reading options) as `result` was fitted."""
    settings = result.settings
    words = ["binojax", "fit", *source, f"--model={model_file}"]
    if wanted := settings["peaks"]:
        is_range = 1 < len(wanted) == wanted[-1] - wanted[0] + 1
        listed = f"{wanted[0]}:{wanted[-1]}" if is_range else ",".join(map(str, wanted))
        words.append(f"--peaks={listed}")
    keys = ("tolerance", "seed", "max_sweeps", "precision")
    words += [f"--{key.replace('_', '-')}={settings[key]}" for key in keys]
    return plain(shlex.join(words))


def page(result: Result, images: Sequence[bytes], rerun: str) -> str:
    """`images` are the PNGs of the fit, the posterior and the sampler's health."""
    return rendered(
        "page.html",
        headline=sections.headline(result),
        cautions=sections.cautions(result),
        findings=sections.findings(result),
        health=sections.health(result),
        setup=sections.setup(result),
        images=images,
        command=rerun,
        model=model_text(result.model),
        device=result.settings["device"],
    )
