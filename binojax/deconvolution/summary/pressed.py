"""Which parameters the data push against their priors."""

import numpy as np
import numpyro.distributions as dist

from binojax.deconvolution.summary.result import Fit
from binojax.model.forward import background_names
from binojax.model.model import Model
from binojax.model.parameter import bounds, quantiles
from binojax.model.term import Shared, Term


def pressed_parameters(model: Model, fit: Fit) -> tuple[str, ...]:
    """A sentence for each parameter whose posterior is piled up at a bound of its prior, or lies
    beyond all but a thousandth of it."""
    assert model.peak and model.background and model.noise
    terms: list[tuple[str, Term]] = [
        ("", model.peak),
        *zip(background_names(model.background), model.background, strict=True),
        *model.components.items(),
        ("noise", model.noise),
    ]
    found = []
    for owner, term in terms:
        for stated, setting in term.settings.items():
            prior = setting.prior if isinstance(setting, Shared) else setting
            if not isinstance(prior, dist.Distribution):
                continue
            name, factor, power = term.alias(stated)
            # No prior could reach past a limit of the formulas, such as a pure Lorentzian.
            limits = getattr(term, "line", term).domains.get(stated, ())
            values = fit.samples[f"{owner}.{name}" if owner else name]
            columns = np.atleast_2d(np.concatenate(list(values)).T)
            for number, column in enumerate(columns, 1):
                if verdict := _verdict(prior, (column / factor) ** (1 / power), limits):
                    found.append(f"{stated} of {owner or f'peak {number}'} {verdict}")
    return tuple(found)


def _verdict(prior: dist.Distribution, samples: np.ndarray, limits: tuple[float, ...]) -> str:
    rare_low, low, high, rare_high = quantiles(prior, [0.001, 0.1, 0.9, 0.999])
    middle, spread = np.median(samples), samples.std()
    # A half-normal's median lies 1.1 of its standard deviations from the bound.
    for side, bound, in_tail in zip(
        ("lower", "upper"), bounds(prior), (middle < low, middle > high), strict=True
    ):
        is_open = bound is not None and float(bound) not in limits
        if is_open and in_tail and abs(middle - float(bound)) < 1.3 * spread:
            return f"is against its prior's {side} bound, {float(bound):.6g}"
    unbounded = [bound is None for bound in bounds(prior)]
    if (unbounded[0] and middle < rare_low) or (unbounded[1] and middle > rare_high):
        return "lies far out in its prior's tail"
    return ""
