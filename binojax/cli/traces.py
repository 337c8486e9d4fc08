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
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax import export

from binojax.backend.cache import cache_entries
from binojax.backend.compilation import needs_narrow_vectors, shortcuts
from binojax.backend.entries import Entries
from binojax.backend.layout import device_of
from binojax.cli import STARTED
from binojax.exchange.width import Width

_TRACED_LIBRARIES = ("jax", "jaxlib", "numpy", "numpyro", "equinox", "optax", "flatbuffers")
_registering = threading.Lock()

export.register_pytree_node_serialization(
    Width,
    serialized_name="binojax.Width",
    serialize_auxdata=lambda width: json.dumps(dataclasses.astuple(width)).encode(),
    deserialize_auxdata=lambda numbers: Width(*json.loads(numbers)),
)


@functools.cache
def _register(kind: type) -> None:
    export.register_namedtuple_serialization(kind, serialized_name=repr(kind))


def _register_named_tuples() -> None:
    """Programs return them. They are found, since a list would fail only in the command."""
    for name, module in list(sys.modules.items()):
        for kind in list(vars(module).values()) if name.startswith("binojax.") else ():
            if isinstance(kind, type) and hasattr(kind, "_fields") and kind.__module__ == name:
                _register(kind)


def _sources() -> list[Path]:
    return sorted(Path(__file__).parents[1].rglob("*.py"))


@contextmanager
def stored_traces() -> Iterator[None]:
    """Keep them beside JAX's compilation cache meanwhile, wherever that is safe."""
    entries, before = cache_entries("traces"), shortcuts[:]
    # After an upgrade under a running command, the files are not the code that was imported.
    if entries and all(file.stat().st_ctime < STARTED for file in _sources()):
        shortcuts.append(StoredTraces(entries))
    try:
        yield
    finally:
        shortcuts[:] = before


def _surroundings() -> str:
    """All that a trace depends on, beside its function and its arguments."""
    source = hashlib.sha256(b"".join(file.read_bytes() for file in _sources()))
    settings = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
    versions = list(map(version, _TRACED_LIBRARIES))
    return repr([source.hexdigest(), versions, settings])


class StoredTraces:
    """Keeps them in `entries`, as StableHLO."""

    def __init__(self, entries: Entries):
        self._entries, self._surroundings = entries, _surroundings()
        self._locks: dict[Any, threading.Lock] = {}
        self._programs: dict[Any, Callable[..., Any]] = {}

    def __call__(self, function: Callable[..., Any], arguments: tuple) -> tuple[Any, tuple]:
        # JAX refuses to export some operations of an accelerator, depending on its version.
        if device_of(arguments).platform != "cpu":
            return function, arguments
        leaves, structure = jax.tree.flatten(arguments)
        signature = function, structure, tuple(map(jax.typeof, leaves)), jax.enable_x64.value
        with self._locks.setdefault(signature, threading.Lock()):
            if signature not in self._programs:
                self._programs[signature] = self._program(signature, leaves)
        return self._programs[signature], tuple(leaves)

    def _program(self, signature: tuple, leaves: list[Any]) -> Callable[..., Any]:
        function, structure, *types = signature
        # Only now is the program's own module sure to have been imported.
        with _registering:
            _register_named_tuples()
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
        stored = export.export(jitted, platforms=["cpu"])(*leaves).serialize()
        self._entries.put(key, bytes(stored))
        # Through the bytes now as well, so that the next run finds the same compiled program.
        return export.deserialize(stored).call
