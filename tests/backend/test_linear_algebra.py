"""No batch that jaxlib would hand to its thread pool ever reaches it."""

import ast
import math
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.linalg import cho_solve

import binojax as bj
from binojax.backend import linear_algebra as safe

pytestmark = pytest.mark.slow

JAXLIB_THRESHOLD = 200_000
FACTORISES = re.compile(r"^jax\..*(linalg(?!\.norm\b)|polyfit|roots|multivariate_normal)")


def pooled_calls(function, *arguments):
    """The LAPACK calls that jaxlib would split over its threads. Nothing is compiled or run."""
    text = jax.jit(function).lower(*arguments).as_text()
    calls = re.findall(r"custom_call @(lapack_\w+).* : \((.*)\) ->", text)
    assert calls
    pooled = []
    for name, types in calls:
        shapes = [[int(one) for one in re.findall(r"(\d+)x", kind)] for kind in types.split(",")]
        *batch, rows, columns = shapes["trsm" in name]
        if math.prod(batch) > 1 and math.prod(batch) * rows * rows * columns >= JAXLIB_THRESHOLD:
            pooled.append(name)
    return pooled


def dotted_names(source):
    """Each name that a module imports or uses, spelled out from its package."""
    nodes, origins = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            origins |= {one.asname or one.name: prefix + one.name for one in node.names}
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    used = (
        ast.unparse(one) for one in nodes if isinstance(one, ast.Attribute) and one not in inner
    )
    parts = (name.partition("(")[0].partition(".") for name in used)
    return {*origins.values(), *(f"{origins.get(head, head)}.{rest}" for head, _, rest in parts)}


def test_no_other_module_calls_jaxlib():
    package = Path(bj.__file__).parent
    callers = {
        file.relative_to(package).as_posix()
        for file in package.rglob("*.py")
        if any(map(FACTORISES.match, dotted_names(file.read_text(encoding="utf-8"))))
    }
    assert callers == {"backend/linear_algebra.py"}


def test_a_batch_of_maxent_gradients_stays_out_of_the_pool():
    x = np.linspace(0, 1, 100)

    def spread(width):
        matrix = jnp.exp(-0.5 * ((x[:, None] - x[None]) / width) ** 2)
        return bj.maxent.solve(matrix, 1 + x, 0.01).rho.var()

    with jax.enable_x64():
        assert pooled_calls(jax.vmap(jax.grad(spread)), np.linspace(0.02, 0.04, 32)) == []


def mixed(cholesky, cholesky_solve, solve, qr):
    def function(matrix, side):
        square = matrix @ matrix.T + jnp.eye(len(matrix))
        parts = cholesky_solve(cholesky(square), side), solve(square + matrix, side)
        return sum(jnp.sin(one).sum() for one in (*parts, *qr(matrix[:, :9]), *qr(matrix[:9])))

    return jax.value_and_grad(function, (0, 1))


OURS = mixed(safe.cholesky, safe.cholesky_solve, safe.solve, safe.qr)
PLAIN = mixed(
    jnp.linalg.cholesky,
    lambda factor, side: cho_solve((factor, True), side),
    jnp.linalg.solve,
    jnp.linalg.qr,
)


def test_nested_batches_and_their_gradients_match_jax_but_stay_out_of_the_pool():
    rng = np.random.default_rng(0)
    arguments = rng.normal(size=(6, 40, 40)) / 9, rng.normal(size=(3, 40, 2))
    ours, plain = (jax.vmap(jax.vmap(one, (None, 0)), (0, None)) for one in (OURS, PLAIN))
    with jax.enable_x64():
        assert pooled_calls(plain, *arguments) and not pooled_calls(ours, *arguments)
        values, gradients = jax.jit(ours)(*arguments)
        expected, slopes = jax.jit(PLAIN)(arguments[0][4], arguments[1][1])
    for found, wanted in zip((values, *gradients), (expected, *slopes), strict=True):
        np.testing.assert_allclose(np.asarray(found)[4, 1], wanted, atol=1e-10)
