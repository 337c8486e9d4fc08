"""The tuned compiler options must not change any result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import special

from binojax.compilation import compiled

WIDE = [
    *(jnp.exp, jnp.exp2, jnp.expm1, jnp.log, jnp.log1p, jnp.sqrt, jnp.cbrt, jax.lax.rsqrt),
    *(jnp.sin, jnp.cos, jnp.tan, jnp.sinh, jnp.cosh, jnp.tanh, jnp.arcsinh, jnp.arctanh),
    *(jax.nn.sigmoid, special.erf, special.erfc, special.erfinv, special.gammaln, special.digamma),
    *(special.log_ndtr, lambda x: x**x, lambda x: special.wofz(x + 0.3j).real),
]
ANGLES = [
    jnp.arctan,
    jnp.arcsin,
    jnp.arccos,
    lambda x: jnp.angle(x + 1j),
    lambda x: jnp.log(x + 1j).imag,
]


@pytest.mark.parametrize("float64", [False, True])
@pytest.mark.parametrize("functions", [WIDE, *([one] for one in ANGLES)])
def test_elementary_functions(functions, float64):
    def each(x):
        return [function(x) for function in functions]

    with jax.enable_x64(float64):
        x = jnp.linspace(0.01, 0.99, 320)
        np.testing.assert_allclose(compiled(each)(x), jax.jit(each)(x), rtol=1e-5, atol=1e-6)
