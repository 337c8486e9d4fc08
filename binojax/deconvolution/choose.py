"""Choose whatever the user left open: the noise, the line shape and the background."""

import dataclasses

import numpy as np

from binojax.deconvolution import scatter
from binojax.deconvolution.families import (
    BACKGROUND_FAMILIES,
    RICH_BACKGROUND,
    SHAPE_FAMILIES,
    Family,
    error_factor,
    gaussian_families,
)
from binojax.deconvolution.problem import Problem
from binojax.deconvolution.screen import Screen, Trial
from binojax.errors import InputError
from binojax.execution import Executor
from binojax.model.counting import BetaBinomial, Binomial, NegativeBinomial, Poisson
from binojax.model.model import Model
from binojax.model.noise import CorrelatedNoise, GaussianNoise
from binojax.model.scales import Scales
from binojax.model.shapes import SHAPES, Multiplet, Shape, Split
from binojax.model.spectrum import Spectrum

CLEAR_WIN = 3.0
# Below the first, counts are far from Gaussian. Above the second, overdispersed counts cannot be
# told from Gaussian noise that grows like them, which costs a fifth as much.
_FEW_COUNTS, _MANY_COUNTS = 5, 1000


def _reshaped(peak: Shape | None, kind: type[Shape]) -> Shape:
    """A shape of another kind that keeps the priors of `peak`."""
    if isinstance(peak, Multiplet):
        return Multiplet(kind(), peak.lines, **peak.settings)
    return kind(**(peak.settings if peak else {}))


class _Contest:
    """Improves one aspect of the model at a time, with the others at their best so far."""

    def __init__(
        self,
        spectrum: Spectrum,
        model: Model,
        noises: tuple[Family, ...],
        most: int,
        executor: Executor,
    ):
        self.spectrum, self.model = spectrum, model
        self.options = {
            "noise": noises,
            "background": () if model.background else BACKGROUND_FAMILIES,
            "shape": SHAPE_FAMILIES if model.open_shape or not model.peak else (),
        }
        self.options = {aspect: families for aspect, families in self.options.items() if families}
        # A flexible start, so that a wrong shape or a slope does not pile up peaks from the outset.
        first = {"noise": 0, "background": 1, "shape": 2}
        self.chosen = {aspect: families[first[aspect]] for aspect, families in self.options.items()}
        self.reasons: dict[str, str] = {}
        self.screens = {
            scaling: Screen(self._rich_problem(scaling), most, executor)
            for scaling in {family.scaling for family in noises} or {"constant"}
        }
        self.trial = self._screen(self.chosen).best(self._held(self.chosen))
        # An aspect is tried again while another has changed since.
        pending = list(self.options)
        for _ in range(3 * len(pending)):
            if pending and self._improve(aspect := pending.pop(0)):
                pending += [
                    other for other in self.options if other != aspect and other not in pending
                ]

    def _rich_problem(self, scaling: str) -> Problem:
        model, spectrum = self.model, self.spectrum
        assert model.absorption
        model = model.replace(background=model.background or RICH_BACKGROUND)
        if "shape" in self.options:
            model = model.replace(peak=_reshaped(model.peak, Split))
        if "noise" in self.options:
            model = model.replace(noise=CorrelatedNoise(sigma=error_factor(spectrum)))
            if scaling == "counts":
                spectrum = dataclasses.replace(
                    spectrum, error=GaussianNoise(scaling).errors(spectrum)
                )
        scales = Scales.of(spectrum, self.model.absorption or "none")
        return Problem(spectrum, model.completed(scales), scales)

    def _screen(self, families: dict[str, Family]) -> Screen:
        return self.screens[families["noise"].scaling if "noise" in families else "constant"]

    @staticmethod
    def _held(families: dict[str, Family]) -> dict[str, float]:
        return {name: value for family in families.values() for name, value in family.held.items()}

    def _attempt(self, aspect: str, family: Family) -> Trial:
        families = self.chosen | {aspect: family}
        held, screen = self._held(families), self._screen(families)
        trial = screen.best(held, self.trial, tuple(self._held(self.chosen).keys() - held.keys()))
        if family.name == "correlated":
            residual = (self.spectrum.y - screen.mean(trial)) / np.asarray(
                screen.problem.likelihood.data["error"]
            )[: len(self.spectrum)]
            if not scatter.correlation_shows_at_fine_scale(
                residual, screen.value(trial, "noise.correlation")
            ):
                return trial._replace(free_energy=np.inf)
        return trial

    def _improve(self, aspect: str) -> bool:
        families = self.options[aspect]
        screen = self._screen(self.chosen)
        trials = screen.executor.map(lambda family: self._attempt(aspect, family), families)
        costs = [trial.free_energy for trial in trials]
        # A very broad peak is background under another name, with three more parameters.
        ranks = [
            family.rank + (3 * screen.broad_peaks(trial) if aspect == "background" else 0)
            for family, trial in zip(families, trials, strict=True)
        ]
        close = [index for index, cost in enumerate(costs) if cost <= min(costs) + CLEAR_WIN]
        winner = min(close, key=lambda index: (ranks[index], costs[index]))
        changed = families[winner] != self.chosen[aspect]
        self.chosen[aspect], self.trial = families[winner], trials[winner]
        simpler = [cost for cost, rank in zip(costs, ranks, strict=True) if rank < ranks[winner]]
        self.reasons[aspect] = f"nothing richer wins by {CLEAR_WIN:.0f} nats"
        if simpler and np.isfinite(min(simpler)):
            self.reasons[aspect] = (
                f"about {min(simpler) - costs[winner]:.0f} nats better than anything simpler"
            )
        return changed

    @property
    def mean(self) -> np.ndarray:
        return self._screen(self.chosen).mean(self.trial)

    def outcome(self) -> tuple[Model, dict[str, str]]:
        model = self.model
        if "shape" in self.chosen:
            model = model.replace(
                peak=_reshaped(model.peak, SHAPES[self.chosen["shape"].name]), open_shape=False
            )
        if "background" in self.chosen:
            model = model.replace(background=self.chosen["background"].name)
        return model, {
            aspect: f"{one.name}: {self.reasons[aspect]}" for aspect, one in self.chosen.items()
        }


