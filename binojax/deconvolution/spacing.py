"""The part of the prior that makes peaks lines: apart from each other, and within sight."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from binojax.deconvolution.thresholds import CUT_REACH, HUMP_RATIO, SEPARATION, TRESPASS
from binojax.model.model import Model
from binojax.model.parameter import quantiles
from binojax.model.shapes import Shape
from binojax.model.term import Shared
from binojax.tracing import namespace

_PARTICLES = 4096
_WAYS = np.s_[:, None], np.s_[None]
_MEASURES = ("center", "fwhm", "height")


def _prominence(line: Mapping[str, Any], other: Mapping[str, Any]) -> Any:
    """The curvature of a line's top over that of another line's flank there, taken as Lorentzian.
    Below 1, it leaves no dent in the second derivative. A much broader band is no flank's."""
    square = (2 * (line["center"] - other["center"]) / other["fwhm"]) ** 2
    xp = namespace(line, other)
    ratio = xp.clip(line["fwhm"] / other["fwhm"], 1e-2, 1e2)
    square = xp.minimum(square, 1e4)
    taller = xp.exp(xp.clip(xp.log(abs(line["height"])) - xp.log(abs(other["height"])), -20, 20))
    flank = (1 + 3 * square) / (1 + square) ** 3
    return taller / flank * (1 / ratio + (ratio / HUMP_RATIO) ** 3) ** 2


def distances(one: Mapping[str, Any], other: Mapping[str, Any]) -> Any:
    """Between lines, in the harmonic mean of their widths, or less if one hides the other."""
    xp = namespace(one, other)
    apart = abs(one["center"] - other["center"]) * (1 / one["fwhm"] + 1 / other["fwhm"]) / 2
    prominence = xp.minimum(_prominence(one, other), _prominence(other, one))
    return xp.minimum(apart, SEPARATION * xp.sqrt(prominence + 1e-12))


def mutual_distances(lines: Mapping[str, Any]) -> Any:
    return distances(*({name: lines[name][way] for name in _MEASURES} for way in _WAYS))


class Spacing(NamedTuple):
    """The prior falls by `crowding` nats for two peaks on one centre, and by `hiding` for a peak
    one width further beyond the window than it may be. Centres count from the window's middle."""

    crowding: Any
    hiding: Any
    half_span: Any
    separation: Any

    @classmethod
    def of(cls, model: Model, half_span: float) -> "Spacing":
        crowding, hiding = (TRESPASS * bool(one) for one in (model.separation, model.cut_lines))
        return cls(crowding, hiding, half_span, float(model.separation or 1))

    def _pairs(self, apart: Any) -> Any:
        return self.crowding * namespace(apart).maximum(1 - apart / self.separation, 0) ** 2

    def _singles(self, lines: Mapping[str, Any]) -> Any:
        beyond = (abs(lines["center"]) - self.half_span) / lines["fwhm"] - CUT_REACH
        return self.hiding * namespace(beyond).maximum(beyond, 0) ** 2

    def penalty(self, lines: Mapping[str, Any], used: Any) -> Any:
        counted = used[:, None] & used[None] & np.tri(len(used), k=-1, dtype=bool)
        pairs = counted * self._pairs(mutual_distances(lines))
        return pairs.sum() + (used * self._singles(lines)).sum()

    def log_mass(self, shape: Shape, middle: float, peaks: int) -> float:
        """Of the prior that is left for so many peaks, by sequential Monte Carlo."""
        rng, total = np.random.default_rng(0), 0.0
        lines = {name: _draws(shape, name, rng, peaks) for name in _MEASURES}
        lines["center"] -= middle
        for k in range(peaks):
            new, old = ({name: one[way] for name, one in lines.items()} for way in (k, slice(k)))
            log_weights = -self._pairs(distances(new, old)).sum(0) - self._singles(new)
            total += logsumexp(log_weights, b=1 / _PARTICLES)
            kept = rng.choice(_PARTICLES, _PARTICLES, p=softmax(log_weights))
            for name, one in lines.items():
                # A value that all peaks share travels with its particle.
                end = None if isinstance(_stated(shape, name)[1], Shared) else k + 1
                one[:end] = one[:end, kept]
        return float(total)


def _stated(shape: Shape, parameter: str) -> tuple[str, Any]:
    return next(one for one in shape.settings.items() if shape.alias(one[0]).name == parameter)


def typical(shape: Shape, parameter: str, count: int) -> np.ndarray:
    """So many equally likely values under the prior."""
    name, setting = _stated(shape, parameter)
    _, factor, power = shape.alias(name)
    prior, levels = getattr(setting, "prior", setting), (np.arange(count) + 0.5) / count
    stated = (
        quantiles(prior, levels.tolist()) if hasattr(prior, "log_prob") else np.full(count, prior)
    )
    return factor * stated.astype(float) ** power


def _draws(shape: Shape, parameter: str, rng: np.random.Generator, peaks: int) -> np.ndarray:
    is_shared = isinstance(_stated(shape, parameter)[1], Shared)
    drawn = rng.choice(typical(shape, parameter, 256), (1 if is_shared else peaks, _PARTICLES))
    return np.broadcast_to(drawn, (peaks, _PARTICLES)).copy()
