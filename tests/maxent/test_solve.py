import jax
import numpy as np
import pytest
from scipy.optimize import minimize, nnls

from binojax import InputError
from binojax.maxent import Status, solve
from binojax.maxent.basis import factorise
from binojax.maxent.noise import estimate_sigma

pytestmark = pytest.mark.slow


def distance(rho, truth):
    return np.linalg.norm(np.asarray(rho) - truth, axis=-1) / np.linalg.norm(truth)


def primal(matrix, data, sigma, default, alpha, start=None):
    """An independent solution, and its eigenvalues, chi2 and entropy."""
    white, target = matrix / sigma[:, None], data / sigma

    def objective(y):
        rho = default * np.exp(y)
        residual = white @ rho - target
        value = residual @ residual / 2 - alpha * np.sum(rho - default - rho * y)
        return value, rho * (white.T @ residual + alpha * y)

    def curvature(y):
        rho = default * np.exp(y)
        return np.outer(rho, rho) * (white.T @ white) + np.diag(alpha * rho)

    start = np.zeros_like(default) if start is None else np.log(start / default)
    y = minimize(objective, start, jac=True, hess=curvature, method="trust-exact", tol=1e-9).x
    rho = default * np.exp(y)
    eigenvalues = np.linalg.svd(white * np.sqrt(rho), compute_uv=False) ** 2
    chi2 = np.sum((white @ rho - target) ** 2)
    return rho, eigenvalues, chi2, np.sum(rho - default - rho * y)


def test_historic_matches_the_reference(reference):
    r = reference
    solution = solve(r.matrix, r.data, r.sigma, r.default, "historic")
    assert solution.status == Status.target_met
    assert distance(solution.rho, r.rho) < 1e-8
    np.testing.assert_allclose(
        [solution.alpha, solution.chi2, solution.entropy], [r.alpha, r.chi2, r.entropy], rtol=1e-7
    )
    if hasattr(r, "data_unreachable"):
        solution = solve(r.matrix, r.data_unreachable, r.sigma, r.default, "historic")
        assert solution.status == Status.unreachable
        assert np.isnan(solution.rho).all() and solution.chi2 > len(r.data)


@pytest.mark.parametrize("stated", [1.0, 0.8])
def test_the_guard_holds_on_fresh_draws(reference, stated):
    r = reference
    noise = r.sigma * np.random.default_rng(5).standard_normal((32, len(r.data)))
    solution = solve(r.matrix, r.matrix @ r.rho_true + noise, stated * r.sigma, r.default)
    assert solution.ok.all()
    assert distance(solution.rho, r.rho_true).max() < 0.2


@pytest.mark.parametrize("seed", range(24))
def test_random_problems_meet_the_optimality_conditions(seed):
    """Signed and rank-deficient matrices in any units; unreachable exactly when NNLS says so."""
    random = np.random.default_rng(seed)
    rank = random.choice([1, 3, 12, 24])
    draw = random.random if seed % 2 else random.standard_normal
    matrix = draw((30, rank)) @ draw((rank, 24)) * 10 ** random.uniform(-8, 8)
    truth = random.gamma(0.5, size=24) * 10 ** random.uniform(-8, 8)
    sigma = np.abs(matrix @ truth).max() * 10 ** random.uniform(-5, -2) * random.uniform(1, 3, 30)
    data = matrix @ truth + sigma * random.standard_normal(30)
    default = truth.mean() * random.uniform(0.1, 3, 24)
    white = matrix / sigma[:, None]
    floor = nnls(white * truth.mean(), data / sigma)[1] ** 2
    assert solve(matrix, data, sigma, default).ok
    solution = solve(matrix, data, sigma, default, "historic")
    assert solution.status == (Status.unreachable if floor > 30 else Status.target_met)
    if floor <= 30:
        rho, alpha = np.asarray(solution.rho), float(solution.alpha)
        assert solution.chi2 == pytest.approx(30, rel=1e-6)
        assert distance(primal(matrix, data, sigma, default, alpha, rho + 1e-200)[0], rho) < 1e-5


def test_the_guard_looks_past_a_plateau(small):
    """A precise total, which the default already meets, must not end the descent at once."""
    matrix, data, sigma, _ = (array.copy() for array in small.arrays)
    matrix[0], data[0], sigma[0] = 1, small.truth.sum(), 1e-6
    solution = solve(matrix, data, sigma, np.full(24, small.truth.mean()))
    assert solution.chi2 < 45 and distance(solution.rho, small.truth) < 0.2


def test_a_default_that_fits_is_the_answer(small):
    matrix, _, sigma, default = small.arrays
    solution = solve(matrix, matrix @ default + sigma / 2, sigma, default)
    assert solution.status == Status.default_fits and np.isinf(solution.alpha)
    np.testing.assert_array_equal(solution.rho, default)


