"""Replica exchange and free energy for any prior and log-likelihood. Knows no spectra.

The package is also the function: `binojax.exchange(...)` is `binojax.exchange.sample.sample(...)`.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    """Importing a submodule binds the package to `binojax.exchange`, over any function there."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return import_module(f"{__name__}.sample").sample(*args, **kwargs)


sys.modules[__name__].__class__ = _CallablePackage