def _with_noise(
    spectrum: Spectrum, model: Model, most: int, executor: Executor
) -> tuple[Model, dict[str, str]]:
    """Counts, if the data are whole numbers and scatter as counts do; else a Gaussian family."""
    if spectrum.quantity == "absorbed" and spectrum.error is None:
        spectrum.require_binomial()
    whole, remark = scatter.may_be_counts(spectrum), ""
    plain, dispersed = (
        (Poisson, NegativeBinomial) if spectrum.incident is None else (Binomial, BetaBinomial)
    )
    if whole:
        few, ratio = scatter.low_counts(spectrum) < _FEW_COUNTS, scatter.rough_dispersion(spectrum)
        if few or 0.3 < ratio < 4:
            contest = _Contest(spectrum, model.replace(noise=plain()), (), most, executor)
            ratio, differs = scatter.dispersion(spectrum, contest.mean)
            reason = f"the scatter's variance is {ratio:.2g} times that of counts"
            if differs and few and ratio > 1:
                contest = _Contest(spectrum, model.replace(noise=dispersed()), (), most, executor)
            if not differs or (few and ratio > 1):
                model, choices = contest.outcome()
                return model, {
                    "noise": f"{(dispersed if differs else plain).kind}: {reason}"
                } | choices
        remark = f"; the scatter's variance is {ratio:.2g} times that of counts"

    contest = _Contest(spectrum, model, gaussian_families(spectrum), most, executor)
    model, choices = contest.outcome()
    family = contest.chosen["noise"]
    like_counts = whole and family.name == "gaussian" and family.scaling == "counts"
    if like_counts and ratio > 1 and scatter.low_counts(spectrum) < _MANY_COUNTS:
        return model.replace(noise=dispersed()), choices | {
            "noise": dispersed.kind + ":" + remark[1:]
        }
    kind = CorrelatedNoise if family.name == "correlated" else GaussianNoise
    noise = kind(family.scaling, sigma=family.held.get("noise.sigma", error_factor(spectrum)))
    if family.scaling == "counts":
        remark += "; it grows with the signal as that of counts does"
    return model.replace(noise=noise), choices | {"noise": choices["noise"] + remark}


def settled(spectrum: Spectrum, model: Model) -> tuple[Spectrum, Model]:
    """What follows from the kind of data alone, whatever their values."""
    if isinstance(model.noise, Binomial) and spectrum.quantity == "log_ratio":
        spectrum.require_binomial()
        assert spectrum.incident is not None and spectrum.absorbed is not None
        fraction = spectrum.absorbed / spectrum.incident
        spectrum = dataclasses.replace(
            spectrum, y=fraction, quantity="transmitted", y_label="absorbed fraction"
        )
        model = model.replace(absorption=model.absorption or "beer-lambert")
    is_fraction = spectrum.quantity in ("absorbed", "transmitted")
    model = model.replace(absorption=model.absorption or ("clipped" if is_fraction else "none"))
    if isinstance(model.noise, GaussianNoise) and spectrum.error is not None:
        # Under correlation `sigma` is only the fresh part of the stated errors.
        sigma = error_factor(spectrum) if isinstance(model.noise, CorrelatedNoise) else 1.0
        model = model.replace(
            noise=model.noise.with_settings({"sigma": sigma} | model.noise.settings)
        )
    if isinstance(model.noise, Poisson):
        if spectrum.censored is not None:
            raise InputError(
                f"{model.noise.kind} noise cannot treat clipped points as censored; choose gaussian"
                " noise, exclude those points, or take them as measured with --clip off"
            )
        if spectrum.incident is not None and not isinstance(model.noise, Binomial):
            raise InputError(
                "with incident counts the signal is a fraction, which is not a Poisson count;"
                " choose binomial noise, or fit one column of counts with --y"
            )
    return spectrum, model


def choose(
    spectrum: Spectrum, model: Model, most: int, executor: Executor
) -> tuple[Spectrum, Model, dict[str, str]]:
    """The spectrum as the noise model sees it, the model with every family named, and why."""
    spectrum, model = settled(spectrum, model)
    if model.noise is None:
        return spectrum, *_with_noise(spectrum, model, most, executor)
    if model.background and model.peak and not model.open_shape:
        return spectrum, model, {}
    return spectrum, *_Contest(spectrum, model, (), most, executor).outcome()
