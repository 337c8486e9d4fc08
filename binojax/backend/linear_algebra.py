"""Every factorisation and solve that the package traces, made safe under `vmap` on a CPU.

jaxlib hands a large batch to its thread pool and blocks one of the pool's own threads until the
batch is done. As many such calls at once as there are cores therefore hang for ever: fits on
several threads make them, and so do the independent branches of one program. Batches are cut here
to a size that jaxlib runs in place. JAX's own derivatives would call jaxlib directly, so these
are written in terms of the safe operations.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array

_OPERATIONS_IN_PLACE = 100_000  # half of jaxlib's threshold

product = partial(jnp.matmul, precision="highest")


def epsilon() -> float:
    """The rounding unit of the precision that JAX is set to."""
    return float(jnp.finfo(jnp.result_type(float)).eps)


def _in_small_batches(
    operation: Callable[..., Any], cost: Callable[[int, int], float]
) -> Callable[..., Any]:
    """`operation` takes a matrix, and perhaps a right-hand side with one column or several.
    `cost` bounds its work from the matrix's rows and the last argument's size."""

    @jax.custom_batching.custom_vmap
    def batched(*arrays: Array) -> Any:
        count, each = len(arrays[0]), cost(arrays[0].shape[1], math.prod(arrays[-1].shape[1:]))
        most = min(count, max(int(_OPERATIONS_IN_PLACE / max(each, 1)), 1))
        if most == count:
            return jax.vmap(operation)(*arrays)
        size = next(size for size in range(most, 0, -1) if count % size == 0)
        return lax.map(lambda one: operation(*one), arrays, batch_size=size)

    @batched.def_vmap
    def merge_axes(size: int, is_mapped: list[bool], *arrays: Array) -> tuple[Any, Any]:
        if not is_mapped[0]:
            # One matrix serves them all as further columns, where copies of it could fill memory.
            matrices, sides = arrays[0], jnp.moveaxis(arrays[1], 0, -1)
            solved = batched(matrices, lax.collapse(sides, 2))
            return jnp.moveaxis(solved.reshape(sides.shape), -1, 0), True
        full = [
            one if mapped else jnp.broadcast_to(one, (size, *one.shape))
            for one, mapped in zip(arrays, is_mapped, strict=True)
        ]
        results = jax.tree.map(
            lambda one: one.reshape(*full[0].shape[:2], *one.shape[1:]),
            batched(*(lax.collapse(one, 0, 2) for one in full)),
        )
        return results, jax.tree.map(lambda _: True, results)

    def in_place(*arrays: Array) -> Any:
        return jax.tree.map(lambda one: one[0], batched(*(one[None] for one in arrays)))

    def single(*arrays: Array) -> Any:
        if jax.default_backend() == "cpu":
            return in_place(*arrays)
        return lax.platform_dependent(*arrays, cpu=in_place, default=operation)

    return single


def _rows_times_size(rows: int, size: int) -> float:
    return rows * size


def _one_at_a_time(rows: int, size: int) -> float:
    return math.inf


_cholesky = _in_small_batches(
    partial(lax.linalg.cholesky, symmetrize_input=False), _rows_times_size
)
_forward = _in_small_batches(partial(solve_triangular, lower=True), _rows_times_size)
_backward = _in_small_batches(partial(solve_triangular, lower=True, trans=1), _rows_times_size)
_solve = _in_small_batches(jnp.linalg.solve, _one_at_a_time)
_qr = _in_small_batches(lambda matrix: tuple(jnp.linalg.qr(matrix)), _one_at_a_time)

# These two have no reverse derivative, which nothing asks of them.
eigh = _in_small_batches(lambda matrix: tuple(jnp.linalg.eigh(matrix)), _one_at_a_time)
log_abs_determinant = _in_small_batches(
    lambda matrix: jnp.linalg.slogdet(matrix)[1], _rows_times_size
)


def _solved(
    matrix: Array, side: Array, inverse: Callable[..., Array], transposed: Callable[..., Array]
) -> Array:
    """`inverse(side)`, with the derivatives of inverse(matrix) @ side."""
    return lax.custom_linear_solve(
        partial(product, matrix),
        jnp.asarray(side, jnp.result_type(matrix, side)),
        lambda _, side: inverse(side),
        lambda _, side: transposed(side),
    )


def whiten(factor: Array, gradient: Array) -> Array:
    """inverse(factor) @ gradient, for a lower triangular factor."""
    return _solved(factor, gradient, partial(_forward, factor), partial(_backward, factor))


def unwhiten(factor: Array, whitened: Array) -> Array:
    """inverse(factor.T) @ whitened, for a lower triangular factor."""
    return _solved(factor.T, whitened, partial(_backward, factor), partial(_forward, factor))


def cholesky_solve(factor: Array, side: Array) -> Array:
    """inverse(factor @ factor.T) @ side, for a lower triangular factor."""
    return unwhiten(factor, whiten(factor, side))


def solve(matrix: Array, side: Array) -> Array:
    return _solved(matrix, side, partial(_solve, matrix), partial(_solve, matrix.T))


@jax.custom_jvp
def cholesky(matrix: Array) -> Array:
    """The lower factor of a symmetric matrix, of which only the lower triangle is read."""
    return _cholesky(matrix)


@cholesky.defjvp
def _cholesky_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    factor = cholesky(*primals)
    white = whiten(factor, whiten(factor, tangents[0]).T)
    return factor, product(factor, (jnp.tril(white) + jnp.tril(white, -1)) / 2)


def symmetric_cholesky(matrix: Array) -> Array:
    """Like `cholesky`, of the mean of a matrix and its transpose."""
    return cholesky((matrix + matrix.T) / 2)


@jax.custom_jvp
def qr(matrix: Array) -> tuple[Array, Array]:
    """The reduced factorisation. Its derivative needs independent leading columns."""
    return _qr(matrix)


@qr.defjvp
def _qr_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    (q, r), (change,) = qr(*primals), tangents
    relative = whiten(r[:, : len(r)].T, change[:, : len(r)].T).T
    inside = product(q.T, relative)
    turn = jnp.tril(inside, -1) - jnp.tril(inside, -1).T
    changes = relative + product(q, turn - inside), product(q.T, change) - product(turn, r)
    return (q, r), changes
