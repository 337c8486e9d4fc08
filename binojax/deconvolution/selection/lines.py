"""Find the lines with a model that admits its own error.

No textbook shape is exact, and on precise data the evidence would buy peaks to mend it. Here the
lines have a flexible shape, keep apart, and add a variance of their own to the noise. That variance
is taken from the lines found so far, and is the same for every K that is compared: taken from each
candidate's own peaks, it would reward cutting a line in two.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from binojax.deconvolution.selection import scatter
from binojax.deconvolution.selection.families import (
    AS_NAMED,
    STEP_KEYS,
    STEPS,
    Bench,
    Errors,
    Setup,
    background_family,
    reshaped,
)
from binojax.deconvolution.selection.screen import NOTHING, Trial
from binojax.deconvolution.thresholds import (
    BAND_CURVATURE,
    CLEAR_WIN,
    CUT_REACH,
    ERROR_REACH,
    FIRST_LOOK,
    HUMP_RATIO,
    KNOT_SPACING,
    SEPARATION,
    SPARE_WIDTH,
    WIDEST_BAND,
)
from binojax.model.backgrounds import MAX_KNOTS, Spline
from binojax.model.distributions import make
from binojax.model.scales import Scales
from binojax.model.shapes import Flexible, Shape
from binojax.model.term import Shared

_ROUNDS = 5
_TELLING_LINES = 3  # enough to show which way the lines point
_ROUGHNESSES = 10.0 ** np.arange(-5, 1)  # of a spline, in ranges of the signal
_EDGES = (-0.6, 0.0, 0.6, 1.2)  # where a step is first put, in half windows


class Found(NamedTuple):
    bench: Bench
    setup: Setup
    trial: Trial


def is_open(shape: Shape | None, parameter: str) -> bool:
    return shape is None or parameter in shape.missing()


def with_prior(shape: Shape, name: str, prior: Any) -> Shape:
    is_shared = isinstance(shape.settings.get(name), Shared)
    return shape.with_settings(shape.settings | {name: Shared(prior) if is_shared else prior})


def _steepness(trial: Trial) -> np.ndarray:
    """High for the main lines, and low for humps and for noise."""
    return np.abs(trial.lines["height"]) / np.sqrt(trial.lines["fwhm"])


def typical_width(trial: Trial, scales: Scales) -> float:
    if not trial.peaks:
        return WIDEST_BAND * scales.span / HUMP_RATIO
    weights = _steepness(trial)
    return float(np.quantile(trial.lines["fwhm"], 0.5, weights=weights, method="inverted_cdf"))


def _are_bands(trial: Trial) -> np.ndarray:
    curvature = np.abs(trial.lines["height"]) / trial.lines["fwhm"] ** 2
    return curvature > BAND_CURVATURE * curvature[_steepness(trial).argmax()]


def without_humps(trial: Trial, scales: Scales) -> Trial:
    """So that a baseline is chosen that can take their place."""
    is_narrow = trial.lines["fwhm"] < 0.8 * HUMP_RATIO * typical_width(trial, scales)
    return trial.keeping(is_narrow | _are_bands(trial)) if trial.peaks else trial


def widest_line(trial: Trial, scales: Scales) -> float:
    width = typical_width(trial, scales)
    widest = max(HUMP_RATIO * width, 2 * trial.lines["fwhm"][_are_bands(trial)].max())
    widest = max(min(widest, WIDEST_BAND * scales.span), 2 * width)
    return float(min(widest, scales.span))


def bounded(bench: Bench, shape: Shape, trial: Trial, is_final: bool = False) -> Shape:
    """With the priors that keep humps out and let cut lines in, where the user gave none."""
    scales, model = bench.scales, bench.model
    if is_open(model.peak, "center") and model.cut_lines:
        reach = CUT_REACH * WIDEST_BAND * scales.span
        centers = make("uniform", low=scales.low - reach, high=scales.high + reach)
        shape = with_prior(shape, "center", centers)
    follows_humps = not model.background or any(isinstance(t, Spline) for t in model.background)
    if is_open(model.peak, "fwhm") and follows_humps and trial.peaks:
        widest = widest_line(trial, scales)
        if is_final:
            # The baseline has been given whatever is much broader than the lines.
            widest = min(widest, SPARE_WIDTH * trial.lines["fwhm"].max())
        widths = make("loguniform", low=1.5 * scales.spacing, high=widest)
        shape = with_prior(shape, "fwhm", widths)
    return shape


def step_of(trial: Trial) -> dict[str, float]:
    """The parameters of the background's step, if it has one."""
    names = ((key, f"{step}.{key}") for step in STEPS for key in STEP_KEYS)
    return {key: float(trial.single[name]) for key, name in names if name in trial.single}


