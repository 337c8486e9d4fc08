"""Bayesian spectral deconvolution and Quantified MaxEnt on JAX.

Names load on first use, so that importing the package costs nothing and changes no JAX setting.
"""

from importlib import import_module
from typing import Any

_SUBPACKAGES = ("maxent",)
_NAMES_BY_MODULE = {
    "cache": ("enable_cache",),
    "errors": ("InputError",),
    "io.spectra": ("read", "read_all"),
    "model.spectrum": ("Spectrum",),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = [*_SUBPACKAGES, *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _MODULE_OF:
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
