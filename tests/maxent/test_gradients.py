import jax
import jax.numpy as jnp
import numpy as np
import pytest

from binojax.maxent import Status, solve

pytestmark = pytest.mark.slow


def summary(solution):
    return jnp.cos(jnp.arange(24)) @ solution.rho + 0.01 * jnp.log(solution.alpha)


def directions(arrays):
    """One small change for each input. That of the matrix leaves its range."""
    random = np.random.default_rng(0)
    for index, array in enumerate(arrays):
        change = [np.zeros_like(other) for other in arrays]
        change[index] = 0.01 * np.abs(array).mean() * random.standard_normal(array.shape)
        yield tuple(change)


def finite_difference(arrays, change, rule):
    low, high = (
        summary(solve(*(a + step * d for a, d in zip(arrays, change, strict=True)), rule))
        for step in (-1e-4, 1e-4)
    )
    return float(high - low) / 2e-4


def understated(arrays, factor):
    matrix, data, sigma, default = arrays
    return matrix, data, factor * sigma, default


@pytest.mark.parametrize(
    ("rule", "cases"),
    [
        ("guarded", {1.4: Status.target_met, 0.6: Status.guard_stopped}),
        ("bryan", {1.0: Status.converged}),
    ],
)
def test_reverse_mode_matches_finite_differences(small, rule, cases):
    gradient = jax.jit(jax.grad(lambda arrays: summary(solve(*arrays, rule))))
    for factor, status in cases.items():
        arrays = understated(small.arrays, factor)
        assert solve(*arrays, rule).status == status
        found = gradient(arrays)
        for change in directions(arrays):
            along = sum(np.vdot(g, d) for g, d in zip(found, change, strict=True))
            assert along == pytest.approx(finite_difference(arrays, change, rule), rel=1e-5)


def test_forward_mode_matches_finite_differences(small):
    @jax.jit
    def along(arrays, change):
        return jax.jvp(lambda *given: summary(solve(*given, "classic")), arrays, change)[1]

    for change in directions(small.arrays):
        expected = finite_difference(small.arrays, change, "classic")
        assert float(along(small.arrays, change)) == pytest.approx(expected, rel=1e-5)


def test_second_derivatives_are_refused(small):
    matrix, data, sigma, default = small.arrays
    second = jax.hessian(lambda data: summary(solve(matrix, data, sigma, default)))
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        jax.eval_shape(second, data)
