"""The traces of a fit's programs, kept on disk between runs of the command.

JAX's cache saves compilation, but finds a program only by tracing it, which takes longer than a
small fit does. A stored trace is right only while all the code that it ran is unchanged. That can
be known in the command, which runs none of the user's, and not in Python.
"""

import dataclasses
import functools
import hashlib
import json
import os
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax import export

from binojax.backend.cache import cache_entries
from binojax.backend.compilation import needs_narrow_vectors, on_cpu
from binojax.backend.entries import Entries
from binojax.backend.executor import Executor
from binojax.cli import STARTED
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.moves.jumps import Atlas
from binojax.deconvolution.pilot import Pilot
from binojax.deconvolution.posterior import NoiseStart
from binojax.deconvolution.summary.result import Curves
from binojax.exchange.estimate import Estimate
from binojax.exchange.ladder import Ladder
from binojax.exchange.reference import Reference
from binojax.exchange.sampler import Replicas, State, Width
from binojax.exchange.tally import ColdRecord, Tally
from binojax.exchange.target import LocalGaussian

_TRACED_LIBRARIES = ("jax", "jaxlib", "numpy", "numpyro", "equinox", "optax", "flatbuffers")

# What the programs return.
for _kind in (
    *(Anchors, Atlas, ColdRecord, Curves, Estimate, Ladder, LocalGaussian, NoiseStart, Pilot),
    *(Reference, Replicas, State, Tally),
):
    export.register_namedtuple_serialization(_kind, serialized_name=f"binojax.{_kind.__name__}")
export.register_pytree_node_serialization(
    Width,
    serialized_name="binojax.Width",
    serialize_auxdata=lambda width: json.dumps(dataclasses.astuple(width)).encode(),
    deserialize_auxdata=lambda numbers: Width(*json.loads(numbers)),
)


def _sources() -> list[Path]:
    return sorted(Path(__file__).parents[1].rglob("*.py"))


def cached_executor() -> Executor:
    """One that keeps its traces beside JAX's compilation cache, wherever that is safe.
    JAX refuses to export some operations of an accelerator, depending on its version."""
    entries = cache_entries("traces")
    # After an upgrade under a running command, the files are not the code that was imported.
    if on_cpu() and entries and all(file.stat().st_ctime < STARTED for file in _sources()):
        return StoredTraces(entries)
    return Executor()


def _surroundings() -> str:
    """All that a trace depends on, beside its function and its arguments."""
    source = hashlib.sha256(b"".join(file.read_bytes() for file in _sources()))
    settings = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
    versions = list(map(version, _TRACED_LIBRARIES))
    return repr([source.hexdigest(), versions, settings])


class StoredTraces(Executor):
    """Keeps them in `entries`, as StableHLO."""

    def __init__(self, entries: Entries):
        super().__init__()
        self._entries, self._surroundings = entries, _surroundings()
        self._locks: dict[Any, threading.Lock] = {}
        self._programs: dict[Any, Callable[..., Any]] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        signature = function, structure, tuple(map(jax.typeof, leaves)), jax.enable_x64.value
        with self._locks.setdefault(signature, threading.Lock()):
            if signature not in self._programs:
                self._programs[signature] = self._program(signature, leaves)
        return super().call(self._programs[signature], *leaves)

    def _program(self, signature: tuple, leaves: list[Any]) -> Callable[..., Any]:
        function, structure, *types = signature
        described = repr([self._surroundings, function.__module__, str(structure), types])
        digest = hashlib.sha256(described.encode()).hexdigest()
        key = f"{function.__name__}-{digest}"
        if kept := self._entries.get(key):
            return export.deserialize(bytearray(kept)).call

        @functools.wraps(function)
        def flat(*leaves: Any) -> Any:
            return function(*structure.unflatten(leaves))

        jitted = jax.jit(flat)
        # No built-in family needs them, but a stored trace would hide that one does.
        if needs_narrow_vectors(jitted.trace(*leaves)):
            return flat
        stored = export.export(jitted)(*leaves).serialize()
        self._entries.put(key, bytes(stored))
        # Through the bytes now as well, so that the next run finds the same compiled program.
        return export.deserialize(stored).call
