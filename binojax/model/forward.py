"""A complete model on one axis, as functions of a flat vector of coordinates.

The vector holds the parameters that exist once (background, named components, those shared by the
peaks, noise) and then, for each parameter of a peak, its coordinate in every slot.
"""

import dataclasses
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array

from binojax.errors import InputError
from binojax.frozen import as_float
from binojax.model.backgrounds import Axis
from binojax.model.model import Model
from binojax.model.parameter import Parameter, bounds, quantiles
from binojax.model.term import Formulas, Setting, Shared, Term
from binojax.tracing import is_traced, namespace

Values = dict[str, Array]

_MOST_UNROLLED = 6


class Block(eqx.Module):
    """One term's parameters: `free` ones take consecutive coordinates from `start` on."""

    name: str = eqx.field(static=True)
    formulas: Formulas = eqx.field(static=True)
    start: int = eqx.field(static=True)
    free: tuple[Parameter, ...]
    fixed: dict[str, Any]

    @classmethod
    def of(
        cls, name: str, term: Term, settings: dict[str, Setting], start: int, middle: Any
    ) -> "Block":
        free, fixed = [], {}
        for key in sorted(settings, key=lambda key: term.parameters.index(term.alias(key).name)):
            setting, alias = settings[key], term.alias(key)
            setting = setting.prior if isinstance(setting, Shared) else setting
            shift = middle if key in term.positions else 0.0
            try:
                inside = check_domain(term, key, setting)
                # A traced number cannot raise an error, so it spoils the result.
                soundness = namespace(inside).where(inside, 1.0, math.nan)
                if isinstance(setting, dist.Distribution):
                    one = Parameter.of(alias, setting, shift)
                    free.append(dataclasses.replace(one, scale=as_float(one.scale * soundness)))
                else:
                    value = alias.factor * (as_float(setting) - shift) ** alias.power
                    fixed[alias.name] = as_float(value * soundness)
            except InputError as error:
                raise InputError(f"[{name}]: {error}") from None
        return cls(name, Formulas(term), start, tuple(free), fixed)

    @property
    def term(self) -> Any:
        return self.formulas.term

    @property
    def stop(self) -> int:
        return self.start + len(self.free)

    @property
    def names(self) -> list[str]:
        return [parameter.alias.name for parameter in self.free]

    def each(self, method: Any, vector: Array) -> list[Array]:
        """A method of `Parameter`, applied to every free parameter."""
        return [method(one, vector[self.start + index]) for index, one in enumerate(self.free)]

    def values(self, vector: Array) -> Values:
        return self.fixed | dict(zip(self.names, self.each(Parameter.value, vector), strict=True))

    def total(self, method: Any, vector: Array) -> Array:
        return sum(self.each(method, vector), jnp.zeros(()))


def check_domain(term: Term, name: str, setting: Any) -> Any:
    """Refuse a value or a prior where the term's formulas have no meaning. For a traced one,
    return whether they have."""
    domains = getattr(term, "line", term).domains
    if name not in domains:
        return True
    low, high = domains[name]
    if isinstance(setting, dist.Distribution):
        least, most = bounds(setting)
        if least is None or (most is None and high < math.inf):
            # An unbounded prior will do if its mass lies well inside.
            lower, centre, upper = quantiles(setting, [0.16, 0.5, 0.84])
            least, most = centre - 2 * (upper - lower), centre + 2 * (upper - lower)
        inside = (low <= least) & (most is None or most <= high)
    else:
        value = as_float(setting)
        inside = (((low <= value) if high < math.inf else (low < value)) & (value <= high)).all()
    if not is_traced(inside) and not inside:
        raise InputError(f"{name} must lie between {low:g} and {high:g}; change its prior or value")
    return inside


def background_names(terms: tuple[Term, ...]) -> list[str]:
    """The kinds, numbered where one occurs more than once."""
    kinds = [term.kind or type(term).__name__.lower() for term in terms]
    return [
        kind + (str(kinds[: index + 1].count(kind)) if kinds.count(kind) > 1 else "")
        for index, kind in enumerate(kinds)
    ]


def axis_of(x: np.ndarray, padded_size: int) -> Axis:
    xp = namespace(x)
    middle, padding = (x[0] + x[-1]) / 2, (0, padded_size - len(x))
    edges = xp.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    return Axis(
        xp.pad(x - middle, padding, mode="edge"),
        xp.pad(xp.diff(edges), padding),
        as_float((x[-1] - x[0]) / 2),
        as_float(middle),
    )


