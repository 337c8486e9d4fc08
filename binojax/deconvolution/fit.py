"""From a spectrum to the number of peaks."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from binojax.backend.executor import Executor
from binojax.deconvolution.baseline import integrable
from binojax.deconvolution.problem import MAX_PEAKS, Problem, needs_float64
from binojax.deconvolution.selection.choose import Choice, choose
from binojax.deconvolution.selection.search import Search
from binojax.deconvolution.summary.pressed import pressed_parameters
from binojax.deconvolution.summary.result import Result
from binojax.deconvolution.summary.summarise import summarise
from binojax.errors import InputError
from binojax.exchange.settings import DEFAULT_MAX_SWEEPS, PRECISIONS, check_budget, is_whole
from binojax.model.backgrounds import Spline
from binojax.model.model import Model
from binojax.model.scales import Scales
from binojax.model.spec import to_spec
from binojax.model.spectrum import Spectrum

MIN_POINTS = 8
MAX_POINTS = 200_000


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
    executor: Executor | None = None,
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
        executor: where the programs run; by default on all cores.
    """
    if not isinstance(spectrum, Spectrum):
        raise InputError(f"fit takes a Spectrum, not {type(spectrum).__name__}; see binojax.read")
    if not isinstance(model, Model | None):
        raise InputError(
            f"model must be a Model, not {type(model).__name__}; see binojax.read_model"
        )
    wanted = check_settings(peaks, tolerance, seed, max_sweeps, precision)
    most = _most_peaks(spectrum, wanted)
    executor, report = executor or Executor(), progress or (lambda status, done: None)
    key = np.array(divmod(int(seed), 2**32), np.uint32)

    if precision == "auto":
        wide = jax.enable_x64.value or needs_float64(spectrum, Scales.of(spectrum, "none"))
        precision = "float64" if wide else "float32"
    with jax.enable_x64(precision == "float64"):
        report("choosing the model", 0.0)
        choice = choose(spectrum, model or Model(), most, executor)
        spectrum, problem = choice.spectrum, _problem(choice)
        search = Search(problem, key, tolerance, max_sweeps, executor, report, choice.lines)
        faults = []
        # With as many parameters as points, a fit of unknown noise has no limit to its evidence.
        most = min(
            most,
            max(
                2, int(0.8 * len(spectrum) - problem.dimension(0)) // len(problem.forward.peak.free)
            ),
        )
        if wanted and problem.dimension(wanted[-1]) > len(spectrum):
            raise InputError(
                f"too few points: {len(spectrum)} for the {problem.dimension(wanted[-1])}"
                f" parameters of {wanted[-1]} peaks; widen the window or ask for fewer peaks"
            )
        if wanted:
            search.over(wanted)
        elif not search.around_best(most):
            faults.append(f"more peaks had not clearly lost by K={max(search.runs)}")
        report("summarising", 1.0)
        fits = dict(
            zip(search.runs, executor.map(lambda k: summarise(search, k), search.runs), strict=True)
        )
        pressed = pressed_parameters(problem.model, fits[search.best])
    faults += [f"K={k}: {fault}" for k, one in fits.items() for fault in one.faults]
    settings = {
        "peaks": wanted,
        "tolerance": float(tolerance),
        "seed": int(seed),
        "max_sweeps": int(max_sweeps),
        "precision": precision,
        "device": jax.default_backend(),
    }
    return Result(
        spectrum,
        to_spec(problem.model),
        fits,
        choice.reasons,
        pressed,
        tuple(faults),
        settings,
        choice.outliers,
        choice.imperfection or {},
    )


def _problem(choice: Choice) -> Problem:
    assert choice.model.absorption
    scales = Scales.of(choice.spectrum, choice.model.absorption)
    model = choice.model.completed(scales)
    spline = integrable(choice.spectrum, model, Spline)
    return Problem(choice.spectrum, model, scales, choice.weight, spline)


def check_settings(
    peaks: Any, tolerance: float, seed: int, max_sweeps: int, precision: str
) -> list[int] | None:
    """Refuse what no fit could use, and return the values of K that are asked for."""
    check_budget(tolerance, seed, max_sweeps)
    if precision not in PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    if peaks is None:
        return None
    listed = list(itertools.islice(peaks, 1000)) if np.iterable(peaks) else [peaks]
    if not listed or not all(is_whole(one, 0, MAX_PEAKS) for one in listed):
        raise InputError(f"peaks must be whole numbers from 0 to the limit of {MAX_PEAKS}")
    return sorted(set(map(int, listed)))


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
