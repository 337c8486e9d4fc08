"""How the sampler's programs are compiled."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

from binojax.backend.layout import device_of

# Together these halve the cost of a likelihood on a CPU: sums stay fused with their terms, in the
# widest vectors. Loops this short lose by being split over threads, so cores take whole runs.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
}
# Timing rival kernels takes longer than it saves, and lets chance decide the rounding.
_GPU_OPTIONS = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
_OPTIONS = {"cpu": _CPU_OPTIONS, "gpu": _GPU_OPTIONS}
_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# XLA's arctangent returns garbage in 512-bit vectors, so programs that take one go without.
_NARROW_ONLY = {"atan", "atan2"}


@functools.cache
def _accepted(device: Any, options: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    """Those that this XLA knows. They come and go between versions, and each only saves time."""
    try:
        with jax.default_device(device):
            jax.jit(lambda: 0).lower().compile(dict(options))
    except jax.errors.JaxRuntimeError, ValueError:
        alone = [_accepted(device, (one,)) for one in options] if len(options) > 1 else []
        return {name: value for one in alone for name, value in one.items()}
    return dict(options)


def _primitives(program: Any) -> Iterator[str]:
    for equation in program.eqns:
        yield equation.primitive.name
        for inner in jaxprs_in_params(equation.params):
            yield from _primitives(inner)


def needs_narrow_vectors(traced: Any) -> bool:
    return not _NARROW_ONLY.isdisjoint(_primitives(traced.jaxpr.jaxpr))


def _share_of_mappings_used() -> float:
    """Of the memory mappings that Linux allows a process; 0 on other systems."""
    try:
        limit = int(Path("/proc/sys/vm/max_map_count").read_text())
        return Path("/proc/self/maps").read_bytes().count(b"\n") / limit
    except OSError:
        return 0.0


_loaded: set[Any] = set()


def make_room_for(signature: Any) -> None:
    """A CPU program takes up to 2,000 mappings, and XLA aborts the process when they run out,
    which fits of eight different families would do. Dropped programs are compiled or read anew."""
    if signature not in _loaded:
        if _share_of_mappings_used() > 0.5:
            _loaded.clear()
            jax.clear_caches()
        _loaded.add(signature)


def options_for(device: Any, traced: Any) -> dict[str, Any]:
    options = _OPTIONS.get(device.platform, {})
    if device.platform == "cpu" and not needs_narrow_vectors(traced):
        options = options | _WIDE_VECTORS
    return _accepted(device, tuple(options.items()))


class Program:
    """A function as a top-level program, tuned for the device that holds its arguments."""

    def __init__(self, function: Callable[..., Any]):
        self._function, self._plain = function, jax.jit(function)
        self._tuned: dict[Any, Any] = {}

    def jitted(self, *arguments: Any) -> Any:
        """The formulas are static parts of the arguments, so their structure decides."""
        (leaves, structure), device = jax.tree.flatten(arguments), device_of(arguments)
        shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
        make_room_for((self, structure, shapes, jax.enable_x64.value))
        if (key := (structure, device)) not in self._tuned:
            options = options_for(device, self._plain.trace(*arguments))
            self._tuned.setdefault(key, jax.jit(self._function, compiler_options=options))
        return self._tuned[key]

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(*arguments)(*arguments)


compiled = functools.cache(Program)

# Each turns a function and its arguments into an equivalent pair that is quicker to come by.
shortcuts: list[Callable[[Callable[..., Any], tuple], tuple[Callable[..., Any], tuple]]] = []


def bound(function: Callable[..., Any], arguments: tuple) -> tuple[Any, tuple]:
    """The jitted `function`, and the arguments to give it."""
    for shortcut in shortcuts:
        function, arguments = shortcut(function, arguments)
    return compiled(function).jitted(*arguments), arguments