def test_classic_and_kink_solve_their_equations(small):
    alpha = float(solve(*small.arrays, "classic").alpha)
    _, eigenvalues, _, entropy = primal(*small.arrays, alpha)
    assert -2 * alpha * entropy == pytest.approx(np.sum(eigenvalues / (eigenvalues + alpha)), 1e-5)
    alpha = float(solve(*small.arrays, "kink").alpha)
    low, high = (primal(*small.arrays, alpha * np.exp(step))[2] + 1 for step in (-0.01, 0.01))
    assert np.log(high / low) / 0.02 == pytest.approx(0.2 / np.sqrt(2), rel=1e-3)


def test_bryan_matches_a_dense_average(small):
    rhos, logs = [], []
    for alpha in np.exp(np.arange(9, -5, -0.2)):
        rho, values, chi2, entropy = primal(*small.arrays, alpha, rhos[-1] if rhos else None)
        rhos.append(rho)
        logs.append(alpha * entropy - chi2 / 2 - np.log1p(values / alpha).sum() / 2)
    expected = np.average(rhos, axis=0, weights=np.exp(logs - np.max(logs)))
    assert distance(solve(*small.arrays, "bryan").rho, expected) < 1e-4


def test_a_covariance_whitens_the_problem(small):
    matrix, data, sigma, default = small.arrays
    covariance = np.outer(sigma, sigma) * 0.4 ** np.abs(np.arange(30)[:, None] - np.arange(30))
    inverse = np.linalg.inv(np.linalg.cholesky(covariance))
    expected = primal(inverse @ matrix, inverse @ data, np.ones(30), default, 20.0)[0]
    solution = solve(matrix, data, covariance, default, 20.0)
    assert solution.status == Status.converged and distance(solution.rho, expected) < 1e-6


def test_float32_batch_under_jit_in_awkward_units_fails_only_its_bad_rows(small):
    matrix, data, sigma, default = small.arrays
    rows, sigmas, defaults = (np.tile(array, (4, 1)) for array in (data, sigma, default * 1e20))
    rows[1, 3], sigmas[2, 0], defaults[3, 5] = np.nan, -0.01, 0
    expected = solve(*small.arrays).rho
    with jax.enable_x64(False):
        solution = jax.jit(solve)(matrix * 1e-20, rows, sigmas, defaults)
    assert solution.rho.dtype == np.float32
    assert distance(np.asarray(solution.rho)[0] * 1e-20, expected) < 1e-3
    assert (solution.status[1:] == Status.failed).all() and np.isnan(solution.rho[1:]).all()


@pytest.mark.parametrize("rank", [1, 40, 70])
def test_the_basis_finds_the_rank(rank):
    random = np.random.default_rng(rank)
    kernel = np.zeros((70, 90))
    kernel[:rank, :rank] = np.diag(10 ** random.uniform(-14, 0, rank))
    vectors, rows, found = map(np.asarray, jax.jit(factorise)(kernel))
    assert rank <= found < rank + 32
    np.testing.assert_allclose(vectors[:found] @ vectors[:found].T, np.eye(found), atol=1e-12)
    assert (np.abs(vectors.T @ rows - kernel) <= 1e-11 * np.abs(kernel).max(axis=0)).all()


@pytest.mark.parametrize("kind", ["rough rows", "full rank"])
def test_sigma_is_estimated_without_bias(kind):
    random = np.random.default_rng(0)
    matrix = random.random((200, 10)) @ random.random((10, 200))
    matrix = matrix if kind == "rough rows" else np.eye(200)
    data = matrix @ (1 + np.sin(np.linspace(0, 9, 200))) + 0.03 * random.standard_normal((64, 200))
    found = np.asarray(jax.jit(jax.vmap(estimate_sigma, (None, 0)))(matrix, data))
    assert abs(found.mean() - 0.03) < 4 * found.std() / 8
    assert found.std() < 0.003


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": np.ones(24)}, "transposed"),
        ({"data": np.full(30, np.nan)}, r"data\[0\] is nan"),
        ({"data": np.ones(30) * 1j}, "complex"),
        ({"sigma": 0.0}, "sigma must be positive"),
        ({"sigma": np.ones(7)}, "sigma has shape"),
        ({"sigma": np.ones((30, 30))}, "positive definite"),
        ({"sigma": np.tri(30)}, "symmetric"),
        ({"default": -np.ones(24)}, "default must be positive"),
        ({"matrix": np.zeros((30, 24))}, "zero everywhere"),
        ({"matrix": np.broadcast_to(1.0, (20_000, 20_000))}, "past the limit"),
        ({"rule": "best"}, "unknown rule"),
        ({"rule": -1.0}, "alpha must be positive"),
    ],
)
def test_bad_input_is_refused_with_its_cause(small, change, cause):
    given = dict(zip(("matrix", "data", "sigma", "default"), small.arrays, strict=True))
    with pytest.raises(InputError, match=cause):
        solve(**given | change)
