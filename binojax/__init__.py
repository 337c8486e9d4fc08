"""Bayesian spectral deconvolution and Quantified MaxEnt on JAX.

Names load on first use, so that importing the package costs nothing and changes no JAX setting.
"""

from importlib import import_module
from typing import Any

_SUBPACKAGES = (
    "exchange",
    "maxent",
)
_NAMES_BY_MODULE = {
    "backend.cache": ("enable_cache",),
    "deconvolution.selection.compare": ("compare", "Comparison"),
    "deconvolution.fit": ("fit",),
    "deconvolution.summary.result": ("Fit", "Interval", "Result"),
    "errors": ("InputError",),
    "exchange.sample": ("Exchange",),
    "exchange.stopping": ("Status",),
    "io.model_file": ("read_model",),
    "io.results": ("load",),
    "model.backgrounds": (
        "Background",
        "Constant",
        "Linear",
        "Polynomial",
        "Spline",
        "Exponential",
        "Arctan",
        "Erf",
        "Shirley",
    ),
    "model.counting": ("Binomial", "Poisson", "BetaBinomial", "NegativeBinomial"),
    "model.model": ("Model",),
    "model.noise": ("Noise", "GaussianNoise", "CorrelatedNoise"),
    "model.shapes": (
        "Shape",
        "Gaussian",
        "Lorentzian",
        "Voigt",
        "PseudoVoigt",
        "Split",
        "Flexible",
        "DoniachSunjic",
        "Multiplet",
    ),
    "model.simulate": ("simulate",),
    "model.term": ("Shared",),
    "autodiff.data": ("Data",),
    "autodiff.evaluate": ("predict", "log_likelihood"),
    "autodiff.infer": ("infer", "Inference"),
    "io.series": ("read_series",),
    "series.series": ("Series",),
    "series.result": ("SeriesResult",),
    "study.series": ("fit_series",),
    "io.spectra": ("read", "read_all"),
    "model.spectrum": ("Spectrum",),
    "study.many": ("fit_many",),
    "study.outcome": ("load_study", "StudyResult"),
    "study.plan": ("Study",),
    "study.run": ("run_study",),
    "study.spec": ("read_study",),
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