def allowance(bench: Bench, trial: Trial, size: float) -> np.ndarray:
    """The variance that an error of `size` in the lines' shape adds to each point.

    It reaches beyond a line's core, so that the wings do not decide the fit. It is smooth over a
    quarter of a width, so the points within that count as one.
    """
    x = bench.spectrum.x - (bench.scales.low + bench.scales.high) / 2
    lines = trial.lines
    if not bench.model.background and (step := step_of(trial)):
        # A real edge has no textbook shape either, and its tails reach over several widths.
        sizes = {"height": 2 * step["height"], "fwhm": 2 * step["width"]}
        lines = trial.adding(center=step["center"], **sizes).lines
    height, center, fwhm = (lines[key][:, None] for key in ("height", "center", "fwhm"))
    nearness = np.abs(height) / (1 + ((x - center) / (ERROR_REACH * fwhm)) ** 2)
    # A multiplet's further lines and the named components show only in the signal.
    local = np.maximum(nearness.sum(0), np.abs(trial.signal))
    quarter = (nearness * fwhm).sum(0) / np.maximum(4 * nearness.sum(0), 1e-300)
    ends = np.searchsorted(x, [x - 2 * quarter, x + 2 * quarter])
    slope = 1 - trial.mean if bench.model.absorption == "beer-lambert" else 1
    return (size * slope * local) ** 2 * np.maximum(np.diff(ends, axis=0)[0] / 4, 1)


def points_across(bench: Bench, trial: Trial) -> int:
    width = typical_width(trial, bench.scales)
    return max(round(width * len(bench.spectrum) / bench.scales.span), 1)


def _starts(trial: Trial, bench: Bench, background: str) -> list[Trial]:
    """Starts for a background. An edge has a mode at each end and at each step within."""
    kind = background.rpartition("+")[2]
    if kind not in STEPS:
        return [trial]
    span, known = bench.scales.span, step_of(trial)
    guesses = [{"center": edge * span / 2, "width": span / 6} for edge in _EDGES]
    return [
        trial._replace(single=trial.single | {f"{kind}.{key}": one for key, one in step.items()})
        for step in ([known] if known else guesses)
    ]


def _with_erf(bench: Bench, setup: Setup, trial: Trial) -> tuple[Setup, Trial]:
    """In place of an arctan step, if that is better."""
    name = setup.background.name.replace("arctan", "erf")
    if name == setup.background.name:
        return setup, trial
    other = setup._replace(background=background_family(name))
    found = best_of(bench, other, trial)
    return (other, found) if found.free_energy < trial.free_energy else (setup, trial)


def best_of(bench: Bench, setup: Setup, start: Trial) -> Trial:
    """`start` settled under another setup, less the lines that it no longer needs."""
    screen = bench.screen(setup)
    trials = map(screen.settled, _starts(start, bench, setup.background.name))
    trial = screen.pruned(min(trials, key=lambda trial: trial.free_energy))
    # Below zero, a background would cut off any line's wings for free.
    sinks = bench.is_sparse and not bench.model.dips and (trial.mean - trial.signal).min() < 0
    return trial._replace(free_energy=np.inf) if sinks else trial


def first_look(bench: Bench, errors: Errors | None) -> Found:
    """The plain lines on a parabola, and which way they point."""
    shape = reshaped(bench.model.peak, Flexible) if bench.has_open_shape else bench.model.peak
    assert shape
    spectrum = bench.spectrum
    blur = FIRST_LOOK * np.ptp(spectrum.y) * np.sqrt(max(len(spectrum) / 300, 1))
    noise = errors.sd**2 if errors else scatter.rough_variance(spectrum)
    setup = Setup(
        bounded(bench, shape, NOTHING),
        AS_NAMED,
        AS_NAMED if bench.model.background else background_family("polynomial2"),
        errors=errors,
        weight=noise / (noise + blur**2),
        separation=SEPARATION * bool(bench.model.imperfect),
    )

    def look(dips: bool) -> Found:
        pointed = dataclasses.replace(bench, model=bench.model.replace(dips=dips))
        screen = pointed.screen(setup)
        return Found(pointed, setup, screen.grown(screen.settled(NOTHING), _TELLING_LINES))

    found = look(bool(bench.model.dips))
    if bench.model.dips is None:
        down = look(True)
        found = down if down.trial.free_energy < found.trial.free_energy - CLEAR_WIN else found
    found = found._replace(trial=found.bench.screen(setup).grown(found.trial))
    return found if bench.model.background or found.trial.peaks < 2 else _on_an_edge(found)


