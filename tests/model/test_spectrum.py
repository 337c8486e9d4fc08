import jax.numpy as jnp
import numpy as np
import pytest

from binojax.errors import InputError
from binojax.model.spectrum import MAX_POINTS, Spectrum


def test_lists_and_jax_arrays_become_sorted_float64():
    spectrum = Spectrum([3, 1, 2], jnp.array([30.0, 10.0, 20.0]), error=0.5)
    assert spectrum.x.tolist() == [1, 2, 3]
    assert spectrum.y.tolist() == [10, 20, 30]
    assert spectrum.error.tolist() == [0.5] * 3
    assert type(spectrum.y) is np.ndarray
    assert spectrum.y.dtype == np.float64
    assert len(spectrum) == 3


def test_counts_give_the_absorbed_fraction():
    spectrum = Spectrum([1, 2], incident=100, absorbed=[25, 100])
    assert spectrum.y.tolist() == [0.25, 1]
    assert spectrum.quantity == "absorbed"
    spectrum.require_binomial()


def test_the_callers_arrays_are_not_shared():
    x = np.arange(3.0)
    spectrum = Spectrum(x, x)
    x[0] = 9
    assert spectrum.x[0] == spectrum.y[0] == 0


@pytest.mark.parametrize("seed", range(5))
def test_row_order_never_matters(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(1, 4, (40, 3))
    one, other = (Spectrum(r[:, 0], r[:, 1], error=r[:, 2]) for r in (rows, rng.permutation(rows)))
    for key in ("x", "y", "error"):
        np.testing.assert_array_equal(getattr(one, key), getattr(other, key))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"y": [1, np.nan]}, r"point 2 \(x = 2\): y = nan is not a finite"),
        ({"y": np.ma.array([1, 2], mask=[0, 1])}, "point 2"),
        ({"x": [np.inf, 2], "y": [1, 2]}, "x = inf"),
        ({"y": [1, 2, 3]}, "length 2 but y"),
        ({"y": [1, 2], "error": [1, 0]}, "error = 0 is not positive"),
        ({"incident": 0, "absorbed": [0, 0]}, "incident = 0 is not positive"),
        ({"incident": 5}, "go together"),
        ({}, "needs y"),
        ({"y": ["a", "b"]}, "real numbers"),
        ({"y": [1j, 2]}, "complex"),
        ({"x": [], "y": []}, "at least one point"),
        ({"x": np.zeros(MAX_POINTS + 1), "y": [1]}, "limit of 1,000,000"),
    ],
)
def test_refusals(fields, message):
    with pytest.raises(InputError, match=message):
        Spectrum(**({"x": [1, 2]} | fields))


def test_window_and_exclude_include_both_ends():
    spectrum = Spectrum(range(10), incident=20, absorbed=range(10), censored=[0] * 9 + [1])
    assert spectrum.window(2, 4).absorbed.tolist() == [2, 3, 4]
    assert spectrum.window(4, 2).x.tolist() == [2, 3, 4]
    assert spectrum.window(8, None).censored.tolist() == [0, 1]
    assert spectrum.exclude(1, 8).x.tolist() == [0, 9]
    assert spectrum.exclude(1, 8).notes == ("excluding 1:8 keeps 2 of 10 points",)
    with pytest.raises(InputError, match="20:30 leaves no points: x runs from 0 to 9"):
        spectrum.window(20, 30)


@pytest.mark.parametrize(
    ("absorbed", "quantity", "message"),
    [
        ([1, 11, -1], "absorbed", r"x = 2\): absorbed = 11 exceeds incident"),
        ([1, -1, 11], "absorbed", "absorbed = -1 is negative"),
        ([1, 2.5, 3], "absorbed", "2.5 is fractional"),
        ([1, -2, 3], "log_ratio", "transmitted = 12 exceeds incident .itrans > i0"),
    ],
)
def test_require_binomial_names_the_first_offence(absorbed, quantity, message):
    spectrum = Spectrum([1, 2, 3], incident=10, absorbed=absorbed, quantity=quantity)
    with pytest.raises(InputError, match=message):
        spectrum.require_binomial()
    spectrum.window(1, 1).require_binomial()


def test_require_counts():
    Spectrum([1, 2], [0, 7]).require_counts()
    for y, message in (([0, -1], "negative"), ([0.5, 1], "fractional")):
        with pytest.raises(InputError, match=message):
            Spectrum([1, 2], y).require_counts()
    with pytest.raises(InputError, match="needs incident"):
        Spectrum([1, 2], [0, 7]).require_binomial()
