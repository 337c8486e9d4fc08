"""What the figures of a fit share. They are made without pyplot, and so leave no state behind."""

import io
import warnings
from typing import Any

from matplotlib.figure import Figure

from binojax.report.text import plain

ANSWER, CONTEXT = "#0b5cad", "0.45"
_COLOURS = ("#d55e00", "#009e73", "#a8509b", "#b8860b", "#2a9fd6", "#8c564b", "#6a5acd", "#5f7f1f")
# Keeps users' labels from being read as mathtext or LaTeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class Canvas(Figure):
    """A figure that shows in a notebook even if pyplot was never imported."""

    def png(self) -> bytes:
        image = io.BytesIO()
        with warnings.catch_warnings():
            # A label in a script that the font lacks is drawn as boxes, which is warning enough.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(image, format="png", dpi=110)
        return image.getvalue()

    _repr_png_ = png


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def short(text: object, width: int = 60) -> str:
    text = plain(text)
    return text if len(text) <= width else text[: width - 1] + "…"
