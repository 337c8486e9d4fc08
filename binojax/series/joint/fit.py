"""From a series to its one number of peaks."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from binojax.deconvolution.fit import MAX_POINTS, MIN_POINTS, Progress, Settings
from binojax.deconvolution.problem import MAX_PEAKS
from binojax.deconvolution.selection.pace import Pace
from binojax.errors import InputError
from binojax.exchange.driver import Driver
from binojax.model.model import Model
from binojax.model.spec import to_spec
from binojax.model.spectrum import Spectrum
from binojax.series.joint.marginal import POINTS
from binojax.series.joint.outcome import Joint
from binojax.series.joint.pilot import Pilots, descend
from binojax.series.joint.problem import JointProblem, Stated
from binojax.series.joint.run import DRAWS, Run
from binojax.series.joint.search import Search
from binojax.series.joint.summary import summarise


async def fit_jointly(
    driver: Driver,
    spectra: list[Spectrum],
    model: Model,
    shared: tuple[str, ...],
    settings: Settings,
    progress: Progress | None = None,
    weights: Sequence[np.ndarray] | None = None,
) -> Joint:
    """One K and one free energy for all `spectra`, as a job of the driver.

    Args:
        model: with every family named. Open priors are completed from the whole series.
        shared: the parameters that all spectra have in common, named as in a result.
        weights: each spectrum's `Choice.weight`, without which a model cannot be `imperfect`.
    """
    _check(spectra, model, weights)
    pace = Pace(progress and functools.partial(driver.tell, progress))
    stated = await driver.work(Stated, spectra, model)
    if settings.precision == "auto":
        wide = driver.x64 or stated.needs_float64
        settings = settings._replace(precision="float64" if wide else "float32")
    driver = dataclasses.replace(driver, x64=settings.precision == "float64")
    problem = await driver.work(JointProblem, stated, shared, weights)
    most = _most_peaks(problem, settings.peaks)

    pace.report("looking for peaks", 0.0)
    pilots = await driver.work(Pilots, problem, np.random.default_rng([settings.seed, 0]))
    search = Search(pilots, driver, settings.tolerance, settings.seed, settings.max_sweeps, pace)
    faults = []
    if settings.peaks:
        await search.over(settings.peaks)
    elif not await search.around_best(most):
        faults.append(f"more peaks had not clearly lost by K={max(search.runs)}")
    faults += [f"K={k}: {fault}" for k in search.runs for fault in search.faults(k)]

    pace.report("summarising", 1.0)
    run, rng = search.runs[search.best], np.random.default_rng([settings.seed, 2])
    best, drawn = await driver.work(_best_and_drawn, run)
    return Joint(
        {peaks: one.estimate.free_energy for peaks, one in search.runs.items()},
        {peaks: search.error(peaks) for peaks in search.runs},
        search.best,
        tuple(faults),
        to_spec(problem.model),
        settings._asdict() | {"device": driver.aside.platform, "layout": "cpu"},
        *await driver.work(summarise, run.marginal, best, drawn, rng),
    )


def _best_and_drawn(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The spectra's coordinates at the best mode that the run knows of, and in its draws."""
    starts = run.points.joined(run.mode.taking(None)).taking(np.arange(1, POINTS + 1))
    drawn = np.concatenate(run.drawn)
    return descend(run.marginal, starts).modes[0], drawn[np.arange(DRAWS) * len(drawn) // DRAWS]


def _check(spectra: list[Spectrum], model: Model, weights: Sequence[np.ndarray] | None) -> None:
    if len(spectra) < 2:
        raise InputError(f"a joint fit needs at least two spectra, not {len(spectra)}")
    if not (model.peak and model.background and model.noise):
        raise InputError("a joint fit needs a model that names its peak, background and noise")
    if model.imperfect and weights is None:
        raise InputError(
            "a joint fit takes the lines' shape as exact, so its model cannot be imperfect;"
            " name the shape or set imperfect to false, or fit the spectra separately"
        )
    for number, spectrum in enumerate(spectra, 1):
        if len(np.unique(spectrum.x)) < MIN_POINTS or len(spectrum) > MAX_POINTS:
            raise InputError(
                f"{spectrum.name or f'spectrum {number}'} has {len(spectrum):,} points, where a fit"
                f" takes {MIN_POINTS} distinct ones to {MAX_POINTS:,}; change the window or leave"
                " that spectrum out"
            )


def _most_peaks(problem: JointProblem, wanted: list[int] | None) -> int:
    """That the longest spectrum could determine."""
    points, sharing = max(len(np.unique(one.x)) for one in problem.spectra), problem.sharing
    most = min(MAX_PEAKS, max(int(0.8 * points - sharing.singles) // sharing.columns, 1))
    if wanted and wanted[-1] > most:
        raise InputError(
            f"too few points: {points} in a spectrum can determine {most} peaks, not {wanted[-1]};"
            " widen the window or ask for fewer peaks"
        )
    return most
