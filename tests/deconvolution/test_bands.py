import numpy as np
import pytest

from binojax.deconvolution.summary.bands import band_samples


def bands(**best):
    best = {name: np.array(values, float) for name, values in best.items()}
    # In the second sample the components have traded places.
    samples = {name: np.stack([one, one[::-1]])[None] for name, one in best.items()}
    found = band_samples(samples, best, [])
    return [([line.component for line in lines], values) for lines, values in found]


def test_stacked_components_make_one_band():
    (first, one), (second, two) = bands(center=[1.0, 1.1, 5.0], fwhm=[1, 2, 1], area=[3, 1, 2])
    assert (first, second) == ([1, 2], [3])
    np.testing.assert_allclose(one["centroid"][0], 1.025)
    np.testing.assert_allclose(one["area"][0], 4)
    np.testing.assert_allclose(two["width"][0], 1)


def test_a_broad_pedestal_does_not_join_the_lines_on_it():
    found = bands(center=[-1, 0, 1], fwhm=[0.5, 9, 0.5], area=[1, 1, 1])
    assert [members for members, _ in found] == [[1], [2], [3]]


def test_a_doublet_is_one_band_only_if_its_lines_do_not_resolve():
    found = bands(center=[10], fwhm=[1], area=[3], splitting=[3], ratio=[0.5])
    assert [(one["centroid"][1], one["area"][1]) for _, one in found] == [(10, 2), (13, 1)]
    ((_, band),) = bands(center=[10], fwhm=[5], area=[3], splitting=[3], ratio=[0.5])
    assert band["centroid"][1] == pytest.approx(11)


def test_a_split_peak_lies_at_its_centroid():
    x = np.linspace(-8, 8, 16001)
    curve = np.exp2(-((x / np.where(x < 0, 0.6, 1.4)) ** 2))
    ((_, band),) = bands(center=[0], fwhm=[2], area=[1], eta=[0], asymmetry=[0.4])
    assert band["centroid"][1] == pytest.approx(np.average(x, weights=curve))
