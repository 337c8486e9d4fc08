"""A result as the JSON object that `binojax fit --json` prints."""

import math
from collections.abc import Mapping
from typing import Any

from binojax.deconvolution.selection.compare import Comparison
from binojax.deconvolution.summary.result import Result
from binojax.report.sections import remedies


def strict(value: Any) -> Any:
    """In JSON's own types. It has no NaN or infinity, so those become null."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: strict(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [strict(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def record(result: Result, comparison: Comparison | None = None) -> dict[str, Any]:
    probability = result.probability
    fields = {
        "best_peaks": result.best_peaks,
        "converged": result.converged,
        **result.families,
        "absorption": result.model["absorption"],
        "dips": result.model["dips"],
        "points": len(result.spectrum),
        "models": [
            {
                "peaks": peaks,
                "free_energy": fit.free_energy,
                "free_energy_error": fit.free_energy_error,
                "probability": probability[peaks],
                "method": fit.method,
                "diagnostics": fit.diagnostics,
            }
            for peaks, fit in result.fits.items()
        ],
        "peaks": result.peaks,
        "components": result.components,
        "places": [{"component": label, "places": one} for label, one in result.places.items()],
        "cut": result.cut,
        "areas": [{"component": label, **one} for label, one in result.areas.items()],
        "centroid": result.centroid,
        "bands": result.bands,
        "parameters": result.parameters,
        "goodness": result.goodness,
        "misfit": result.misfit,
        "imperfection": result.imperfection,
        "outliers": result.outliers,
        "choices": result.choices,
        "pressed": result.pressed,
        "faults": result.faults,
        "remedies": remedies(result),
        "notes": result.spectrum.notes,
        "model": result.model,
        "settings": result.settings,
    }
    return strict(fields | ({"comparison": comparison.ranking} if comparison else {}))