def _on_an_edge(found: Found) -> Found:
    """The same with a step, if that takes the place of some lines and fits better."""
    bench, plain = found.bench, found.trial
    setup = found.setup._replace(background=background_family("polynomial2+arctan"))
    trial = best_of(bench, setup, NOTHING)
    bare = bench.screen(found.setup).settled(NOTHING).free_energy
    # An edge that could pass for the main lines explains most of what they do.
    if not bare - trial.free_energy > (bare - plain.free_energy) / 2:
        return found
    setup, trial = _with_erf(bench, setup, trial)
    trial = bench.screen(setup).grown(trial, plain.peaks - 1)
    return (
        Found(bench, setup, trial) if trial.free_energy < plain.free_energy - CLEAR_WIN else found
    )


def _splines(bench: Bench, trial: Trial) -> list[Spline]:
    """From stiff to supple."""
    scales, spacing = bench.scales, KNOT_SPACING * typical_width(trial, bench.scales)
    knots = int(
        np.clip(1 + scales.span / spacing, 2, min(MAX_KNOTS, max(len(bench.spectrum) // 6, 3)))
    )
    return [
        Spline(knots, **Spline(knots).wave_priors(one * scales.amplitude)) for one in _ROUGHNESSES
    ]


def _best_baseline(bench: Bench, setup: Setup, trial: Trial) -> tuple[Setup, Trial]:
    """How supple the baseline is, and whether it has a step."""
    named, smooth = bench.model.background, [setup]
    has_spline = not named or any(isinstance(one, Spline) and one.is_open for one in named)
    if has_spline and bench.integrates(setup.errors):
        trial = without_humps(trial, bench.scales) if is_open(bench.model.peak, "fwhm") else trial
        family = AS_NAMED if named else background_family("spline")
        smooth = [setup._replace(background=family, spline=one) for one in _splines(bench, trial)]
    elif not named:
        names = ("constant", "linear", "polynomial2", "polynomial3", "polynomial4")
        smooth = [setup._replace(background=background_family(name)) for name in names]

    def best(setups: list[Setup], start: Trial) -> tuple[int, Trial]:
        """From the most supple down, which lets the baseline take over from peaks."""
        trials: list[Trial] = []
        for one in reversed(setups):
            trials.append(best_of(bench, one, start))
            if trials[-1].free_energy > min(t.free_energy for t in trials) + 2 * CLEAR_WIN:
                break
            start = start._replace(single=trials[-1].single)
        index = int(np.argmin([one.free_energy for one in trials]))
        return len(setups) - 1 - index, trials[index]

    index, plain = best(smooth, trial)
    winner = smooth[index], plain
    # Shirley's step is that of scattered electrons, so an absorbance has none.
    steps: tuple[str, ...] = ("shirley", "arctan")[bench.spectrum.quantity != "signal" :]
    if setup.background.name.endswith("erf"):
        steps = ("erf",)
    for step in () if named else steps:
        stepped = [
            one._replace(background=background_family(f"{one.background.name}+{step}"))
            for one in smooth[max(index - 2, 0) : index + 1]
        ]
        place, found = best(stepped, trial)
        if found.free_energy < min(plain.free_energy - CLEAR_WIN, winner[1].free_energy):
            winner = stepped[place], found
    return _with_erf(bench, *winner)


def on_best_baseline(found: Found) -> Found:
    bench, setup, trial = found
    setup = setup._replace(peak=bounded(bench, setup.peak, trial))
    return Found(bench, *_best_baseline(bench, setup, trial))


def tolerant_lines(found: Found, size: float) -> Found:
    """Take the baseline, the noise and the allowance from the lines, and the lines from those,
    until the count stands."""
    counts = []
    for _ in range(_ROUNDS):
        bench, setup, trial = on_best_baseline(found)
        setup = _reweighed(bench, setup, trial, size)
        screen = bench.screen(setup)
        found = Found(bench, setup, screen.grown(screen.settled(trial)))
        counts.append(found.trial.peaks)
        if len(counts) > 2 and counts[-1] == counts[-2]:
            break
    return found


def _reweighed(bench: Bench, setup: Setup, trial: Trial, size: float) -> Setup:
    added, variance, errors = allowance(bench, trial, size), trial.variance, setup.errors
    if errors:
        residual, across = bench.spectrum.y - trial.mean, points_across(bench, trial)
        errors = errors._replace(
            sd=scatter.at_scale(bench.spectrum, residual, errors.sd, added, across)
        )
        variance = errors.sd**2
    return setup._replace(errors=errors, weight=variance / (variance + added))
