import os
from pathlib import Path

import jax
import pytest

import binojax as bj

# Workers and the commands that they start share one GPU, if there is one.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The tests are mostly compilation, which this shortens by a third.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
jax.config.update("jax_numpy_rank_promotion", "raise")
# One cache for all test workers and the commands that they start, apart from the user's own.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".jax_cache"))
bj.enable_cache(os.environ["JAX_COMPILATION_CACHE_DIR"])


@pytest.fixture(scope="session")
def public_spectra():
    """Other people's files, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "spectra"
    if not folder.is_dir():
        pytest.skip("the public spectra are not beside this checkout")
    return folder


@pytest.fixture(autouse=True)
def terminal_width(monkeypatch):
    """Tables wrap to the terminal, whose width must not decide a test."""
    monkeypatch.setenv("COLUMNS", "100")
