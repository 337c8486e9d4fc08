from pathlib import Path

import pytest

import binojax as bj

STORED = Path(__file__).parents[1] / "data" / "results"


@pytest.fixture(scope="session")
def peaks():
    """Three peaks in binomial counts, fitted at K = 0, 3 and 4."""
    return bj.load(STORED / "peaks_v1.nc")


@pytest.fixture(scope="session")
def dips():
    """Not converged: three dips in two bands, a named one, censored points and a gap in x.
    Its name, its y label and the named component look like markup."""
    return bj.load(STORED / "dips_v1.nc")
