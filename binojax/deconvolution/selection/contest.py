"""The simplest exact model of some lines: its shape, background and noise."""

import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from binojax.backend.threads import side_by_side
from binojax.deconvolution.selection import scatter
from binojax.deconvolution.selection.families import (
    AS_NAMED,
    RIGID_BACKGROUNDS,
    SHAPE_FAMILIES,
    Errors,
    Setup,
    background_family,
    reshaped,
)
from binojax.deconvolution.selection.lines import Found, best_of, bounded, points_across
from binojax.deconvolution.selection.screen import Trial
from binojax.deconvolution.thresholds import CLEAR_WIN, HOPELESS
from binojax.model.noise import MAX_CORRELATION
from binojax.model.scales import count_variance
from binojax.model.shapes import Split

_free_energy = operator.attrgetter("free_energy")


class _Entry(NamedTuple):
    name: str
    rank: int
    setup: Setup


class Contest:
    """Improves one aspect at a time, with the others at their best so far. No family gets more
    than `most` lines. `reasons` say why each winner won."""

    def __init__(self, start: Found, most: int, open_noise: bool):
        self.bench, self.most, self._smooth = start.bench, most, start.setup
        bench, peak = start.bench, start.bench.model.peak
        peak = reshaped(peak, Split) if bench.has_open_shape else peak
        assert peak
        self.setup = start.setup._replace(
            peak=bounded(bench, peak, start.trial),
            shape=SHAPE_FAMILIES[-1] if bench.has_open_shape else AS_NAMED,
            errors=None,
            weight=None,
            separation=0.0,
        )
        if open_noise:
            self.setup = self._noises(start.trial)[-1].setup
        self.trial, self.reasons = start.trial, dict[str, str]()
        self._aspects = ["shape"] * bench.has_open_shape
        self._aspects += ["background"] * (not bench.model.background) + ["noise"] * open_noise
        self._stale = set(self._aspects)
        if bench.has_open_shape:
            self.refine("shape")
        else:
            self.trial = best_of(bench, self.setup, start.trial)
            self.trial = bench.screen(self.setup).grown(self.trial, most)

    @property
    def found(self) -> Found:
        return Found(self.bench, self.setup, self.trial)

    @property
    def misfits(self) -> bool:
        """Whether the residuals on the lines are more than noise."""
        spectrum, trial, errors = self.bench.spectrum, self.trial, self.setup.errors
        if not trial.peaks:
            return False
        residual = (spectrum.y - trial.mean) / np.sqrt(trial.variance)
        residual = residual if spectrum.censored is None else residual * (spectrum.censored == 0)
        correlation = errors.correlation if errors else trial.single.get("noise.correlation", 0)
        on_lines = np.abs(trial.signal) > np.sqrt(trial.variance)
        across = points_across(self.bench, trial)
        return scatter.has_structure(residual, correlation, on_lines, across)

    def refine(self, *aspects: str) -> None:
        """An aspect is tried again while another has changed since."""
        for _ in range(2 * len(aspects)):
            if aspect := next((one for one in aspects if one in self._stale), None):
                self._stale.remove(aspect)
                if self._improve(aspect):
                    self._stale = set(self._aspects) - {aspect}

    def _noises(self, trial: Trial) -> list[_Entry]:
        """The likeliest comes last."""
        spectrum, setup = self.bench.spectrum, self.setup
        residual, shapes = spectrum.y - trial.mean, {"constant": np.ones(len(spectrum))}
        entries = []
        if spectrum.error is not None:
            shapes = {"constant": spectrum.error}
            entries = [_Entry("gaussian", 0, setup._replace(errors=Errors(spectrum.error)))]
        elif spectrum.quantity != "log_ratio" and spectrum.y.min() >= 0 and spectrum.y.any():
            shapes["counts"] = np.sqrt(count_variance(spectrum, trial.mean))
        sizes = {}
        for scaling, shape in shapes.items():
            z, quiet = residual / shape, trial.weight**2
            sd = shape * max(
                scatter.size(z, quiet), 1e-7 * self.bench.scales.amplitude / shape.mean()
            )
            rank = (scaling == "counts") + (spectrum.error is not None)
            errors = Errors(sd, False, 0.0, scaling)
            group = [_Entry("gaussian", rank, setup._replace(errors=errors))]
            if correlation := min(scatter.correlation(z, quiet), MAX_CORRELATION):
                errors = errors._replace(correlation=correlation)
                group.append(_Entry("correlated", rank + 2, setup._replace(errors=errors)))
            sizes[scatter.fine_energy(residual, shape, quiet) + rank * CLEAR_WIN] = group
        return entries + [one for key in sorted(sizes, reverse=True) for one in sizes[key]]

    def _entries(self, aspect: str) -> Iterator[_Entry]:
        if aspect == "noise":
            yield from self._noises(self.trial)
        elif aspect == "shape":
            for family in SHAPE_FAMILIES:
                yield _Entry(family.name, family.rank, self.setup._replace(shape=family))
        else:
            for name in dict.fromkeys((*RIGID_BACKGROUNDS, self._smooth.background.name)):
                family = background_family(name)
                yield _Entry(name, family.rank, self.setup._replace(background=family))

    def _grown(self, setup: Setup, trial: Trial, rival: float, hopeful: bool) -> Trial:
        """Line by line, while the gains could still catch the `rival`. A shape that lacks a line
        can be far behind and yet win, so it is `hopeful`."""
        gain = math.inf if hopeful else HOPELESS / 2
        screen = None
        if not math.isfinite(trial.free_energy):
            return trial
        while trial.peaks < self.most and trial.free_energy - 2 * gain < rival + CLEAR_WIN:
            screen = screen or self.bench.screen(setup)
            before, trial = trial, screen.grown(trial, trial.peaks + 1)
            if not (gain := before.free_energy - trial.free_energy):
                break
        return trial

    def _trials(self, setups: list[Setup], aspect: str) -> list[Trial]:
        def all_from(start: Trial) -> list[Trial]:
            return side_by_side(lambda one: best_of(self.bench, one, start), setups)

        trials, best = all_from(self.trial), math.inf
        if aspect == "noise":
            return trials
        for index in np.argsort([trial.free_energy for trial in trials]):
            trials[index] = self._grown(setups[index], trials[index], best, aspect == "shape")
            best = min(best, trials[index].free_energy)
        leader = min(trials, key=_free_energy)
        if aspect == "shape" and leader.peaks > self.trial.peaks:
            # One shape may have found a line that the others have missed.
            return [
                min(pair, key=_free_energy) for pair in zip(trials, all_from(leader), strict=True)
            ]
        return trials

    def _improve(self, aspect: str) -> bool:
        entries, before = list(self._entries(aspect)), self.setup
        trials = self._trials([one.setup for one in entries], aspect)
        costs, ranks = [trial.free_energy for trial in trials], [one.rank for one in entries]
        close = [index for index, cost in enumerate(costs) if cost <= min(costs) + CLEAR_WIN]
        winner = min(close, key=lambda index: (ranks[index], costs[index]))
        is_tied = aspect == "shape" and trials[winner].peaks and close[:2] == [0, 1]
        # Either's widths and areas would be too sure of themselves, so take what lies between.
        winner = 2 if is_tied else winner
        self.setup, self.trial = entries[winner].setup, trials[winner]
        simpler = [cost for cost, rank in zip(costs, ranks, strict=True) if rank < ranks[winner]]
        reason = f"nothing richer wins by {CLEAR_WIN:.0f} nats"
        if is_tied:
            reason = "the data cannot tell a gaussian from a lorentzian"
        elif simpler and np.isfinite(min(simpler)):
            reason = f"about {min(simpler) - costs[winner]:.0f} nats better than anything simpler"
        self.reasons[aspect] = f"{entries[winner].name}: {reason}"
        return _signature(self.setup) != _signature(before)


def _signature(setup: Setup) -> tuple:
    errors = setup.errors
    noise = errors and (errors.is_known, bool(errors.correlation), errors.scaling)
    return setup.shape.name, setup.background.name, noise
