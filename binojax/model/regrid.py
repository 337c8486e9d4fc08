"""Backgrounds on another grid than the one on which their parameters were stated."""

from collections.abc import Callable, Iterable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.errors import InputError
from binojax.frozen import as_float
from binojax.model.backgrounds import Axis, Background, Shirley
from binojax.model.forward import axis_of
from binojax.model.special import running_sum
from binojax.model.window import WINDOW_NAMES, Window
from binojax.tracing import as_numbers, is_traced

Lines = Callable[[Array], Array]

_NODES = 2**14


def window_of(values: dict[str, Any], x: Any) -> tuple[Window, Any]:
    """The window that `values` name, which is removed from them, or else that of the rising `x`.

    With it comes the number of steps in its grid: 0 if that grid is `x`, and None if that is known
    before tracing.
    """
    given = Window.taken(values)
    if given is None:
        return Window.of(x), None
    window = Window(*map(as_numbers, given))
    if any(one.ndim for one in window):
        raise InputError(f"each of {', '.join(WINDOW_NAMES)} must be one number")
    if not is_traced(window) and not (0 < window.high - window.low < jnp.inf and window.points > 1):
        raise InputError("window.high must lie above window.low, and window.points be 2 or more")
    slack = 1e-3 * (window.high - window.low) / window.points
    is_own = (abs(x[0] - window.low) <= slack) & (abs(x[-1] - window.high) <= slack)
    steps = (window.points - 1) * (1 - (is_own & (window.points == len(x))))
    return window, as_float(steps) if is_traced(steps) or steps else None


def window_values(window: Window, backgrounds: Iterable[Background]) -> dict[str, Any]:
    # A user's subclass inherits its kind, but may read the window where its parent does not.
    return window.named(vars(type(term)).get("kind", "") for term in backgrounds)


def axis_in(window: Window, x: Any, padded_size: int) -> Axis:
    """The points `x`, measured from the middle of `window`."""
    middle = (window.low + window.high) / 2
    axis = axis_of(x - middle, padded_size)
    return axis._replace(
        x=axis.x + axis.middle,
        half_span=as_float((window.high - window.low) / 2),
        middle=as_float(middle),
    )


def anchored(
    curve: Array, term: Background, values: dict[str, Array], axis: Axis, steps: Any, lines: Lines
) -> Array:
    """`term`'s `curve`, mended where it depends on which points `axis` has.

    `steps` comes from `window_of`, and `lines` gives the sum of all components at any x.
    """
    if steps is None or type(term).curve is not Shirley.curve:
        return curve
    return lax.cond(
        steps > 0, lambda: values["strength"] * _area_below(axis, steps, lines), lambda: curve
    )


def _area_below(axis: Axis, steps: Any, lines: Lines) -> Array:
    """From the window's lower end to each point, whatever lies between the points.

    The trapezoids are the window's own, carried on beyond it, so this is the sum that was fitted.
    """
    above = axis.x + axis.half_span
    reach = jnp.maximum(above[-1], 0) - jnp.minimum(above[0], 0)
    step = jnp.maximum(2 * axis.half_span / jnp.maximum(steps, 1), reach / (_NODES - 3))
    first = jnp.floor(jnp.minimum(above[0], 0) / step).astype(int)
    nodes = step * (first + jnp.arange(_NODES))
    heights = lines(nodes - axis.half_span)
    areas = step * (running_sum(heights) - heights / 2)
    before = jnp.floor(above / step).astype(int) - first
    rest = (above - nodes[before]) * (heights[before] + lines(axis.x)) / 2
    return areas[before] - areas[-first] + rest
