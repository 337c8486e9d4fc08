"""From the spectra's coordinates to named samples and curves, with each peak under one label."""

import jax
import numpy as np
from scipy.special import ndtri

from binojax.backend.threads import call, side_by_side
from binojax.deconvolution.baseline import MOST_MODES
from binojax.deconvolution.summary.conclusion import BASELINE, position_names
from binojax.deconvolution.summary.identity import identify, relabelled, traits
from binojax.deconvolution.summary.result import INTERVAL, Curves
from binojax.model.forward import background_names
from binojax.series.joint.curves import curves_at, values_at
from binojax.series.joint.marginal import Marginal

Values = dict[str, np.ndarray]


def curves_of(marginal: Marginal, coordinates: np.ndarray) -> list[Curves]:
    """For each spectrum at its `coordinates`, with a band of no width."""
    problem, positions = marginal.problem, marginal.in_slots(coordinates)

    def of_spectrum(index: int) -> Curves:
        found = call(curves_at, problem.likelihoods[index], positions[index], marginal.used)
        size = len(problem.spectra[index])
        curves = Curves._make(np.asarray(one, float)[..., :size] for one in found)
        count = len(problem.forward.components) + marginal.peaks
        return curves._replace(components=curves.components[:count])

    return side_by_side(of_spectrum, range(len(positions)))


def _named(
    marginal: Marginal, index: int, coordinates: np.ndarray, normals: np.ndarray
) -> tuple[Values, np.ndarray]:
    """One spectrum's values, and the lower and upper edge of its band."""
    problem, positions = marginal.problem, marginal.in_slots(coordinates)
    found = call(values_at, problem.likelihoods[index], positions, marginal.used, normals)
    named, means = jax.tree.map(lambda one: np.asarray(one, float), found)
    if term := problem.integrated:
        terms = problem.model.background or ()
        owner = background_names(terms)[terms.index(term)]
        columns = zip(term.parameters, named.pop(BASELINE).T, strict=False)
        named |= {f"{owner}.{name}": column for name, column in columns}
    for name in position_names(problem.forward) & named.keys():
        named[name] = named[name] + problem.middles[index]
    means = means[:, : len(problem.spectra[index])]
    reach = ndtri((1 + INTERVAL) / 2) * means.std(0)
    return (
        {name: one if "." in name else one[:, : marginal.peaks] for name, one in named.items()},
        means.mean(0) + np.array([-reach, reach]),
    )


def summarise(
    marginal: Marginal, best: np.ndarray, drawn: np.ndarray, rng: np.random.Generator
) -> tuple[Values, Values, list[Curves]]:
    """The samples, the MAP and the curves, from coordinates with the axes (draw, spectrum, ...)."""
    both, seeds = np.concatenate([best[None], drawn]), rng.spawn(len(best))

    def of_spectrum(index: int) -> tuple[Values, np.ndarray]:
        modes = MOST_MODES if marginal.problem.integrated else 0
        normals = np.pad(seeds[index].normal(size=(len(drawn), modes)), ((1, 0), (0, 0)))
        return _named(marginal, index, both[:, index], normals)

    each, bands = zip(*side_by_side(of_spectrum, range(len(best))), strict=True)
    named = {name: np.stack([one[name] for one in each], 1) for name in each[0]}
    order = np.zeros((len(both), marginal.peaks), int)
    if marginal.peaks > 1:
        usual = traits(named).mean(1)
        likeness, order[1:] = identify(usual[1:])
        order[0] = likeness.order(usual[:1])[0]
        named = relabelled(named, order[:, None])
    count = len(marginal.problem.forward.components)
    rows = np.append(np.arange(count), count + order[0])
    curves = [
        one._replace(low=low, high=high, components=one.components[rows])
        for one, (low, high) in zip(curves_of(marginal, best), bands, strict=True)
    ]
    return (
        {name: one[1:] for name, one in named.items()},
        {name: one[0] for name, one in named.items()},
        curves,
    )
