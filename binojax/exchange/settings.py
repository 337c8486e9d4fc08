"""Checks of the settings that every run takes."""

import math
import numbers
from typing import Any

from binojax.errors import InputError

DEFAULT_MAX_SWEEPS = 8_000
PRECISIONS = ("auto", "float32", "float64")


def is_whole(value: Any, low: int, high: float) -> bool:
    return (
        isinstance(value, numbers.Integral)
        and not isinstance(value, bool)
        and low <= int(value) <= high
    )


def check_budget(tolerance: float, seed: int, max_sweeps: int) -> None:
    if not isinstance(tolerance, numbers.Real) or not 0 < tolerance < math.inf:
        raise InputError(f"tolerance must be a positive number of nats, not {tolerance!r}")
    if not is_whole(seed, 0, 2**64 - 1):
        raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    if not is_whole(max_sweeps, 1, 2**30):
        raise InputError(f"max_sweeps must be a whole number from 1 to 2**30, not {max_sweeps!r}")
