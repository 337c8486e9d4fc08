from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["blur", "abel", "laplace"])
def reference(request):
    """A problem with its truth and its historic solution, which cvxpy confirmed to 1e-7."""
    with np.load(Path(__file__).with_name(f"{request.param}.npz")) as file:
        return SimpleNamespace(**file)


@pytest.fixture(scope="session")
def small():
    """A blurred pair of peaks. Tests share its shape, and so their compiled programs."""
    x, y = np.linspace(0, 1, 24), np.linspace(0, 1, 30)
    matrix = np.exp(-0.5 * ((y[:, None] - x) / 0.09) ** 2) / 5
    truth = np.exp(-0.5 * ((x - 0.35) / 0.08) ** 2) + 0.5 * np.exp(-0.5 * ((x - 0.7) / 0.1) ** 2)
    sigma = np.linspace(0.01, 0.02, 30)
    data = matrix @ truth + sigma * np.random.default_rng(3).standard_normal(30)
    default = np.linspace(0.2, 0.4, 24)
    return SimpleNamespace(x=x, y=y, truth=truth, arrays=(matrix, data, sigma, default))
