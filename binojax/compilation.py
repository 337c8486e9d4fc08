"""How the sampler's programs are compiled."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax

# Together these halve the cost of a likelihood on a CPU: sums stay fused with their terms, in the
# widest vectors. Loops this short lose by being split over threads, so cores take whole runs.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def points_at_once(in_cache: int, total: int) -> int:
    """How many likelihoods to evaluate together: a few on a CPU, so that they stay in its cache,
    and on an accelerator as many as a run has replicas."""
    return in_cache if on_cpu() else math.gcd(total, 1024)


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as a top-level program, tuned for the device at hand."""
    return jax.jit(function, compiler_options=_CPU_OPTIONS if on_cpu() else None)
