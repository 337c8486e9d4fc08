"""Adding one peak and removing one, each the exact reverse of the other.

A peak is added by birth or by splitting another, and removed by death or by merging with another.
Each returns the log of the Jacobian and proposal factors which, times the ratio of posteriors,
give the reversible-jump ratio. Removing and then adding is a move at fixed K; either alone
bridges K to K + 1.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import logit, logsumexp, ndtri
from jaxtyping import Array

from binojax.model.forward import Forward
from binojax.model.parameter import Parameter

_SPLIT_SHARE = 0.7
_SPLIT_SCALES = (0.03, 0.1, 0.3, 0.7)
_VARIANCE_PER_FWHM = 8 * math.log(2)
PRIOR_SPREAD = 0.6  # scale of the logistic density that matches a standardised prior


class Atlas(NamedTuple):
    """Where new peaks are proposed: a mixture of logistic densities over a peak's coordinates."""

    location: Array
    scale: Array
    weight: Array

    def draw(self, uniforms: Array) -> Array:
        chosen = pick(self.weight, uniforms[0])
        return select(chosen, self.location) + select(chosen, self.scale) * logit(uniforms[1:])

    def log_density(self, row: Array) -> Array:
        tail = jnp.exp(-jnp.abs(row[:, None] - self.location.T) / self.scale.T)
        return jnp.log(jnp.sum(self.weight * math.prod(tail / ((1 + tail) ** 2 * self.scale.T))))


class Jump(NamedTuple):
    """The rows after a jump, and which slots' rows or use it changed (as one-hot masks)."""

    rows: Array
    log_factor: Array
    slot: Array
    partner: Array


def pick(weights: Array, uniform: Array) -> Array:
    """A one-hot draw in proportion to `weights`. Masks keep gathers out of the inner loop."""
    index = jnp.arange(len(weights))
    passed = jnp.sum(jnp.where(index[None] <= index[:, None], weights[None], 0), axis=1)
    return (index == jnp.sum(passed < uniform * passed[-1])) & (weights > 0)


def select(one_hot: Array, rows: Array) -> Array:
    return jnp.where(one_hot[:, None], rows, 0).sum(0)


def put(one_hot: Array, row: Array, rows: Array) -> Array:
    return jnp.where(one_hot[:, None], row[None], rows)


def uniforms_to_add(forward: Forward) -> int:
    return 3 + len(forward.peak.free)


UNIFORMS_TO_REMOVE = 3


def _can_split(forward: Forward) -> bool:
    return forward.peak.names[:2] == ["height", "center"]


