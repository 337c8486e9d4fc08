"""What shapes, backgrounds and noise models have in common: named parameters with priors."""

import dataclasses
import math
import numbers
from typing import Any, ClassVar

import jax
import numpyro.distributions as dist

from binojax.errors import InputError
from binojax.model.distributions import check_proper
from binojax.model.parameter import Alias
from binojax.model.scales import Scales
from binojax.tracing import precise

# The methods through which traced code enters a term.
_FORMULAS = {"curve", "area", "derived", "observe", "constant", "wall"}
_FORMULAS |= {"energy", "variance", "whiten", "whitened_slope"}


@dataclasses.dataclass(frozen=True)
class Shared:
    """One value for all K peaks, with this prior or else the automatic one."""

    prior: dist.Distribution | None = None


type Setting = dist.Distribution | Shared | float


class Term:
    """Each keyword gives a parameter a prior, or fixes it at a number; the rest are automatic.

    A subclass names its `parameters`. Any other attribute it sets is an option that changes the
    formulas: it must be hashable, and each new value compiles anew.
    """

    kind: ClassVar[str] = ""
    positions: ClassVar[tuple[str, ...]] = ("center",)
    domains: ClassVar[dict[str, tuple[float, float]]] = {}
    parameters: tuple[str, ...] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A user's formulas may hold matrix products that do not state their precision."""
        super().__init_subclass__(**keywords)
        if not cls.__module__.startswith("binojax."):
            cls.__getattribute__ = _precise_attribute  # type: ignore[method-assign, assignment]

    def __init__(self, **settings: Setting | None):
        self.settings = {name: one for name, one in settings.items() if one is not None}
        known = [*self.parameters, *self.aliases()]
        for name, setting in self.settings.items():
            if name not in known:
                choices = ", ".join(known) or "no parameters"
                raise InputError(f"unknown key {name!r}: {self.label} takes {choices}")
            try:
                _check(setting)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        for parameter in self.parameters:
            names = [name for name in self.settings if self.alias(name).name == parameter]
            if len(names) > 1:
                raise InputError(f"{' and '.join(names)} say the same thing; keep one")

    @property
    def label(self) -> str:
        return self.kind or type(self).__name__

    def aliases(self) -> dict[str, Alias]:
        return {}

    def alias(self, name: str) -> Alias:
        return self.aliases().get(name, Alias(name))

    def default_priors(self, scales: Scales) -> dict[str, Setting]:
        """Proper priors for the parameters that the user left out."""
        return {}

    def options(self) -> dict[str, Any]:
        """What a model file must say, beside the kind and the settings, to make this term."""
        return {}

    def with_settings(self, settings: dict[str, Setting]) -> Any:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), settings=settings)
        return copy

    def missing(self) -> list[str]:
        """The parameters that have neither a prior nor a value."""
        given = {
            self.alias(name).name for name, setting in self.settings.items() if setting != Shared()
        }
        return [name for name in self.parameters if name not in given]

    def completed(self, scales: Scales) -> Any:
        """This term with automatic priors for whatever is missing."""
        missing = self.missing()
        if not missing:
            return self
        defaults = self.default_priors(scales)
        settings: dict[str, Any] = {
            name: one for name, one in self.settings.items() if one != Shared()
        }
        share = {self.alias(name).name for name in self.settings.keys() - settings.keys()}
        for name in missing:
            if name not in defaults:
                raise InputError(f"{self.label} has no automatic prior for {name}; give it one")
            default = defaults[name]
            is_prior = isinstance(default, dist.Distribution)
            settings[name] = Shared(default) if name in share and is_prior else default
        return self.with_settings(settings)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}=...' for name in self.settings)})"


def _precise_attribute(term: Term, name: str) -> Any:
    """Wrapped at look-up, so that it does not matter how or in which class it was defined."""
    found = object.__getattribute__(term, name)
    return precise(found) if name in _FORMULAS and callable(found) else found


def _check(setting: Any) -> None:
    prior = setting.prior if isinstance(setting, Shared) else setting
    if isinstance(prior, dist.Distribution):
        check_proper(prior)
    elif prior is not None and not isinstance(prior, jax.core.Tracer):
        is_number = isinstance(prior, numbers.Real | jax.Array) and not isinstance(prior, bool)
        if not is_number or not math.isfinite(prior):
            raise InputError(f"expected a distribution or a finite number, not {prior!r}")


class Formulas:
    """A term without its numbers: the part that decides which program is compiled."""

    def __init__(self, term: Term):
        self.term = term.with_settings({})
        options = sorted((name, one) for name, one in vars(term).items() if name != "settings")
        self._identity = (
            type(term),
            *((name, Formulas(one) if isinstance(one, Term) else one) for name, one in options),
        )

    def __repr__(self) -> str:
        return f"Formulas{self._identity}"

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formulas) and self._identity == other._identity