def absorb(absorption: str, curve: Any) -> Any:
    """The absorbed fraction under an absorption law."""
    if absorption == "beer-lambert":
        return -jnp.expm1(-jnp.maximum(curve, -10))
    return jnp.minimum(curve, 1) if absorption == "clipped" else curve


class Forward(eqx.Module):
    absorption: str = eqx.field(static=True)
    backgrounds: tuple[Block, ...]
    components: tuple[Block, ...]
    common: Block
    noise: Block
    peak: Block
    sign: Any
    axis: Axis

    @classmethod
    def of(cls, model: Model, x: np.ndarray, padded_size: int) -> "Forward":
        assert model.peak and model.background and model.noise and model.absorption
        axis, blocks = axis_of(x, padded_size), list[Block]()
        middle = axis.middle

        def block(name: str, term: Term, settings: dict[str, Setting]) -> Block:
            blocks.append(Block.of(name, term, settings, blocks[-1].stop if blocks else 0, middle))
            return blocks[-1]

        own = {
            name: setting
            for name, setting in model.peak.settings.items()
            if isinstance(setting, dist.Distribution)
        }
        common = {name: one for name, one in model.peak.settings.items() if name not in own}
        return cls(
            absorption=model.absorption,
            backgrounds=tuple(
                block(name, term, term.settings)
                for name, term in zip(
                    background_names(model.background), model.background, strict=True
                )
            ),
            components=tuple(
                block(name, one, one.settings) for name, one in model.components.items()
            ),
            common=block("peak", model.peak, common),
            noise=block("noise", model.noise, model.noise.settings),
            peak=Block.of("peak", model.peak, dict(own), 0, middle),
            sign=as_float(-1 if model.dips else 1),
            axis=axis,
        )

    @property
    def single_blocks(self) -> tuple[Block, ...]:
        return (*self.backgrounds, *self.components, self.common, self.noise)

    @property
    def singles(self) -> int:
        """How many coordinates come before the peaks' rows."""
        return self.noise.stop

    def split(self, vector: Array) -> tuple[Array, Array]:
        """The single coordinates, and one row for each peak slot."""
        return vector[: self.singles], vector[self.singles :].reshape(len(self.peak.free), -1).T

    @staticmethod
    def join(singles: Array, rows: Array) -> Array:
        return jnp.concatenate([singles, rows.T.ravel()])

    def peak_values(self, singles: Array, row: Array) -> Values:
        return self.common.values(singles) | self.peak.values(row)

    def peak_curve(self, singles: Array, row: Array) -> Array:
        return self.peak.term.curve(self.axis.x, **self.peak_values(singles, row))

    def peaks_curve(self, singles: Array, rows: Array, weights: Array) -> Array:
        """The weighted sum of some peaks. A few are unrolled, to fuse with whatever follows."""
        values = jax.vmap(self.peak_values, (None, 0))(singles, rows)
        values["height"] = jnp.where(weights == 0, 0, values["height"] * weights)

        def add(total: Array, line: Values) -> tuple[Array, None]:
            return total + self.peak.term.curve(self.axis.x, **line), None

        total = jnp.zeros_like(self.axis.x)
        if len(rows) > _MOST_UNROLLED:
            return jax.lax.scan(add, total, values)[0]
        for slot in range(len(rows)):
            total = add(total, {key: one[slot] for key, one in values.items()})[0]
        return total

    def component_curves(self, singles: Array) -> list[Array]:
        return [one.term.curve(self.axis.x, **one.values(singles)) for one in self.components]

    def background_and_peaks(self, singles: Array, peaks: Array) -> tuple[Array, Array]:
        """Given the K peaks' sum: the background, and the signed sum of all that stands on it."""
        peaks = sum(self.component_curves(singles), peaks)
        terms = (
            one.term.curve(self.axis, peaks, **one.values(singles)) for one in self.backgrounds
        )
        return sum(terms, jnp.zeros_like(peaks)), self.sign * peaks

    def mean(self, singles: Array, peaks: Array) -> Array:
        """The expected data, given the K peaks' sum."""
        return absorb(self.absorption, jnp.add(*self.background_and_peaks(singles, peaks)))
