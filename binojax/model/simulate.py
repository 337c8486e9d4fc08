"""Draw a spectrum from a model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array
from numpy.typing import ArrayLike

from binojax.errors import InputError
from binojax.frozen import Frozen
from binojax.model.backgrounds import Axis, Constant
from binojax.model.counting import Binomial
from binojax.model.forward import absorb, background_names, check_domain
from binojax.model.model import Model
from binojax.model.regrid import anchored, axis_in, window_of, window_values
from binojax.model.shapes import Gaussian
from binojax.model.spectrum import Spectrum
from binojax.model.term import Formulas, Shared, Term
from binojax.tracing import precise

_MAX_PEAKS = 1000


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class Simulated(Spectrum):
    """A spectrum that knows its `truth`, under the names that a fit's samples have."""

    truth: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __init__(self, *args: Any, truth: dict[str, Any], **kwargs: Any):
        super().__init__(*args, **kwargs)
        vars(self)["truth"] = truth


@jax.jit
def _sample(prior: Frozen, seed: Array) -> Array:
    return prior.thaw().sample(jax.random.key(seed))


def _true_values(
    rng: np.random.Generator, term: Term, prefix: str, given: dict[str, Any], count: int | None
) -> dict[str, np.ndarray]:
    """Take what is `given` (and remove it from there), and draw the rest from the priors."""
    values = {}
    for name in [*term.parameters, *term.aliases()]:
        if prefix + name in given:
            values[name] = np.asarray(given.pop(prefix + name), np.float64)
            for one in values[name].ravel():
                check_domain(term, name, float(one))
    stated = {term.alias(name).name for name in values}
    for name, setting in sorted(term.settings.items()):
        prior = setting.prior if isinstance(setting, Shared) else setting
        if term.alias(name).name in stated or prior is None:
            continue
        check_domain(term, name, prior)
        if isinstance(prior, dist.Distribution):
            seeds = rng.integers(2**31, size=() if count is None or prior is not setting else count)
            draws = [_sample(Frozen(prior), seed) for seed in np.ravel(seeds)]
            values[name] = np.reshape(np.array(draws, np.float64), np.shape(seeds))
        else:
            values[name] = np.asarray(prior, np.float64)
    result = {}
    for name, value in values.items():
        alias = term.alias(name)
        if value.shape not in ((), (count,)) or not np.isfinite(value).all():
            wanted = "one finite number" + (
                "" if count is None else f", or one for each of {count} peaks"
            )
            raise InputError(f"{prefix}{name} must be {wanted}")
        result[alias.name] = np.broadcast_to(
            alias.factor * value**alias.power, () if count is None else count
        )
    for name in term.parameters:
        if name not in result and count != 0:
            raise InputError(f"to simulate, give {prefix}{name} a true value or a prior")
    return {name: result.get(name, np.zeros(0)) for name in term.parameters}


def _peak_curve(formulas: Formulas, x: Array, values: dict[str, Array]) -> tuple[Array, Array]:
    return formulas.term.curve(x, **values), formulas.term.area(**values)


def _background_curve(
    formulas: Formulas, axis: Axis, peaks: Array, values: dict[str, Array]
) -> Array:
    return formulas.term.curve(axis, peaks, **values)


@precise
def simulate(
    model: Model,
    x: ArrayLike,
    peaks: int | None = None,
    *,
    truth: Mapping[str, ArrayLike] | None = None,
    incident: ArrayLike | None = None,
    seed: int = 0,
) -> Simulated:
    """Draw data at `x`. Parameters come from `truth` where it names them, else from their priors.

    `truth` uses the names of a fit's samples: `{"center": [1, 2], "sigma": 0.1,
    "constant.level": 0.5}`. `peaks` defaults to the length of its lists. A background's values
    refer to the window that `truth` names, as a fit's do, or else to the range of `x`. `incident`
    is the number of photons at each point, and implies binomial noise unless the model names
    another.
    """
    grid = Spectrum(x, np.zeros(np.shape(x)))
    given = dict(truth or {})
    if peaks is None:
        peaks = max((np.size(one) for name, one in given.items() if "." not in name), default=None)
    if not isinstance(peaks, int | np.integer) or not 0 <= peaks <= _MAX_PEAKS:
        raise InputError(f"give the number of peaks, from 0 to {_MAX_PEAKS}, or their true values")
    noise = model.noise or (None if incident is None else Binomial())
    if noise is None or isinstance(noise, Binomial) != (incident is not None):
        raise InputError("name a noise model; binomial ones, and only those, take incident counts")
    if incident is not None:
        counts = Spectrum(x, incident=incident, absorbed=np.zeros(np.shape(x)))
        counts.require_binomial()
        incident = counts.incident

    rng, shape = np.random.default_rng(seed), model.peak or Gaussian()
    backgrounds = model.background or (Constant(),)
    window, steps = window_of(given, grid.x)
    axis, added = axis_in(window, grid.x, len(grid)), list[tuple[Formulas, dict[str, Any]]]()
    peak_curve = jax.jit(_peak_curve, static_argnums=0)

    def centred(term: Term, values: dict[str, Any]) -> dict[str, Any]:
        return {name: one - axis.middle * (name in term.positions) for name, one in values.items()}

    def add_peak(term: Term, values: dict[str, Any]) -> float:
        added.append((Formulas(term), centred(term, values)))
        curve, area = peak_curve(added[-1][0], axis.x, added[-1][1])
        total[:] += np.asarray(curve)
        return float(area)

    def lines(x: Array) -> Array:
        return sum((peak_curve(formulas, x, values)[0] for formulas, values in added), 0 * x)

    def single(name: str, term: Term) -> dict[str, Any]:
        values = _true_values(rng, term, f"{name}.", given, None)
        known.update({f"{name}.{key}": float(one) for key, one in values.items()})
        return values

    with jax.enable_x64():
        total, drawn = np.zeros(len(grid)), _true_values(rng, shape, "", given, int(peaks))
        order = np.argsort(drawn["center"], kind="stable")
        known: dict[str, Any] = {name: one[order] for name, one in drawn.items()}
        known["area"] = np.array(
            [add_peak(shape, {name: one[k] for name, one in drawn.items()}) for k in order]
        )
        for name, term in model.components.items():
            known[f"{name}.area"] = add_peak(term, single(name, term))
        curve = -total if model.dips else total.copy()
        for name, one in zip(background_names(backgrounds), backgrounds, strict=True):
            values = centred(one, single(name, one))
            own = jax.jit(_background_curve, static_argnums=0)(Formulas(one), axis, total, values)
            curve += np.asarray(anchored(own, one, values, axis, steps, lines))
        mean = np.asarray(absorb(model.absorption or "none", curve))
        settings = {name: float(one) for name, one in single("noise", noise).items()}
    for name in given:
        raise InputError(f"the model has no parameter {name!r}; it has {', '.join(known)}")
    known |= {name: float(one) for name, one in window_values(window, backgrounds).items()}
    data = noise.draw(rng, mean, incident, **settings)
    if incident is None:
        return Simulated(grid.x, data, name="simulated", truth=known)
    return Simulated(
        grid.x,
        incident=incident,
        absorbed=data,
        name="simulated",
        y_label="absorbed fraction",
        truth=known,
    )
