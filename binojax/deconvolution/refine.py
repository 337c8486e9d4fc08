"""Going on from a result: its model as it was chosen, and each K from where its chains were."""

import numpy as np

from binojax.deconvolution.fit import Progress, checked_settings, fitting
from binojax.deconvolution.selection.choose import Choice
from binojax.deconvolution.selection.screen import NOTHING, Trial
from binojax.deconvolution.summary.result import Fit, Result
from binojax.errors import InputError
from binojax.exchange.driver import alone
from binojax.exchange.settings import DEFAULT_MAX_SWEEPS
from binojax.model.model import Model
from binojax.model.spec import from_spec

_LONGER = 4  # as half the error takes


def refine(
    result: Result,
    tolerance: float | None,
    max_sweeps: int | None,
    seed: int | None,
    progress: Progress | None,
) -> Result:
    before, model = result.settings, result.live_model or _stored_model(result)
    longer = min(max(_LONGER * before["max_sweeps"], DEFAULT_MAX_SWEEPS), 2**30)
    settings = checked_settings(
        before["peaks"],
        before["tolerance"] / (2 if result.converged else 1) if tolerance is None else tolerance,
        (before["seed"] + 1) % 2**64 if seed is None else seed,
        longer if max_sweeps is None else max_sweeps,
        before["precision"],
    )
    middle = result.spectrum.x[[0, -1]].mean()
    fits = sorted(result.fits.values(), key=lambda fit: fit.free_energy)
    choice = Choice(
        result.spectrum,
        model,
        result.choices,
        result.outliers,
        result.imperfection,
        result.weight,
        tuple(_mode(fit, middle) for fit in fits),
        is_stated=not (result.choices or result.imperfection),
    )
    return alone(lambda driver: fitting(driver, result.spectrum, model, settings, progress, choice))


def _stored_model(result: Result) -> Model:
    try:
        return from_spec(result.model)
    except InputError as error:
        raise InputError(
            f"a stored result does not hold a term or prior of your own ({error}); fit it again"
        ) from None


def _mode(fit: Fit, middle: float) -> Trial:
    values = {
        name: one - (middle if name.rpartition(".")[2] == "center" else 0)
        for name, one in fit.map.items()
    }
    heights = fit.samples["height"]
    lines = {name: one for name, one in values.items() if "." not in name}
    lines["doubt"] = heights.std((0, 1)) / np.abs(heights).mean((0, 1))
    single = {name: float(one) for name, one in values.items() if "." in name}
    return NOTHING._replace(lines=lines, single=single)
