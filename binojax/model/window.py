"""The grid on which a background's parameters were stated. NumPy only, like a stored result.

A level "in the middle of the window" means nothing without that window, so it travels among the
values, under names of its own.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from binojax.errors import InputError

_SAME_ON_ANY_GRID = {"constant", "arctan", "erf"}


class Window(NamedTuple):
    low: Any
    high: Any
    points: Any

    @classmethod
    def of(cls, x: Any) -> "Window":
        return cls(x[0], x[-1], float(len(x)))

    @classmethod
    def taken(cls, values: dict[str, Any]) -> "Window | None":
        """The window that `values` name, if any. It is removed from them."""
        given = [values.pop(name) for name in WINDOW_NAMES if name in values]
        if 0 < len(given) < len(WINDOW_NAMES):
            raise InputError(f"give all of {', '.join(WINDOW_NAMES)}, or none")
        return cls(*given) if given else None

    def named(self, backgrounds: Iterable[str]) -> dict[str, Any]:
        """As values, if any of these kinds of background needs it."""
        is_needed = set(backgrounds) - _SAME_ON_ANY_GRID
        return dict(zip(WINDOW_NAMES, self, strict=True)) if is_needed else {}


WINDOW_NAMES = tuple(f"window.{field}" for field in Window._fields)
