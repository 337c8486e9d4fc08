"""From a spectrum to the number of peaks."""

import asyncio
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.baseline import integrable
from binojax.deconvolution.problem import MAX_PEAKS, Problem, needs_float64
from binojax.deconvolution.selection.choose import Choice, choose
from binojax.deconvolution.selection.pace import Pace
from binojax.deconvolution.selection.pilots import Pilots
from binojax.deconvolution.selection.search import Search
from binojax.deconvolution.summary.pressed import pressed_parameters
from binojax.deconvolution.summary.result import INTERRUPTED, Result
from binojax.deconvolution.summary.summarise import summarise
from binojax.deconvolution.thresholds import MOST_PARAMETERS
from binojax.errors import InputError
from binojax.exchange.driver import Driver, alone
from binojax.exchange.settings import DEFAULT_MAX_SWEEPS, PRECISIONS, check_budget, is_whole
from binojax.model.backgrounds import Spline
from binojax.model.model import Model
from binojax.model.scales import Scales
from binojax.model.spec import to_spec
from binojax.model.spectrum import Spectrum

MIN_POINTS = 8
MAX_POINTS = 200_000
# Searches and summaries of up to this many points run on the CPU beside an accelerator.
_MOST_POINTS_ASIDE = 4096
_KEPT_BYTES_PER_POINT = 3000  # by the runs and links of a few K, with a spline

Progress = Callable[[str, float], None]


class Settings(NamedTuple):
    peaks: list[int] | None
    tolerance: float
    seed: int
    max_sweeps: int
    precision: str


def fit(
    spectrum: Spectrum,
    model: Model | None = None,
    peaks: int | Iterable[int] | None = None,
    *,
    tolerance: float = 0.2,
    seed: int = 0,
    max_sweeps: int = DEFAULT_MAX_SWEEPS,
    precision: str = "auto",
    progress: Callable[[str, float], None] | None = None,
) -> Result:
    """Find how many peaks `spectrum` holds, and their parameters.

    Args:
        model: whatever it leaves out, or all of it, is chosen from the data.
        peaks: exactly this many, or each of these. By default, until more and fewer clearly lose.
        tolerance: the standard error of F(K), in nats, to reach for every K that can win.
        seed: the same seed on the same device gives the same result.
        max_sweeps: the budget of each K. If it is too small, the result is marked as not converged.
        precision: "auto" is float32, unless the data need float64 or JAX is set to it.
        progress: called with a line of status and the share of the work done.

    Raises:
        KeyboardInterrupt: its `result` is what was known at Ctrl-C, or None if nothing was.
    """
    settings = checked_settings(peaks, tolerance, seed, max_sweeps, precision)
    return alone(lambda driver: fitting(driver, spectrum, model, settings, progress))


async def fitting(
    driver: Driver,
    spectrum: Spectrum,
    model: Model | None,
    settings: Settings,
    progress: Progress | None = None,
    choice: Choice | None = None,
) -> Result:
    """`fit` as a job of the driver. With a `choice`, nothing is left to choose."""
    driver, settings, most = prepared(driver, spectrum, model, settings)
    async with driver.room(_KEPT_BYTES_PER_POINT * len(spectrum)):
        return await _fitted(driver, spectrum, model, settings, progress, choice, most)


