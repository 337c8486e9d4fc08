"""What the name of a column says about its contents."""

import re
from collections.abc import Sequence

_AXIS = (
    r"x|ev|kev|nm|cm 1|1 cm|[bk] ?e|e ?(kin|bin|b|k)|(\w+ )?energy( ev| kev)?|energie"
    r"|wave ?(length|number)s?( nm| cm 1)?|wave|wellen(länge|zahl)|lambda|λ"
    r"|(raman ?|chemical )?shift|velocity|frequency|freq|ppm|(2|two) ?(theta|θ)|angle|m z|mass"
    r"|(nano|micro)meters|tth|2 ?th|(rel )?1 cm|wave ?len"
)
_SPREAD = (
    r"err|errors?|sigma|sd|std|stdev|stddev|stderr|std dev|standard deviation"
    r"|uncertainty|uncertainties|esd|σ|±"
)
_PATTERNS = {
    "censored": r"censored",
    "x error": rf"dx|({_AXIS}) ?({_SPREAD})|({_SPREAD}) ({_AXIS})",
    "error": rf"(.* )?({_SPREAD})( \D*)?|[de]y|y({_SPREAD})",
    "incident": r"(incident|i ?0|io|izero)( counts| photons| intensity)?|n incident",
    "absorbed": r"absorbed( counts| photons)?|n absorbed",
    "transmitted": r"transmitted( counts| photons| intensity)?|n transmitted",
    "itrans": r"i ?trans|it|i1",
    "fluorescence": r"i ?fluor?|if",
    "reference": r"(i ?|mu|norm)ref(er)?",
    "transmittance": r"% ?t|t ?%|(% ?|percent )?(transmittance|transmission|trans)( ?%| percent)?",
    "counter": r"index|idx|no|nr|row|point|pixel|channel|chan|ch|unnamed 0",
    "x": rf"{_AXIS}|e",
    "y": r"y|(.* )?(intensity|counts?|absorbance)|abs|absorption|cps|signal|od|mu|xmu|μ"
    r"|(mu|norm)(trans|fluor)|norm|counts s",
}
_ROLES = {role: re.compile(pattern) for role, pattern in _PATTERNS.items()}
_SPREAD_WORD = re.compile(rf"(^| )({_SPREAD})(?= |$)")
# Quantities that often head a column, though they settle no role.
_COORDINATE = re.compile(
    r"time|t|temp(erature)?|pos(ition)?|depth|field|scan|frame|index|(\w+ )?[xyz]"
)
_QUANTITY = re.compile(r"\w|tof|theta|omega|flux|reflectance|fit|background|dark|raw|monitor|d\w")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[mk]?ev|[nµμumc]m|å|1/cm|cm\^?-1|cm⁻¹|mm/s|[kmgt]?hz|ppm|deg(rees?)?|°|m?s|%"
    r"|a\.? ?u\.?|arb\.?( ?u(nits?|\.)?)?|counts?(/s)?|cts|cps|photons|m?v|units?|-+|",
    re.IGNORECASE,
)
# `write_spectrum` states a role outright, as in "x: Raman shift".
_STATED = re.compile(r"([xy]): (.+)")


def bare_name(name: str) -> str:
    """The name without case, units or punctuation: "Raman_Shift (cm-1)" is "raman shift"."""
    text = _BRACKETS.sub(" ", name[:200].casefold())
    text = re.sub(r" / .*|/(k?ev|nm|cm.*)$| in \S+$", "", text)
    return " ".join(re.findall(r"[^\W_]+|[%±]", text))


def role_of(name: str) -> str:
    """A key of `_PATTERNS`, or "" for a name that says nothing."""
    if stated := _STATED.fullmatch(name):
        return stated[1]
    bare = bare_name(name)
    units = [bare_name(unit[1:-1]) for unit in _BRACKETS.findall(name[:200])]
    if "%" in name and bare in ("t", "y", ""):
        return "transmittance"
    if any(re.fullmatch(r"% ?t|t ?%|(% ?)?transmittance( ?%)?", unit) for unit in units):
        return "error" if _ROLES["error"].fullmatch(bare) else "transmittance"
    return next((role for role, pattern in _ROLES.items() if bare and pattern.fullmatch(bare)), "")


def roles_of(names: Sequence[str]) -> list[str]:
    roles = [role_of(name) for name in names]
    # E is an energy, except in the neutron scatterers' "X Y E".
    if [bare_name(name) for name in names[:3]] == ["x", "y", "e"]:
        roles[2] = "error"
    return roles


def error_subject(name: str) -> str:
    """The bare name of what a column of errors is about: "i0" for "i0_errors"; "" for "sd"."""
    return _SPREAD_WORD.sub("", bare_name(name)).strip()


def is_coordinate(name: str) -> bool:
    """Whether the name tells where or when a spectrum was taken."""
    return bool(_COORDINATE.fullmatch(bare_name(name)))


def is_quantity(name: str) -> bool:
    """Whether the name is one that a column may have, as opposed to a word of a remark."""
    return bool(
        role_of(name)
        or is_unit(name)
        or is_coordinate(name)
        or _QUANTITY.fullmatch(bare_name(name))
        or re.search(r"\w_\w|[(\[].*[)\]]", name[:200])
    )


def label_of(name: str) -> str:
    stated = _STATED.fullmatch(name)
    return stated[2] if stated else name


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def has_unit(name: str) -> bool:
    return bool(_BRACKETS.search(name[:200]))


def with_unit(name: str, unit: str) -> str:
    unit = unit.strip("- ")
    unit = unit[1:-1].strip("- ") if _BRACKETS.fullmatch(unit) else unit
    return f"{name} ({unit})" if name and unit else name or unit
