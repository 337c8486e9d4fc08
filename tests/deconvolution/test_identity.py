"""Peaks are made up with known labels, sorted by centre as the sampler does, and matched."""

import jax
import numpy as np
import pytest

import binojax as bj
from binojax.deconvolution.summary.identity import identify, labelled_like, reordered
from binojax.deconvolution.summary.places import places_of

DRAWS = 1000


def drawn(*peaks, draws=DRAWS):
    """Each peak is its centres, height and width. Its centre is at each place equally often."""
    rng = np.random.default_rng(0)
    columns = [
        [
            rng.choice(np.atleast_1d(places), draws)
            + rng.normal(0, 20 * fwhm / height**1.5, draws),
            rng.normal(height, 2, draws),
            fwhm * rng.lognormal(0, 2 / height, draws),
        ]
        for places, height, fwhm in peaks
    ]
    return np.transpose(columns, (2, 0, 1))


def by_rank(draws):
    return reordered(draws, draws[..., 0].argsort())


CASES = {
    "wandering": drawn((100, 90, 3), ((40, 260), 12, 3), (200, 120, 3)),
    "as weak as a line that it passes": drawn((100, 90, 3), ((40, 260), 15, 3), (170, 15, 3)),
    "concentric": drawn((50, 40, 30), (50.05, 40, 8), (90, 50, 5)),
    "two that wander": drawn(((10, 150), 12, 3), (100, 90, 3), ((60, 290), 20, 12)),
}


@pytest.mark.parametrize("case", CASES)
def test_labels_are_recovered_on_the_host_and_in_a_program(case):
    true = CASES[case]
    true, ranked = true[:, true[..., 0].mean(0).argsort()], by_rank(true)
    assert (ranked != true).any((1, 2)).mean() > 0.3
    for order in (identify(ranked)[1], np.asarray(jax.jit(identify)(ranked)[1])):
        np.testing.assert_array_equal(reordered(ranked, order), true)


def test_one_weak_peak_renames_none_of_39_others():
    lines = [(10.0 * number, 50 + number, 2) for number in range(39)]
    true = drawn(*lines[:20], ((-5, 125, 255, 405), 12, 2), *lines[20:], draws=4096)
    ranked = by_rank(true)
    np.testing.assert_array_equal(reordered(ranked, identify(ranked)[1]), true)


def test_places_have_their_probabilities():
    rng, count = np.random.default_rng(0), 4000
    kind, fwhm = rng.choice(3, count, p=[0.6, 0.3, 0.1]), np.full(count, 2.0)
    center = np.choose(
        kind, [*rng.normal([[40], [260]], 0.4, (2, count)), rng.uniform(0, 3e4, count)]
    )
    for place, mean, share in zip(places_of(center, fwhm), (40, 260), (0.6, 0.3), strict=True):
        assert abs(len(place) / count - share) < 4 * np.sqrt(share * (1 - share) / count)
        assert abs(center[place].mean() - mean) < 4 * 0.4 / np.sqrt(len(place))
    for sd in (0, 0.01, 1, 10):
        assert places_of(rng.normal(5, sd, count), fwhm) is None


@pytest.mark.slow
def test_a_fit_keeps_its_strong_lines_beside_two_marginal_ones():
    # The model and the length of test_automatic.py, whose programs this shares.
    model, x = bj.Model("gaussian", "constant", "gaussian"), np.linspace(0, 100, 256)
    truth = {"center": [15, 35, 65, 85], "height": [0.1, 1, 1.4, 0.1], "fwhm": 2}
    truth |= {"constant.level": 0.2}
    noise = np.random.default_rng(0).normal(0, 0.03, 128)
    # Mirrored noise supports both marginal lines alike.
    y = bj.predict(model, x, truth) + np.concatenate([noise, noise[::-1]])
    result = bj.fit(bj.Spectrum(x, y), model, 3)
    fit = result.best
    strong = [index for index, peak in enumerate(result.peaks) if peak["height"].mean > 0.5]
    for index, true in zip(strong, (35, 65), strict=True):
        center = result.peaks[index]["center"]
        assert abs(center.mean - true) < 4 * center.sd < 0.2
    means = [peak["center"].mean for peak in result.peaks]
    assert means == sorted(means)
    np.testing.assert_allclose(x[fit.curves.components.argmax(1)], fit.map["center"], atol=0.4)
    assert (fit.map["height"][strong] > 0.5).all()
    for place in (15, 85):
        three = {"center": [place, 35, 65], "height": [0.1, 1, 1.4], "fwhm": [2, 2, 2]}
        labelled = labelled_like(fit, {name: np.array(one) for name, one in three.items()})
        assert labelled["center"][strong].tolist() == [35, 65]
