"""The historic rule by other means. Run as a script, times ana_cont on one problem."""

import json
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.optimize import brentq, minimize

PROBLEMS = Path(__file__).parents[1] / "tests" / "maxent"
NAMES = ("blur", "abel", "laplace")


def load(name):
    with np.load(PROBLEMS / f"{name}.npz") as file:
        return tuple(file[key] for key in ("matrix", "data", "sigma", "default")), dict(file)


def timed(function, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return result, float(np.median(seconds))


def scipy_dual(matrix, data, sigma, default):
    """trust-exact on the dual in a truncated SVD, warm-started, inside Brent's method."""
    left, values, right = np.linalg.svd(matrix / sigma[:, None], full_matrices=False)
    kept = values > 1e-11 * values[0]
    rows, target = values[kept, None] * right[kept], left[:, kept].T @ (data / sigma)
    u = np.zeros(len(rows))

    def excess(log_alpha):
        alpha = np.exp(log_alpha)

        def dual(u):
            rho = default * np.exp(u @ rows)
            return rho.sum() + alpha * u @ u / 2 - target @ u, rows @ rho + alpha * u - target

        def hessian(u):
            return (rows * (default * np.exp(u @ rows))) @ rows.T + alpha * np.eye(len(u))

        # A trust region that starts where log rho moves by about one does not overflow.
        options = {"gtol": 1e-6, "initial_trust_radius": 10 / values[0]}
        u[:] = minimize(dual, u, jac=True, hess=hessian, method="trust-exact", options=options).x
        residual = (matrix @ (default * np.exp(u @ rows)) - data) / sigma
        return np.log(residual @ residual / len(data))

    log_alpha = np.log(values[0] ** 2 * default.mean())
    while excess(log_alpha) > 0:
        log_alpha -= np.log(10)
    brentq(excess, log_alpha, log_alpha + np.log(10), xtol=1e-6)
    return default * np.exp(u @ rows)


def ana_cont(matrix, data, sigma, default):
    """ana_cont has only built-in kernels, so the matrix takes the place of one."""
    from ana_cont import kernels, solvers

    axes = [np.arange(size, dtype=float) for size in matrix.shape]
    # It integrates over its grid by the trapezoidal rule.
    widths = np.r_[0.5, np.ones(len(default) - 2), 0.5]
    with mock.patch.object(kernels.Kernel, "kernel_matrix", lambda _: matrix):
        solver = solvers.MaxentSolverSVD(
            *axes, data, "time_fermionic", default / widths, stdev=sigma, verbose=False
        )
    return (solver.solve_historic()[0].A_opt * widths).tolist()


if __name__ == "__main__":
    arrays, _ = load(sys.argv[1])
    print(json.dumps(timed(lambda: ana_cont(*arrays), 3)))
