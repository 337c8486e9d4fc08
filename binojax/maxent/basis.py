"""The one factorisation: kernel = vectors.T @ rows, to rounding error, at its numerical rank.

Blocks of random combinations of the columns are peeled off until nothing is left of any column
(Martinsson and Voronin's blocked QB scheme). That costs a few matrix products where an SVD costs
ten times more, and like an SVD it gives rows that fall in size, which keeps Cholesky accurate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from binojax.backend.linear_algebra import qr

_OVERSAMPLING = 8
_TRACED_SIZES = 3


class Basis(NamedTuple):
    """Orthonormal `vectors` in data space, one a row. Rows past `rank` are zero in both arrays.

    `rank` is None once the arrays have been cut to it.
    """

    vectors: Array
    rows: Array
    rank: Array | None

    def cut(self, rank: int | None) -> "Basis":
        return self if rank is None else Basis(self.vectors[:rank], self.rows[:rank], None)


def _block_size(limit: int) -> int:
    return min(limit, 32 * -(-limit // 640))


def factorise(kernel: Array) -> Basis:
    points, unknowns = kernel.shape
    limit = min(points, unknowns + _OVERSAMPLING)
    block = _block_size(limit)
    padded = block * -(-limit // block)
    eps = float(jnp.finfo(kernel.dtype).eps)
    tolerance = max(1e-11, 8 * eps)
    draw = np.random.default_rng(0).standard_normal
    mixer = jnp.asarray(draw((unknowns, block)), kernel.dtype)
    dither = jnp.asarray(eps * draw((points, block)), kernel.dtype)
    # Each column is matched relative to its own size: a weak one may carry a large rho.
    sizes = jnp.max(jnp.abs(kernel), axis=0, keepdims=True)
    columns = kernel / jnp.where(sizes > 0, sizes, 1)
    allowed = tolerance**2 * jnp.sum(columns**2, axis=0)

    def unfinished(state: tuple[Array, ...]) -> Array:
        rank, rest, *_ = state
        return (rank < limit) & jnp.any(jnp.sum(rest**2, axis=0) > allowed)

    def peel(state: tuple[Array, ...]) -> tuple[Array, ...]:
        rank, rest, vectors, rows = state
        # A long roll serves as a fresh draw; a short one changes little against a smooth kernel.
        sample = rest @ jnp.roll(mixer, rank // block * int(0.382 * unknowns), axis=0)
        # Dither completes a sample of exactly low rank with directions that are really new.
        sample += jnp.max(jnp.abs(sample)) * jnp.roll(dither, rank, axis=0)
        new = lax.fori_loop(0, 2, lambda _, new: qr(new - vectors.T @ (vectors @ new))[0], sample)
        new = jnp.where((rank + jnp.arange(block) < limit)[:, None], new.T, 0)
        new_rows = new @ rest
        return (
            rank + block,
            rest - new.T @ new_rows,
            lax.dynamic_update_slice_in_dim(vectors, new, rank, 0),
            lax.dynamic_update_slice_in_dim(rows, new_rows * sizes, rank, 0),
        )

    empty = (jnp.zeros((padded, size), kernel.dtype) for size in kernel.shape)
    rank, _, vectors, rows = lax.while_loop(unfinished, peel, (jnp.int32(0), columns, *empty))
    return Basis(vectors[:limit], rows[:limit], jnp.clip(rank, block, limit))


def at_rank(function: Callable[..., Any], basis: Basis, *arguments: Any) -> Any:
    """Call `function(basis, *arguments)`; a rank known only at run time picks among a few sizes."""
    if basis.rank is None:
        return function(basis, *arguments)
    limit = len(basis.rows)
    block = _block_size(limit)
    fractions = (block * -(-limit // (block << halvings)) for halvings in range(1, _TRACED_SIZES))
    # Below 64 rows a smaller size saves less time than it takes to compile.
    sizes = sorted({limit, *(size for size in fractions if 64 <= size < limit)})

    def branch(size: int, basis: Basis, *arguments: Any) -> Any:
        return function(basis.cut(size), *arguments)

    index = jnp.sum(basis.rank > jnp.array(sizes))
    return lax.switch(index, [partial(branch, size) for size in sizes], basis, *arguments)
