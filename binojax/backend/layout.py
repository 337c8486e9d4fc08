"""Which device the work goes to, and how wide it is laid out there."""

import os
from typing import Any, NamedTuple

import jax

from binojax.errors import InputError

_SETTING = "BINOJAX_LAYOUT"


class Layout(NamedTuple):
    """A run has `chains` chains, and up to `rows` runs advance in one launch, within `memory`."""

    name: str
    chains: int
    rows: int
    memory: int = 0

    @property
    def is_cpu(self) -> bool:
        return self.name == "cpu"


def device_of(*trees: Any) -> Any:
    """Where these arrays have been placed, or else where JAX puts new ones."""
    for leaf in jax.tree.leaves(trees):
        if isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and leaf.committed:
            return min(leaf.devices(), key=lambda device: device.id)
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen


def host_beside(device: Any) -> Any:
    """The CPU, unless JAX has been told to do without it."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return device


def layout_for(device: Any, many: bool) -> Layout:
    """`many` spectra fill an accelerator with rows, and a single one with chains.

    No number here depends on how much work is left, so that no result does.
    """
    is_cpu = device.platform == "cpu"
    name = os.environ.get(_SETTING, "").strip().lower() or ("cpu" if is_cpu else "accelerator")
    if name not in ("cpu", "accelerator"):
        raise InputError(f"{_SETTING} must be cpu or accelerator, not {os.environ[_SETTING]!r}")
    if name == "cpu":
        return Layout(name, chains=4, rows=1)
    # Two launches run at once, beside the rows that wait.
    memory = (device.memory_stats() or {}).get("bytes_limit", 2**34) // 4
    # A CPU pays for every empty row.
    return Layout(name, 4 if many else 16, 2 if is_cpu else 64 if many else 8, memory)
