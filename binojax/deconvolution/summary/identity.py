"""Which peak of one sample is which peak of another.

The posterior does not label its peaks, and the rank of a centre is no label: one weak peak that
passes the others renames them all. So each label gets a likeness, the usual centre, height and
width of its peak with their spreads, and each sample's peaks are dealt to the labels in the most
probable way. Likenesses and labels are improved in turn. This serves NumPy and traced arrays.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from optax.assignment import hungarian_algorithm
from scipy.optimize import linear_sum_assignment

from binojax.deconvolution.summary.result import Fit
from binojax.tracing import is_traced, namespace

_TRAITS = ("center", "height", "fwhm")
# A likeness is only a few medians, so a few rounds on part of the draws are enough.
_ROUNDS, _TEACHING_DRAWS = 5, 256
# Student's tails make one far move cheaper than several shorter ones, as a Gaussian's do not.
# The centre has its own, so that a peak that has moved is still known by its height and width.
_DEGREES = 4
_SD_PER_MEDIAN_DEVIATION = 1.4826
_CHUNK = 16  # draws at once on the host, whose costs then stay in the cache


def traits(values: Mapping[str, Any]) -> Any:
    """What a peak is known by, along a new last axis."""
    columns = [values[name] for name in _TRAITS]
    return namespace(columns).stack(columns, -1)


class Likeness(NamedTuple):
    """Each label's usual traits and their spreads, with the axes (label, trait)."""

    usual: Any
    spread: Any

    @classmethod
    def of(cls, labelled: Any) -> "Likeness":
        """From draws with the axes (draw, label, trait)."""
        xp = namespace(labelled)
        usual = xp.median(labelled, 0)
        spread = _SD_PER_MEDIAN_DEVIATION * xp.median(xp.abs(labelled - usual[None]), 0)
        # A trait that is fixed has no spread.
        return cls(usual, xp.maximum(spread, 1e-6 * _sizes(usual)))

    def costs(self, draws: Any) -> Any:
        """Minus the log probability, with the axes (draw, label, peak), but for a constant."""
        xp = namespace(self, draws)
        usual, spread = (one.T[:, None, :, None] for one in self)
        center, height, fwhm = (
            ((draws[:, None, :, trait] - usual[trait]) * (1 / spread[trait])) ** 2
            for trait in range(len(_TRAITS))
        )
        place, look = xp.log(_DEGREES + center), xp.log(_DEGREES + height + fwhm)
        return (_DEGREES + 1) / 2 * place + (_DEGREES + 2) / 2 * look

    def order(self, draws: Any) -> Any:
        """For each draw and label, the index of its peak."""
        if is_traced(self, draws):
            costs = jax.lax.stop_gradient(_finite(self.costs(draws)))
            labels, peaks = jax.vmap(hungarian_algorithm)(costs)
            return jax.numpy.take_along_axis(peaks, labels.argsort(1), 1)
        chunks = np.split(draws, range(_CHUNK, len(draws), _CHUNK))
        with np.errstate(all="ignore"):
            return np.concatenate([_assigned(_finite(self.costs(one))) for one in chunks])

    def order_of(self, values: Mapping[str, Any]) -> Any:
        """The same for one set of named values, such as the MAP."""
        return self.order(traits(values)[None])[0]

    def margins(self, labelled: Any) -> Any:
        """For each pair of one draw's labels, the nats that trading their peaks would cost."""
        costs = self.costs(labelled[None])[0]
        first, second = np.triu_indices(len(labelled), 1)
        traded = costs[first, second] + costs[second, first]
        return traded - costs[first, first] - costs[second, second]


def _finite(costs: Any) -> Any:
    """A fit with no posterior has NaN for samples, on which no assignment would end."""
    return namespace(costs).fmin(costs, 1e3)


def _assigned(costs: np.ndarray) -> np.ndarray:
    order = costs.argmin(-1)
    contested = (np.diff(np.sort(order), axis=-1) == 0).any(-1)
    for draw in np.flatnonzero(contested):
        order[draw] = linear_sum_assignment(costs[draw])[1]
    return order


def _sizes(peaks: Any) -> Any:
    """The change in each trait that makes a peak another one: its width, height and width."""
    return abs(peaks[:, np.array([2, 1, 2])]) + 1e-30


def reordered(values: Any, order: Any) -> Any:
    """`values` has the axes of `order`, of which the peaks' is the last, and perhaps more."""
    more = (1,) * (values.ndim - order.ndim)
    indices = order.reshape(*order.shape, *more)
    return namespace(values, order).take_along_axis(values, indices, order.ndim - 1)


def identify(draws: Any) -> tuple[Likeness, Any]:
    """The labels' likeness and `order`, for draws with the axes (draw, peak, trait).

    Labels go by rising mean centre, and then by height and width.
    """
    xp = namespace(draws)
    if draws.shape[1] == 1:
        return Likeness(draws[0], _sizes(draws[0])), xp.zeros(draws.shape[:2], int)
    few = draws[np.linspace(0, len(draws) - 1, min(len(draws), _TEACHING_DRAWS)).astype(int)]
    # Medians of unlabelled peaks may mix two arrangements, so the start is the draw nearest them.
    centers = xp.sort(few[..., 0])
    typical = few[xp.abs(centers - xp.median(centers, 0)[None]).sum(1).argmin()]
    likeness = Likeness(typical, _sizes(typical) / 4)

    def improved(_: Any, likeness: Likeness) -> Likeness:
        return Likeness.of(reordered(few, likeness.order(few)))

    if is_traced(draws):
        likeness = jax.lax.fori_loop(0, _ROUNDS, improved, likeness)
    else:
        for index in range(_ROUNDS):
            likeness = improved(index, likeness)
    order = likeness.order(draws)
    rising = xp.lexsort(reordered(draws, order).mean(0).T[::-1])
    return Likeness(*(one[rising] for one in likeness)), order[:, rising]


def _draws(fit: Fit) -> np.ndarray:
    return traits(fit.samples).reshape(-1, fit.peaks, len(_TRAITS))


def relabelled(values: Mapping[str, Any], order: Any) -> dict[str, Any]:
    """Named values, such as samples, with their peaks in `order`."""
    return {name: one if "." in name else reordered(one, order) for name, one in values.items()}


def matched(fit: Fit) -> Fit:
    """`fit` with each peak under one label in all its samples, its MAP and its curves."""
    if fit.peaks < 2:
        return fit
    likeness, order = identify(_draws(fit))
    at_map = likeness.order_of(fit.map)
    named, peaks = np.split(fit.curves.components, [-fit.peaks])
    return dataclasses.replace(
        fit,
        samples=relabelled(fit.samples, order.reshape(fit.samples["center"].shape)),
        map=relabelled(fit.map, at_map),
        curves=fit.curves._replace(components=np.concatenate([named, peaks[at_map]])),
    )


def labelled_like(fit: Fit, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, such as a simulation's truth, with their peaks in the order of `fit`'s."""
    if fit.peaks < 2:
        return dict(values)
    return relabelled(values, Likeness.of(_draws(fit)).order_of(values))
