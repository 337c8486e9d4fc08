"""One program, run for many sets of arguments at once and sharded over the devices."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from binojax.backend.compilation import compiled

_ROWS = PartitionSpec("rows")
_GROWTH = 4
# Work space per byte of arguments: a first guess, until the compiler has given its own figure.
_WORK_SPACE = 8


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _stack(*leaves: Any) -> Any:
    if _is_key(leaves[0]):
        data: Any = np.stack([jax.random.key_data(one) for one in leaves])
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(leaves[0]))
    return np.stack(leaves)


def _unstack(leaf: jax.Array, count: int) -> list[Any]:
    """Copies on the host, so that one slow spectrum does not keep a whole batch in memory."""
    if _is_key(leaf):
        impl = jax.random.key_impl(leaf)
        rows = _unstack(jax.random.key_data(leaf), count)
        return [jax.random.wrap_key_data(row, impl=impl) for row in rows]
    whole = np.asarray(leaf)
    return [whole[row, ...].copy() for row in range(count)]


class Batched:
    """`function` for arguments shaped like `example`, within `memory` bytes on each device.

    With `vectorise` a device takes its rows all at once, and otherwise one after another.
    """

    def __init__(
        self, function: Callable[..., Any], example: Any, mesh: Mesh, memory: int, vectorise: bool
    ):
        def rows(*stacked: Any) -> Any:
            if vectorise:
                return jax.vmap(function)(*stacked)
            return jax.lax.map(lambda row: function(*row), stacked)

        rows.__name__ = f"batched_{function.__name__}"
        # Unlike automatic partitioning, this lets each device's loops end on their own.
        self._function = compiled(
            jax.shard_map(rows, mesh=mesh, in_specs=_ROWS, out_specs=_ROWS, check_vma=False)
        )
        self._example, self._sharding = example, NamedSharding(mesh, _ROWS)
        self._devices, self._memory = mesh.size, memory
        row_bytes = sum(getattr(leaf, "nbytes", 8) for leaf in jax.tree.leaves(example))
        self.limit = self._devices * max(memory // (_WORK_SPACE * row_bytes), 1)
        self.programs: dict[int, Any] = {}
        self._compiling_seconds = self._padding_seconds = 0.0

    def _snug_size(self, count: int) -> int:
        size = self._devices
        while size < count:
            size *= _GROWTH
        return min(size, self.limit)

    def _size_for(self, count: int) -> int:
        """A smaller program is compiled only once padding has cost as much as compiling does."""
        while (snug := self._snug_size(count)) not in self.programs:
            larger = [size for size in self.programs if size > snug]
            if larger and self._padding_seconds < self._compiling_seconds:
                return min(larger)
            self._compile(snug)
        return snug

    def _compile(self, size: int) -> None:
        def widened(leaf: Any) -> jax.ShapeDtypeStruct:
            one = jax.typeof(leaf)
            return jax.ShapeDtypeStruct((size, *one.shape), one.dtype, sharding=self._sharding)

        began = time.perf_counter()
        shapes = jax.tree.map(widened, self._example)
        program = self._function.jitted(*shapes).lower(*shapes).compile()
        self._compiling_seconds, self._padding_seconds = time.perf_counter() - began, 0.0
        use = program.memory_analysis()
        needed = use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes
        if needed > self._memory and size > self._devices:
            self.limit = self._devices * max(size // self._devices * self._memory // needed, 1)
        else:
            self.programs[size] = program

    def __call__(self, calls: Sequence[Any]) -> list[Any]:
        """The results of as many of the first `calls` as fit in memory."""
        size = self._size_for(len(calls))
        calls = calls[:size]
        began = time.perf_counter()
        stacked = jax.tree.map(_stack, *(calls[row % len(calls)] for row in range(size)))
        output = self.programs[size](*jax.device_put(stacked, self._sharding))
        leaves, structure = jax.tree.flatten(output)
        columns = [_unstack(leaf, len(calls)) for leaf in leaves]
        idle_share = 1 - self._snug_size(len(calls)) / size
        self._padding_seconds += idle_share * (time.perf_counter() - began)
        return [jax.tree.unflatten(structure, row) for row in zip(*columns, strict=True)]
