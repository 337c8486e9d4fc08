"""How the sampler's programs are compiled."""

import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

# Together these halve the cost of a likelihood on a CPU: sums stay fused with their terms, in the
# widest vectors. Loops this short lose by being split over threads, so cores take whole runs.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
}
_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# XLA's arctangent returns garbage in 512-bit vectors, so programs that take one go without.
_NARROW_ONLY = {"atan", "atan2"}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def points_at_once(in_cache: int, total: int) -> int:
    """How many likelihoods to evaluate together: a few on a CPU, so that they stay in its cache,
    and on an accelerator as many as a run has replicas."""
    return in_cache if on_cpu() else math.gcd(total, 1024)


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


def _make_room_for(signature: Any) -> None:
    """A CPU program takes up to 2,000 mappings, and XLA aborts the process when they run out,
    which fits of eight different families would do. Dropped programs are compiled or read anew."""
    if signature not in _loaded:
        if _share_of_mappings_used() > 0.5:
            _loaded.clear()
            jax.clear_caches()
        _loaded.add(signature)


class Program:
    """A function as a top-level program, tuned for the device at hand."""

    def __init__(self, function: Callable[..., Any]):
        self._wide, self._narrow = (
            jax.jit(function, compiler_options=_CPU_OPTIONS | extra if on_cpu() else None)
            for extra in (_WIDE_VECTORS, {})
        )
        self._chosen: dict[Any, Any] = {}

    def jitted(self, *arguments: Any) -> Any:
        """The formulas are static parts of the arguments, so their structure decides."""
        leaves, structure = jax.tree.flatten(arguments)
        shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
        _make_room_for((self, structure, shapes, jax.enable_x64.value))
        if structure not in self._chosen:
            narrow = needs_narrow_vectors(self._wide.trace(*arguments))
            self._chosen[structure] = self._narrow if narrow else self._wide
        return self._chosen[structure]

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(*arguments)(*arguments)


compiled = functools.cache(Program)