async def _fitted(
    driver: Driver,
    spectrum: Spectrum,
    model: Model | None,
    settings: Settings,
    progress: Progress | None,
    choice: Choice | None,
    most: int,
) -> Result:
    wanted, pace = settings.peaks, Pace(progress and functools.partial(driver.tell, progress))
    pace.report("choosing the model", 0.0)
    choice = choice or await driver.work(choose, spectrum, model or Model(), most)
    problem, points = await driver.work(_problem, choice), len(choice.spectrum)
    if wanted and problem.dimension(wanted[-1]) > points:
        raise InputError(
            f"too few points: {points} for the {problem.dimension(wanted[-1])}"
            f" parameters of {wanted[-1]} peaks; widen the window or ask for fewer peaks"
        )
    room = int(MOST_PARAMETERS * points - problem.dimension(0)) // len(problem.forward.peak.free)
    if choice.modes:
        pace.provisional(choice.modes[0].lines["center"] + problem.forward.axis.middle)
    pace.report("looking for peaks", 0.0)
    seed, modes = np.array(divmod(settings.seed, 2**32), np.uint32), choice.modes
    pilots = Pilots(problem, seed, {one.peaks: one for one in modes}, choice.is_stated)
    search, faults = Search(pilots, driver, settings.tolerance, settings.max_sweeps, pace), []
    try:
        if wanted:
            await search.over(wanted)
        elif not await search.around_best(min(most, max(2, room))):
            faults.append(f"more peaks had not clearly lost by K={max(search.runs)}")
    except asyncio.CancelledError:
        if not (driver.interrupted.is_set() and pilots.leader in search.runs):
            raise
        search.rank()
        faults.append(INTERRUPTED)

    pace.report("summarising", 1.0)
    each = asyncio.gather(*(driver.work(summarise, search, k) for k in search.runs))
    fits = {one.peaks: one for one in await driver.despite_interruption(each)}
    pressed = await driver.despite_interruption(
        driver.work(pressed_parameters, problem.model, fits[search.best])
    )
    faults += [f"K={k}: {fault}" for k, one in fits.items() for fault in one.faults]
    return Result(
        choice.spectrum,
        to_spec(problem.model),
        fits,
        choice.reasons,
        pressed,
        tuple(faults),
        settings._asdict() | {"device": driver.device.platform, "layout": driver.layout.name},
        choice.outliers,
        choice.imperfection or {},
        choice.weight,
        problem.model,
    )


def prepared(
    driver: Driver, spectrum: Spectrum, model: Model | None, settings: Settings
) -> tuple[Driver, Settings, int]:
    """In the precision that the data need, and with the most peaks that they can determine."""
    if not isinstance(spectrum, Spectrum):
        raise InputError(f"fit takes a Spectrum, not {type(spectrum).__name__}; see binojax.read")
    if not isinstance(model, Model | None):
        raise InputError(
            f"model must be a Model, not {type(model).__name__}; see binojax.read_model"
        )
    most = _most_peaks(spectrum, settings.peaks)
    if settings.precision == "auto":
        wide = driver.x64 or needs_float64(spectrum, Scales.of(spectrum, "none"), model or Model())
        settings = settings._replace(precision="float64" if wide else "float32")
    aside = driver.aside if len(spectrum) <= _MOST_POINTS_ASIDE else driver.device
    driver = dataclasses.replace(driver, x64=settings.precision == "float64", aside=aside)
    return driver, settings, most


def _problem(choice: Choice) -> Problem:
    assert choice.model.absorption
    scales = Scales.of(choice.spectrum, choice.model.absorption)
    model = choice.model.completed(scales)
    spline = integrable(choice.spectrum, model, Spline)
    return Problem(choice.spectrum, model, scales, choice.weight, spline)


def checked_settings(
    peaks: Any = None,
    tolerance: float = 0.2,
    seed: int = 0,
    max_sweeps: int = DEFAULT_MAX_SWEEPS,
    precision: str = "auto",
) -> Settings:
    """Refuse what no fit could use."""
    check_budget(tolerance, seed, max_sweeps)
    if precision not in PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    if peaks is not None:
        listed = list(itertools.islice(peaks, 1000)) if np.iterable(peaks) else [peaks]
        if not listed or not all(is_whole(one, 0, MAX_PEAKS) for one in listed):
            raise InputError(f"peaks must be whole numbers from 0 to the limit of {MAX_PEAKS}")
        peaks = sorted(set(map(int, listed)))
    return Settings(peaks, float(tolerance), int(seed), int(max_sweeps), precision)


def _most_peaks(spectrum: Spectrum, wanted: list[int] | None) -> int:
    """The most peaks that the points can determine, at three parameters each."""
    points = len(np.unique(spectrum.x))
    needed = max(MIN_POINTS, 3 * max(wanted or [0]) + 2)
    if points < needed:
        raise InputError(
            f"too few points: {points} distinct values of x, where this fit needs {needed};"
            " widen the window or ask for fewer peaks"
        )
    if len(spectrum) > MAX_POINTS:
        raise InputError(
            f"{len(spectrum):,} points are more than a fit's limit of {MAX_POINTS:,};"
            " choose a window or bin the data"
        )
    return min(MAX_PEAKS, (points - 2) // 3)
