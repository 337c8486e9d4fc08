"""The tuned compiler options change no result, and programs do not pile up."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import special

from binojax.backend import compilation
from binojax.backend.compilation import _share_of_mappings_used, compiled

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
def test_elementary_functions(functions, float64, monkeypatch):
    as_users_get = compilation._CPU_OPTIONS | {"xla_backend_optimization_level": 3}
    monkeypatch.setitem(compilation._OPTIONS, "cpu", as_users_get)

    def each(x):
        return [function(x) for function in functions]

    with jax.enable_x64(float64):
        x = jnp.linspace(0.01, 0.99, 320)
        np.testing.assert_allclose(compiled(each)(x), jax.jit(each)(x), rtol=1e-5, atol=1e-6)


PILE_UP = """
import jax, numpy as np
from binojax.backend import compilation

def mappings():
    return len(open("/proc/self/maps").readlines())

program = compilation.compiled(lambda x: jax.lax.fori_loop(0, 3, lambda _, x: x.cumsum(), x))
program(np.ones(1))
limit = 2 * (mappings() + 60)
compilation._share_of_mappings_used = lambda: mappings() / limit
for size in range(2, 40):
    assert program(np.ones(size))[1] == 4
    assert mappings() < limit / 2 + 60
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the mappings")
@pytest.mark.slow
def test_programs_are_dropped_before_the_mappings_run_out():
    assert 0 < _share_of_mappings_used() < 1
    # In a process of its own, so that other tests keep their programs.
    subprocess.run([sys.executable, "-c", PILE_UP], check=True)


def test_an_option_that_xla_rejects_is_left_out(monkeypatch):
    options = {"xla_cpu_no_such_option": True, "xla_cpu_multi_thread_eigen": False}
    monkeypatch.setitem(compilation._OPTIONS, "cpu", options)
    host = jax.devices("cpu")[0]
    assert compiled(lambda x: x + 1)(jax.device_put(1.0, host)) == 2
    kept = compilation.options_for(host, jax.jit(jnp.arctan).trace(1.0))
    assert kept == {"xla_cpu_multi_thread_eigen": False}
