"""Peaks keep their names. The truth is simulated, with a fit's scatter, and so is the merging."""

import numpy as np
import pytest

from binojax.series.tracking import Peaks, track


def observed(truth, rng, sd=0.03):
    """`truth` has the axes (spectrum, line, [center, fwhm, height]), with NaN for an absent line.
    Lines within 0.6 widths merge into one, whose label is -1."""
    spectra, labels = [], []
    for lines in truth:
        seen = [(label, *one) for label, one in enumerate(lines) if np.isfinite(one).all()]
        rows = []
        for one in sorted(seen, key=lambda one: one[1]):
            if rows and one[1] - rows[-1][1] < 0.6 * one[2]:
                pair = np.array([rows.pop(), one])
                center = np.average(pair[:, 1], weights=pair[:, 3])
                one = -1, center, np.hypot(one[2], np.ptp(pair[:, 1])), pair[:, 3].sum()
            rows.append(one)
        label, center, fwhm, height = np.reshape(rows, (-1, 4)).T
        blur = 1 + sd * rng.normal(size=(2, len(rows)))
        spectra.append(Peaks(rng.normal(center, sd * fwhm), sd * fwhm, *(blur * [fwhm, height])))
        labels.append(label)
    return spectra, np.concatenate(labels).astype(int)


def pairs(truth, cells=None, seed=0):
    """Each true line with each track that it was given."""
    spectra, labels = observed(truth, np.random.default_rng(seed))
    cells = np.arange(len(truth))[:, None] if cells is None else cells
    tracks = np.concatenate(track(spectra, cells, 20.0))
    return {(int(one), int(other)) for one, other in zip(labels, tracks, strict=True) if one >= 0}


def lines(*each):
    return np.stack([np.column_stack(np.broadcast_arrays(*one)) for one in each], axis=1)


T = np.linspace(0, 1, 40)
STILL = np.zeros(40)


def test_a_peak_that_appears_between_others_renames_none():
    newcomer = np.where(T > 0.3, 4.5 + 2 * T, np.nan), 0.8, T
    assert pairs(lines((3 + STILL, 0.8, 1), newcomer, (7.5 + STILL, 0.8, 0.6))) == {
        *((0, 0), (1, 1), (2, 2))
    }


@pytest.mark.parametrize("seed", range(5))
def test_like_peaks_that_cross_go_straight_on(seed):
    assert pairs(lines((2 + 6 * T, 0.8, 1), (9 - 5 * T, 0.8, 1)), seed=seed) == {(0, 0), (1, 1)}


def test_a_peak_that_gives_way_to_another_is_not_that_one():
    old, new = np.where(T < 0.5, 5, np.nan), np.where(T >= 0.5, 7, np.nan)
    assert pairs(lines((old, 0.8, 1), (new, 0.8, 1))) == {(0, 0), (1, 1)}


def test_a_peak_is_known_after_a_gap():
    returning = np.where(abs(T - 0.5) > 0.2, 3 + 3 * T, np.nan)
    assert pairs(lines((returning, 0.5, 1), (9 + STILL, 0.5, 1))) == {(0, 0), (1, 1)}


def test_narrow_peaks_may_move_by_many_widths_a_step():
    assert pairs(lines((2 + 12 * T, 0.04, 1), (4 + 12 * T, 0.04, 1))) == {(0, 0), (1, 1)}


def test_a_stray_peak_is_numbered_last():
    stray = np.where(np.arange(40) == 7, 1, np.nan)
    assert pairs(lines((stray, 0.2, 0.1), (5 + STILL, 0.8, 1))) == {(0, 1), (1, 0)}


def test_the_order_is_that_of_the_cells():
    order = np.random.default_rng(0).permutation(40)
    truth = lines((2 + 6 * T, 0.8, 1), (9 - 5 * T, 0.8, 1))
    assert pairs(truth[order], order[:, None]) == {(0, 0), (1, 1)}


def test_islands_and_the_arms_of_a_region_share_a_name():
    cells = np.indices((16, 16)).reshape(2, -1).T
    row, column = cells.T
    islands = (np.hypot(row - 3, column - 3) < 2) | (np.hypot(row - 12, column - 12) < 2)
    # Its arms are met first, and the peak lies four widths apart in them.
    bowl = (column < 2) | (column > 13) | (row > 13)
    truth = lines(
        (np.where(islands, 2, np.nan), 0.8, 1),
        (np.where(bowl, 6 + column / 4, np.nan), 0.8, 1),
        (15 - 0.2 * row, 0.8, 1),
    )
    assert pairs(truth, cells) == {(0, 0), (1, 1), (2, 2)}
