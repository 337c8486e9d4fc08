"""Change a model's families by name, keeping the priors that still apply."""

from typing import Any

from binojax.model.model import Model
from binojax.model.noise import GaussianNoise
from binojax.model.shapes import Multiplet
from binojax.model.term import Setting, Term

# The split and the Doniach-Sunjic shapes mean different things by this name.
_NOT_PORTABLE = ("asymmetry",)


def _portable(old: Term, new: Term) -> dict[str, Setting]:
    same = type(getattr(old, "line", old)) is type(getattr(new, "line", new))
    return {
        name: setting
        for name, setting in old.settings.items()
        if name in (*new.parameters, *new.aliases()) and (same or name not in _NOT_PORTABLE)
    }


def _inheriting(old: Term | None, new: Term) -> Any:
    settings = {} if old is None else _portable(old, new)
    return new.with_settings(settings) if settings else new


def _backgrounds(old: tuple[Term, ...], new: tuple[Term, ...]) -> tuple[Term, ...]:
    """Each new term takes over from an old one: of its own kind if there is one, else any that
    has priors for it, as a constant has for a line and an arctan step for an erf."""
    unused, sources = list(old), {}
    for matches in (lambda one, term: type(one) is type(term), _portable):
        for index, term in enumerate(new):
            source = next((one for one in unused if matches(one, term)), None)
            if source is not None and index not in sources:
                sources[index] = source
                unused.remove(source)
    return tuple(_inheriting(sources.get(index), term) for index, term in enumerate(new))


def override(
    model: Model,
    shape: str | None = None,
    background: str | None = None,
    noise: str | None = None,
    absorption: str | None = None,
    **switches: bool | None,
) -> Model:
    """`model` with whatever is given here in place of its own. Named components stay."""
    named = Model(shape, background, noise, absorption=absorption)
    changes: dict[str, Any] = {
        "absorption": named.absorption or model.absorption,
        **{name: one for name, one in switches.items() if one is not None},
    }
    if peak := named.peak:
        if isinstance(model.peak, Multiplet):
            peak = Multiplet(peak, model.peak.lines)
        changes |= {"peak": _inheriting(model.peak, peak), "open_shape": False}
    if named.background:
        changes["background"] = _backgrounds(model.background or (), named.background)
    if noise_term := named.noise:
        if isinstance(model.noise, GaussianNoise) and isinstance(noise_term, GaussianNoise):
            # The options say what sigma means, so they travel with its prior.
            noise_term = type(noise_term)(**model.noise.options())
        changes["noise"] = _inheriting(model.noise, noise_term)
    return model.replace(**changes)
