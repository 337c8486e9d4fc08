"""Factorisations of small matrices that are safe under `vmap` on a CPU.

jaxlib hands a large batch to its thread pool and blocks one of the pool's own threads until the
batch is done. As many such calls at once as there are cores therefore hang for ever, and fits on
several threads make them. Batches are cut here to a size that jaxlib runs in place.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from binojax.compilation import on_cpu

_OPERATIONS_IN_PLACE = 100_000  # half of jaxlib's threshold


def epsilon() -> float:
    """The rounding unit of the precision that JAX is set to."""
    return float(jnp.finfo(jnp.result_type(float)).eps)


def _in_small_batches(operation: Callable[..., Array]) -> Callable[..., Array]:
    """`operation` takes a square matrix, and perhaps a right-hand side."""

    @jax.custom_batching.custom_vmap
    def batched(*arrays: Array) -> Array:
        count, each = len(arrays[0]), arrays[0].shape[-1] * arrays[-1][0].size
        most = min(count, max(_OPERATIONS_IN_PLACE // each, 1))
        if most == count:
            return jax.vmap(operation)(*arrays)
        size = next(size for size in range(most, 0, -1) if count % size == 0)
        return lax.map(lambda one: operation(*one), arrays, batch_size=size)

    @batched.def_vmap
    def merge_axes(size: int, is_mapped: list[bool], *arrays: Array) -> tuple[Array, bool]:
        full = [
            one if mapped else jnp.broadcast_to(one, (size, *one.shape))
            for one, mapped in zip(arrays, is_mapped, strict=True)
        ]
        result = batched(*(one.reshape(-1, *one.shape[2:]) for one in full))
        return result.reshape(size, -1, *result.shape[1:]), True

    def single(*arrays: Array) -> Array:
        return batched(*(one[None] for one in arrays))[0] if on_cpu() else operation(*arrays)

    return single


@_in_small_batches
def cholesky(matrix: Array) -> Array:
    return lax.linalg.cholesky(matrix, symmetrize_input=False)


@_in_small_batches
def whiten(factor: Array, gradient: Array) -> Array:
    """inverse(factor) @ gradient, for a lower triangular factor."""
    return jax.scipy.linalg.solve_triangular(factor, gradient, lower=True)


@_in_small_batches
def unwhiten(factor: Array, whitened: Array) -> Array:
    """inverse(factor.T) @ whitened, for a lower triangular factor."""
    return jax.scipy.linalg.solve_triangular(factor, whitened, lower=True, trans=1)


@_in_small_batches
def log_abs_determinant(matrix: Array) -> Array:
    return jnp.linalg.slogdet(matrix)[1]
