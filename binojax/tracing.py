"""For code that serves both plain numbers, in float64 on the host, and traced ones."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from binojax.errors import InputError


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> Any:
    """NumPy, which keeps float64 and compiles nothing, unless something here is traced."""
    return jnp if is_traced(*trees) else np


def as_numbers(values: Any) -> Any:
    return namespace(values).asarray(values, float)


def evaluated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` now, even inside `jit`. No argument may be traced."""
    with jax.core.eval_context():
        return function(*arguments)


def precise[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Accelerators otherwise round the factors of a float32 product to a few digits."""

    @functools.wraps(function)
    def wrapped(*arguments: P.args, **keywords: P.kwargs) -> T:
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **keywords)

    return wrapped


def variation(value: Any) -> Any:
    """Zero, with the derivative of `value`."""
    return value - jax.lax.stop_gradient(value)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def without_derivative(refusal: str, tree: Any) -> Any:
    """`tree` itself. Differentiating through it raises `refusal`."""
    return tree


@without_derivative.defjvp
def _refuse(refusal: str, primals: Any, tangents: Any) -> Any:
    raise InputError(refusal)
