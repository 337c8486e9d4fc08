"""Functions that the curves need, as plain arithmetic. XLA takes the library's versions one number
at a time on a CPU, which is four to ten times slower."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

_INVERSE_ROOT_PI = 1 / math.sqrt(math.pi)
_BLOCK = 16


def running_sum(values: Array) -> Array:
    """`cumsum`, with the sums within each block as a matrix product."""
    blocks = jnp.pad(values, (0, -len(values) % _BLOCK)).reshape(-1, _BLOCK)
    within = jnp.matmul(blocks, jnp.triu(jnp.ones((_BLOCK, _BLOCK))), precision="highest")
    before = jnp.cumsum(within[:, -1]) - within[:, -1]
    return (within + before[:, None]).ravel()[: len(values)]


def _is_double(x: Array) -> bool:
    return jnp.result_type(x) == jnp.float64


def _even(function: Callable[[Any], Any], reach: float, degree: int, x: Array) -> Array:
    """An even `function` for |x| <= `reach`, as a polynomial of `degree` in x^2."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda square: function(np.sqrt(square)), degree, [0, reach**2]
    )
    highest_first, square = series.convert(kind=np.polynomial.Polynomial).coef[::-1], x * x
    return functools.reduce(lambda total, one: total * square + one, highest_first.tolist())


@jax.custom_jvp
def reciprocal(x: Array) -> Array:
    """1 / x. JAX's own derivatives take x^2 and x^3, which leave float32's range in some units."""
    return 1 / x


reciprocal.defjvps(lambda step, inverse, _: -inverse * (step * inverse))


@jax.custom_jvp
@jax.jit
def arctan(x: Array) -> Array:
    far = jnp.abs(x) > 1
    near = jnp.where(far, 1 / x, x)
    angle = near * _even(lambda t: np.arctan(t) / t, 1, 19 if _is_double(x) else 9, near)
    return jnp.where(far, jnp.sign(x) * (math.pi / 2) - angle, angle)


arctan.defjvps(lambda step, _, x: step / (1 + x * x))


@jax.jit
def cosine(angle: Array) -> Array:
    """For |angle| <= pi / 2."""
    return _even(np.cos, math.pi / 2, 8 if _is_double(angle) else 5, angle)


@functools.cache
def _series(terms: int) -> tuple[float, list[float]]:
    """The series' length scale, and its coefficients from the highest power down."""
    scale, angles = math.sqrt(terms / math.sqrt(2)), np.linspace(-np.pi, np.pi, 4 * terms + 1)[1:-1]
    squares = (scale * np.tan(angles / 2)) ** 2
    waves = np.cos(np.outer(np.arange(terms, 0, -1), angles))
    return scale, (waves @ (np.exp(-squares) * (scale**2 + squares)) / (2 * terms)).tolist()


@jax.jit
def faddeeva(x: Array, y: Array) -> Array:
    """The real part of w(x + iy) for y >= 0, by Weideman's rational series (SIAM J. Numer. Anal.
    31, 1497). Its own derivative is used, since w' = 2i / sqrt(pi) - 2zw cancels for large z."""
    scale, coefficients = _series(36 if _is_double(x + y) else 16)
    # w = q (1 / sqrt(pi) + q p(u)), where q = 1 / (scale - iz) and u = 2 scale q - 1.
    inverse = 1 / ((scale + y) ** 2 + x * x)
    q_re, q_im = (scale + y) * inverse, x * inverse
    u_re, u_im = 2 * scale * q_re - 1, 2 * scale * q_im
    # Real coefficients allow a recurrence with half the work of Horner's.
    twice, square = 2 * u_re, u_re**2 + u_im**2
    linear, constant = jnp.full_like(u_re, coefficients[0]), jnp.full_like(u_re, coefficients[1])
    for coefficient in coefficients[2:]:
        linear, constant = constant + twice * linear, coefficient - square * linear
    p_re, p_im = linear * u_re + constant, linear * u_im
    re, im = _INVERSE_ROOT_PI + q_re * p_re - q_im * p_im, q_re * p_im + q_im * p_re
    return jnp.maximum(q_re * re - q_im * im, 0)