class _Pairing(NamedTuple):
    """The map between one peak with an offset vector, and two peaks of the same total area,
    centroid and variance. The offsets are: the logit of the first child's share of the area, the
    separation in widths, the log ratio of widths, and the differences of any other coordinates."""

    forward: Forward
    singles: Array

    @property
    def plain(self) -> int:
        """Where the coordinates that are paired as they stand begin."""
        return 3 if "fwhm" in self.forward.peak.names else 2

    def _measures(self, row: Array) -> tuple[Array, Array, Array]:
        values = self.forward.peak_values(self.singles, row)
        return values["height"] * values["fwhm"], values["center"], values["fwhm"]

    def _row(self, area: Array, center: Array, fwhm: Array, others: Array) -> Array:
        pairs = zip(self.forward.peak.free[: self.plain], (area / fwhm, center, fwhm), strict=False)
        return jnp.concatenate([jnp.stack([one.coordinate(value) for one, value in pairs]), others])

    def _broadening(self, share: Array, separation: Array) -> Array | float:
        if self.plain == 2:
            return 1.0
        return jnp.sqrt(1 + _VARIANCE_PER_FWHM * share * (1 - share) * separation**2)

    def split(self, parent: Array, offsets: Array) -> tuple[Array, Array, Array]:
        area, center, fwhm = self._measures(parent)
        share = jax.nn.sigmoid(offsets[0])
        narrowed = fwhm / self._broadening(share, offsets[1])
        ratio = jnp.exp(offsets[2]) if self.plain == 3 else 1.0
        first_width = narrowed / jnp.sqrt(share + (1 - share) * ratio**2)
        first, second = (
            self._row(
                area * part,
                center + lever * offsets[1] * narrowed,
                width,
                parent[self.plain :] + lever * offsets[self.plain :],
            )
            for part, lever, width in (
                (share, share - 1, first_width),
                (1 - share, share, first_width * ratio),
            )
        )
        return first, second, self._log_factor(parent, first, second, offsets, narrowed)

    def merge(self, first: Array, second: Array) -> tuple[Array, Array]:
        (area1, center1, fwhm1), (area2, center2, fwhm2) = map(self._measures, (first, second))
        share = area1 / (area1 + area2)
        narrowed = jnp.sqrt(share * fwhm1**2 + (1 - share) * fwhm2**2)
        separation = (center2 - center1) / narrowed
        parent = self._row(
            area1 + area2,
            center1 + (1 - share) * (center2 - center1),
            narrowed * self._broadening(share, separation),
            (share * first + (1 - share) * second)[self.plain :],
        )
        shaped = jnp.stack([jnp.log(area1 / area2), separation, jnp.log(fwhm2 / fwhm1)])
        offsets = jnp.concatenate([shaped[: self.plain], (second - first)[self.plain :]])
        return parent, self._log_factor(parent, first, second, offsets, narrowed)

    def _log_factor(
        self, parent: Array, first: Array, second: Array, offsets: Array, narrowed: Array
    ) -> Array:
        """Of a split. In (log area, centre, log fwhm) its Jacobian is the narrowed width."""

        def log_slope(row: Array) -> Array:
            area, _, fwhm = self._measures(row)
            slopes = self.forward.peak.each(Parameter.log_slope, row)[: self.plain]
            return sum(slopes, -jnp.log(jnp.abs(area if self.plain == 3 else area / fwhm)))

        slopes = jax.vmap(log_slope)(jnp.stack([parent, first, second]))
        scales, spread = jnp.array(_SPLIT_SCALES), jnp.sum(offsets[1:] ** 2)
        density = -spread / (2 * scales**2) - len(offsets[1:]) * jnp.log(scales * _ROOT_2PI)
        share = jax.nn.sigmoid(offsets[0])
        # Either child could have been the first, hence the 2.
        log_proposal = logsumexp(density) + jnp.log(2 * share * (1 - share) / len(_SPLIT_SCALES))
        return jnp.log(narrowed) + slopes[0] - slopes[1] - slopes[2] - log_proposal

    def affinity(self, rows: Array, used: Array, slot: Array) -> Array:
        """The chance of each other peak to be `slot`'s partner in a merger: the nearer the more."""
        _, center, fwhm = jax.vmap(self._measures)(rows)
        own_center, own_fwhm = (jnp.where(slot, one, 0).sum() for one in (center, fwhm))
        apart = ((center - own_center) / fwhm) * ((center - own_center) / own_fwhm)
        weight = jnp.where(used & ~slot, 1 / (0.25 + apart) ** 2, 0)
        return weight / weight.sum()

    def log_choices(self, rows: Array, used: Array, slot: Array, partner: Array) -> Array:
        """The chance to merge this pair over the chance to split their parent, times the count
        of peaks, which turns labelled densities into unlabelled ones."""
        either = jnp.where(partner, self.affinity(rows, used, slot), 0) + jnp.where(
            slot, self.affinity(rows, used, partner), 0
        )
        return jnp.log(either.sum() * (used.sum() - 1))


_ROOT_2PI = math.sqrt(2 * math.pi)


def _either(condition: Array, chosen: Jump, other: Jump) -> Jump:
    return jax.tree.map(lambda one, two: jnp.where(condition, one, two), chosen, other)


def add(
    forward: Forward,
    atlas: Atlas,
    singles: Array,
    rows: Array,
    used: Array,
    slot: Array,
    uniforms: Array,
) -> Jump:
    """Fill the empty `slot`, beside the peaks in `used`."""
    born = atlas.draw(uniforms[2:])
    birth = Jump(put(slot, born, rows), -atlas.log_density(born), slot, jnp.zeros_like(slot))
    if not _can_split(forward):
        return birth
    pairing, partner = _Pairing(forward, singles), pick(used.astype(float), uniforms[1])
    scale = jnp.sum(pick(jnp.ones(len(_SPLIT_SCALES)), uniforms[2]) * jnp.array(_SPLIT_SCALES))
    offsets = jnp.concatenate([logit(uniforms[3:4]), scale * ndtri(uniforms[4:])])
    first, second, log_factor = pairing.split(select(partner, rows), offsets)
    after = put(slot, second, put(partner, first, rows))
    log_factor += pairing.log_choices(after, used | slot, slot, partner)
    splits = used.any() & (uniforms[0] < _SPLIT_SHARE)
    return _either(splits, Jump(after, log_factor, slot, partner), birth)


def remove(
    forward: Forward, atlas: Atlas, singles: Array, rows: Array, used: Array, uniforms: Array
) -> Jump:
    """Empty one of the slots in `used`. Its row stays in place."""
    slot = pick(used.astype(float), uniforms[1])
    leaving = select(slot, rows)
    death = Jump(rows, atlas.log_density(leaving), slot, jnp.zeros_like(slot))
    if not _can_split(forward):
        return death
    pairing = _Pairing(forward, singles)
    partner = pick(pairing.affinity(rows, used, slot), uniforms[2])
    parent, log_factor = pairing.merge(select(partner, rows), leaving)
    log_factor += pairing.log_choices(rows, used, slot, partner)
    merges = (used.sum() > 1) & (uniforms[0] < _SPLIT_SHARE)
    return _either(merges, Jump(put(partner, parent, rows), -log_factor, slot, partner), death)
