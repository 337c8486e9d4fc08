from pathlib import Path

import jax
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session")
def public_spectra():
    """Other people's files, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "spectra"
    if not folder.is_dir():
        pytest.skip("the public spectra are not beside this checkout")
    return folder
