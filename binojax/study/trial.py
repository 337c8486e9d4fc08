"""One job: simulate a spectrum, fit it, and keep the few numbers that a study needs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from binojax.deconvolution.fit import checked_settings, fitting
from binojax.deconvolution.summary.identity import labelled_like
from binojax.deconvolution.summary.result import Fit, Interval, Result
from binojax.errors import InputError
from binojax.exchange.driver import Driver
from binojax.model.model import Model
from binojax.model.simulate import Simulated, simulate
from binojax.model.spec import from_spec
from binojax.study.plan import Job, Study


def _built(model: Model | Mapping[str, Any]) -> Model:
    return model if isinstance(model, Model) else from_spec(model)


def spectrum_of(job: Job) -> Simulated:
    truth = {name: one for name, one in job.simulation.items() if name != "model"}
    low, high = truth.pop("x")
    x = np.linspace(low, high, truth.pop("points"))
    peaks, incident = truth.pop("peaks", None), truth.pop("incident", None)
    model = _built(job.true_model)
    return simulate(model, x, peaks, truth=truth, incident=incident, seed=job.data_seed)


async def simulate_and_fit(job: Job, driver: Driver) -> tuple[Simulated, Result]:
    spectrum, model = await driver.work(lambda: (spectrum_of(job), _built(job.model)))
    settings = checked_settings(**job.settings, seed=job.fit_seed)
    return spectrum, await fitting(driver, spectrum, model, settings)


def rehearse(study: Study) -> None:
    """Refuse, before anything is stored, what would fail in job after job."""
    checked_settings(**study.settings)
    for name, model in study.models.items():
        try:
            _built(model)
        except InputError as error:
            raise InputError(f"models.{name}: {error}") from None
    for job in study.probes():
        spectrum_of(job)


def _estimates(found: Fit, truth: Mapping[str, Any]) -> Iterator[list[Any]]:
    """Rows of `statistics.Estimate`. The true peaks are labelled as one more sample would be."""
    truth = labelled_like(found, truth)
    for name in sorted(truth.keys() & found.samples.keys()):
        for index in np.ndindex(np.shape(truth[name])):
            draws, true = found.samples[name][(..., *index)], float(np.array(truth[name])[index])
            if np.ptp(draws) > 0:  # else the model fixes it
                interval = Interval.of(draws, found.map[name][index])
                peak = index[0] + 1 if index else None
                yield [name, peak, true, *interval, float(np.mean(draws < true))]


async def run_job(job: Job, driver: Driver) -> dict[str, Any]:
    """The record to store. Data that a model cannot explain are a finding, and stop nothing."""
    try:
        return await driver.work(_record, *await simulate_and_fit(job, driver))
    except InputError as error:
        return {"error": str(error)}


def _record(spectrum: Simulated, result: Result) -> dict[str, Any]:
    true_peaks, probability = len(spectrum.truth["center"]), result.probability
    # Taken at the true K whichever K won, so that selection does not bias the estimates.
    at_truth = result.fits.get(true_peaks)
    return {
        "true_peaks": true_peaks,
        "best_peaks": result.best_peaks,
        "faults": list(result.faults),
        "evidence": [
            [peaks, one.free_energy, one.free_energy_error, probability[peaks]]
            for peaks, one in result.fits.items()
        ],
        "estimates": list(_estimates(at_truth, spectrum.truth)) if at_truth else [],
    }
