"""A whole pytree as one vector of words, so that a launch takes a buffer a row, not a hundred."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_KEY = "threefry2x32"


class Form(NamedTuple):
    """A pytree without its numbers. A random key has None for its type."""

    structure: Any
    leaves: tuple[tuple[tuple[int, ...], Any], ...]


class Packed(NamedTuple):
    words: Any
    form: Form


def pack(tree: Any, xp: Any = np) -> Packed:
    """With NumPy on the host, or with jax.numpy in a program."""
    leaves, structure = jax.tree.flatten(tree)
    parts, kinds = [xp.zeros(0, np.uint32)], []
    for leaf in leaves:
        is_key = isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        leaf = xp.asarray(jax.random.key_data(leaf) if is_key else leaf)
        dtype = jax.dtypes.canonicalize_dtype(leaf.dtype)
        kinds.append((leaf.shape, None if is_key else dtype))
        parts.append(_viewed(leaf.astype(_stored(dtype)).ravel(), np.dtype(np.uint32)))
    return Packed(xp.concatenate(parts), Form(structure, tuple(kinds)))


def unpack(words: Any, form: Form) -> Any:
    leaves, start = [], 0
    for shape, dtype in form.leaves:
        stored = _stored(np.dtype(np.uint32) if dtype is None else dtype)
        stop = start + math.prod(shape) * stored.itemsize // 4
        leaf, start = _viewed(words[start:stop], stored).reshape(shape), stop
        leaves.append(
            jax.random.wrap_key_data(leaf, impl=_KEY) if dtype is None else leaf.astype(dtype)
        )
    return form.structure.unflatten(leaves)


def _stored(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint32) if dtype.kind == "b" else dtype


def _viewed(vector: Any, dtype: np.dtype) -> Any:
    if isinstance(vector, np.ndarray):
        return vector.view(dtype)
    pairs = vector.reshape(-1, 2) if dtype.itemsize > vector.dtype.itemsize else vector
    return lax.bitcast_convert_type(pairs, dtype).ravel()
