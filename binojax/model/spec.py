"""A model as the nested tables of a model file, and back."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpyro.distributions as dist

from binojax.errors import InputError
from binojax.model.backgrounds import BACKGROUNDS, Constant
from binojax.model.distributions import describe, make
from binojax.model.model import NOISES, Model, look_up
from binojax.model.shapes import SHAPES, Gaussian, Multiplet, Shape
from binojax.model.term import Setting, Shared, Term

_SWITCHES = ("dips", "outliers", "cut_lines")
_SCALARS = (*_SWITCHES, "imperfect", "separation", "absorption")
_TOP_KEYS = ("peak", "background", "noise", "component", *_SCALARS)
_OPTIONS = {
    "polynomial": "degree",
    "spline": "knots",
    "gaussian": "scaling",
    "correlated": "scaling",
}


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"expected a table of keys, not {value!r}")
    lowered = {key.lower(): one for key, one in value.items()}
    if len(lowered) < len(value):
        raise InputError("a key appears twice, in different letter case")
    return lowered


def _setting(value: Any) -> Setting:
    if not isinstance(value, Mapping):
        return value
    keys = _table(value)
    shared, name = keys.pop("shared", False), keys.pop("dist", None)
    if not isinstance(shared, bool):
        raise InputError("shared must be true or false")
    if name is None and (keys or not shared):
        raise InputError('a prior needs dist, as in { dist = "uniform", low = 0, high = 1 }')
    for key, number in keys.items():
        if isinstance(number, bool) or not isinstance(number, int | float):
            raise InputError(f"{key} must be a number, not {number!r}")
    prior = None if name is None else make(str(name).lower(), **keys)
    return Shared(prior) if shared else prior


def _settings(keys: Mapping[str, Any]) -> dict[str, Any]:
    settings = {}
    for key, value in keys.items():
        with _within(key):
            settings[key] = _setting(value)
    return settings


def _shape(table: Any) -> Shape:
    keys = _table(table)
    name, lines = (
        keys.pop("shape", None),
        keys.pop("lines", 2 if keys.keys() & {"splitting", "ratio"} else 1),
    )
    kind = Gaussian if name is None else look_up("shape", name, SHAPES)
    return kind(**_settings(keys)) if lines == 1 else Multiplet(kind(), lines, **_settings(keys))


def _term(what: str, table: Any, kinds: Mapping[str, type[Term]], default: str | None) -> Any:
    keys = _table(table)
    name = keys.pop("kind", default)
    if name is None:
        raise InputError(f"say which kind of {what} these keys belong to: {', '.join(kinds)}")
    if degree := re.fullmatch(r"polynomial(\d+)", str(name).lower()):
        name, keys = "polynomial", {"degree": int(degree[1])} | keys
    kind = look_up(what, name, kinds)
    option = _OPTIONS.get(kind.kind)
    options = {option: keys.pop(option)} if option in keys else {}
    return kind(**options, **_settings(keys))


def from_spec(spec: Mapping[str, Any]) -> Model:
    keys = _table(spec)
    for key in keys.keys() - _TOP_KEYS:
        raise InputError(f"unknown key {key!r}; a model file takes {', '.join(_TOP_KEYS)}")
    for key in _SWITCHES:
        if not isinstance(keys.get(key, False), bool):
            raise InputError(f"{key} must be true or false")
    model: dict[str, Any] = {key: keys[key] for key in _SCALARS if key in keys}
    if keys.get("peak"):
        with _within("[peak]"):
            model["peak"] = _shape(keys["peak"])
            # A sigma, like a shape's name, says that the peaks are Gaussian.
            model["open_shape"] = not _table(keys["peak"]).keys() & {"shape", "sigma", "precision"}
    if keys.get("noise"):
        with _within("[noise]"):
            model["noise"] = _term("noise", keys["noise"], NOISES, None)
    if tables := keys.get("background"):
        with _within("[background]"):
            model["background"] = tuple(
                _term("background", table, BACKGROUNDS, Constant.kind)
                for table in (tables if isinstance(tables, list) else [tables])
            )
    with _within("[component]"):
        _table(keys.get("component", {}))
    model["components"] = {}
    for name, table in keys.get("component", {}).items():
        with _within(f"[component.{name}]"):
            model["components"][name] = _shape(table)
    return Model(**model)


def _setting_spec(setting: Setting) -> Any:
    if isinstance(setting, Shared):
        return ({} if setting.prior is None else describe(setting.prior)) | {"shared": True}
    return describe(setting) if isinstance(setting, dist.Distribution) else float(setting)


def _term_spec(key: str, term: Term) -> dict[str, Any]:
    family = getattr(term, "line", term)
    # A user's subclass inherits `kind`, but a model file that named it would be another model.
    built_in = type(family).__module__.startswith("binojax.")
    name = family.kind if built_in else vars(type(family)).get("kind", type(family).__name__)
    settings = sorted(
        term.settings.items(), key=lambda one: term.parameters.index(term.alias(one[0]).name)
    )
    return {key: name, **term.options(), **{name: _setting_spec(one) for name, one in settings}}


def to_spec(model: Model) -> dict[str, Any]:
    spec = {
        **{key: getattr(model, key) for key in _SCALARS},
        "noise": model.noise and _term_spec("kind", model.noise),
        "peak": model.peak and _term_spec("shape", model.peak),
        "background": [_term_spec("kind", term) for term in model.background or ()] or None,
        "component": {name: _term_spec("shape", one) for name, one in model.components.items()}
        or None,
    }
    return {key: value for key, value in spec.items() if value is not None}
