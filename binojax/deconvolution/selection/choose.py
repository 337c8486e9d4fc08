"""Choose whatever the user left open, and whether the lines' shape can be taken as exact."""

import dataclasses
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from binojax.deconvolution.selection import artefacts, scatter
from binojax.deconvolution.selection.contest import Contest
from binojax.deconvolution.selection.families import Bench, Errors, error_factor, reshaped
from binojax.deconvolution.selection.lines import (
    Found,
    bounded,
    first_look,
    is_open,
    on_best_baseline,
    step_of,
    tolerant_lines,
)
from binojax.deconvolution.selection.screen import Trial
from binojax.deconvolution.thresholds import (
    CLEAR_WIN,
    EXACT_SEPARATION,
    FEW_COUNTS,
    MANY_COUNTS,
    SEPARATION,
    SHAPE_ERROR,
    SIGNIFICANT,
)
from binojax.errors import InputError
from binojax.model.backgrounds import Spline
from binojax.model.counting import BetaBinomial, Binomial, NegativeBinomial, Poisson
from binojax.model.model import Model
from binojax.model.noise import CorrelatedNoise, GaussianNoise, Noise
from binojax.model.scales import smoothed
from binojax.model.shapes import SHAPES, Flexible
from binojax.model.spectrum import Spectrum


class Choice(NamedTuple):
    """The spectrum as the noise model sees it, and the model with every family named.

    `reasons`, `outliers` and `imperfection` are for the result. `weight` is the likelihood's, and
    `modes` are to start from, the best first. The model `is_stated` if no screen was needed.
    """

    spectrum: Spectrum
    model: Model
    reasons: dict[str, str]
    outliers: tuple[dict[str, float], ...] = ()
    imperfection: dict[str, Any] | None = None
    weight: np.ndarray | None = None
    modes: tuple[Trial, ...] = ()
    is_stated: bool = False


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
        sigma = error_factor() if isinstance(model.noise, CorrelatedNoise) else 1.0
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


def _switched(spectrum: Spectrum, model: Model) -> Model:
    """With every switch set that needs no fit. What the user has stated is taken as stated."""
    peak, y = model.peak, smoothed(spectrum.y)
    is_named = peak and not model.open_shape
    # A named model is fitted without any screen unless the data give a reason for one.
    is_complete = is_named and model.background and model.noise
    middle, noise = np.median(y), SIGNIFICANT * np.sqrt(scatter.rough_variance(spectrum).mean())
    may_dip = spectrum.quantity == "signal" and is_open(peak, "height") and not model.components
    may_dip = may_dip and (not is_complete or middle - y.min() > max(noise, (y.max() - middle) / 2))
    may_be_cut = not is_complete or np.abs(y[[0, -1]] - middle).max() > noise
    usual = {
        "dips": None if may_dip else False,
        "imperfect": not is_named,
        "outliers": is_open(peak, "fwhm"),
        "cut_lines": bool(is_open(peak, "center") and may_be_cut),
    }
    return model.replace(**{key: one for key, one in usual.items() if getattr(model, key) is None})


def _counting(spectrum: Spectrum) -> tuple[type[Noise], type[Noise]]:
    return (Poisson, NegativeBinomial) if spectrum.incident is None else (Binomial, BetaBinomial)


def _rough_errors(spectrum: Spectrum) -> Errors:
    variance = scatter.rough_variance(spectrum)
    is_flat = spectrum.error is not None or not np.ptp(variance)
    return Errors(np.sqrt(variance), scaling="constant" if is_flat else "counts")


def _first_look(bench: Bench) -> Found:
    """Under Gaussian noise, which is cheapest, unless the noise is named or far from it."""
    spectrum, model = bench.spectrum, bench.model
    if model.noise:
        if not _is_plain(model.noise):
            return first_look(bench, None)
        errors = model.noise.errors(spectrum)
        sd = errors * np.median(_rough_errors(spectrum).sd / errors)
        return first_look(bench, Errors(sd, scaling=model.noise.scaling))
    if scatter.may_be_counts(spectrum):
        least, (plain, dispersed) = scatter.low_counts(spectrum), _counting(spectrum)

        def look(noise: type[Noise]) -> Found:
            return first_look(dataclasses.replace(bench, model=model.replace(noise=noise())), None)

        # A fraction can saturate, however many photons there are.
        if least < FEW_COUNTS or (plain is Binomial and scatter.may_scatter_as_counts(spectrum)):
            ratio, differs = scatter.dispersion(spectrum, (found := look(plain)).trial.mean)
            if not differs or (ratio > 1 and least < MANY_COUNTS):
                return look(dispersed) if differs else found
    return first_look(bench, _rough_errors(spectrum))


def _exact_noise(found: Found, reason: str) -> tuple[Noise, str]:
    """Counts, if the data are whole numbers and scatter as counts do; else a Gaussian family."""
    spectrum, errors = found.bench.spectrum, found.setup.errors
    has_spline = any(isinstance(one, Spline) for one in found.bench.background(found.setup))
    if scatter.may_be_counts(spectrum):
        ratio, differs = scatter.dispersion(spectrum, found.trial.mean)
        remark = f"the scatter's variance is {ratio:.2g} times that of counts"
        if not errors:
            assert found.bench.model.noise
            return found.bench.model.noise, f"{found.bench.model.noise.kind}: {remark}"
        grows = errors.scaling == "counts" and not errors.correlation
        overdispersed = grows and ratio > 1 and scatter.low_counts(spectrum) < MANY_COUNTS
        # A spline is integrated out, which takes Gaussian noise.
        if not has_spline and (not differs or overdispersed):
            kind = _counting(spectrum)[differs]
            return kind(), f"{kind.kind}: {remark}"
        reason += f"; {remark}"
    assert errors
    if errors.scaling == "counts":
        reason += "; it grows with the signal as that of counts does"
    sigma = None if spectrum.error is None else 1.0 if errors.is_known else error_factor()
    if not errors.correlation:
        return GaussianNoise(errors.scaling, sigma=sigma), reason
    correlation = errors.correlation if has_spline else None
    return CorrelatedNoise(errors.scaling, sigma=sigma, correlation=correlation), reason


def _named(found: Found, user: Model) -> tuple[Model, dict[str, str]]:
    """All but the noise. Centres may leave the window only if one was found about to."""
    bench, setup, trial = found
    model, reasons = bench.model, {}
    beyond = np.abs(trial.lines["center"]) + trial.lines["fwhm"] / 4 > bench.scales.span / 2
    cut_lines = bool(user.cut_lines or (model.cut_lines and beyond.any()))
    peak = model.peak
    if bench.has_open_shape:
        peak = reshaped(peak, SHAPES[setup.shape.name or Flexible.kind])
    assert peak
    bench = dataclasses.replace(bench, model=model.replace(cut_lines=cut_lines))
    if model.dips and user.dips is None:
        reasons["direction"] = "dips: they explain more than as many peaks"
    changes = {"peak": bounded(bench, peak, trial, True), "background": bench.background(setup)}
    return bench.model.replace(**changes, open_shape=False), reasons


def _as_exact(contest: Contest, user: Model) -> Choice:
    model, reasons = _named(contest.found, user)
    reasons |= contest.reasons
    noise = user.noise
    if not noise:
        noise, reasons["noise"] = _exact_noise(contest.found, reasons.get("noise", ""))
    if model.imperfect and model.separation is None:
        # K is to count lines here too.
        model = model.replace(separation=EXACT_SEPARATION)
    model = model.replace(noise=noise, imperfect=False)
    # The screen's sigma may be a factor on other errors than the model's.
    single = {name: one for name, one in contest.trial.single.items() if name != "noise.sigma"}
    lines = contest.trial._replace(single=single)
    return Choice(contest.bench.spectrum, model, reasons, modes=(lines,))


def _as_imperfect(found: Found, user: Model, size: float, exact: dict[str, Any]) -> Choice:
    (bench, setup, trial), (model, reasons) = found, _named(found, user)
    if bench.has_open_shape:
        reasons["shape"] = "flexible: no exact shape fits these lines as well"
    if not user.background:
        reasons["background"] = f"{setup.background.name}: as stiff as the data allow"
        if step := step_of(trial):
            # Left free beside a spline and a flexible shape, a step trades places with the lines.
            *smooth, edge = bench.background(setup)
            center = (bench.scales.low + bench.scales.high) / 2 + step["center"]
            edge = edge.with_settings({"center": center, "width": step["width"]})
            model = model.replace(background=(*smooth, edge))
    if errors := setup.errors:
        sigma = np.median(errors.sd / GaussianNoise(errors.scaling).errors(bench.spectrum))
        model = model.replace(noise=GaussianNoise(errors.scaling, sigma=float(sigma)))
    if not user.noise:
        assert model.noise
        reasons["noise"] = f"{model.noise.kind}: as it shows beside the lines, on their scale"
    imperfection = {"size": size, "exact_peaks": None, "exact_is_bound": False} | exact
    separation = SEPARATION if model.separation is None else model.separation
    model = model.replace(imperfect=size, separation=separation)
    return Choice(bench.spectrum, model, reasons, (), imperfection, setup.weight, (trial,))


def _may_be_exact(contest: Contest, lines: int) -> bool:
    """An exact model must fit to the noise, with components that stand apart. The more its shape
    can bend, the further they must, since side by side such components can make up any line."""
    exact, rank = contest.trial, contest.setup.shape.rank
    # A step bends as readily as the richest shape.
    rank = -1 if step_of(exact) else rank
    least = (EXACT_SEPARATION, SEPARATION, np.inf)[rank if exact.peaks > lines else 0]
    return not contest.misfits and exact.distances().min(initial=np.inf) >= least


def _beats_flexible(contest: Contest, tolerant: Found) -> bool:
    """With no allowance for either. More lines must win clearly, and as many not lose clearly."""
    bench, exact = contest.bench, contest.trial
    has_more = exact.peaks > tolerant.trial.peaks
    if not bench.has_open_shape or not exact.peaks:
        return True
    rival = tolerant.setup._replace(errors=contest.setup.errors, weight=None)
    rivals = [rival, rival._replace(background=contest.setup.background)]
    flexible = min(bench.screen(one).settled(tolerant.trial).free_energy for one in rivals)
    return exact.free_energy < flexible + (-CLEAR_WIN if has_more else CLEAR_WIN)


def _screened(bench: Bench, user: Model) -> Choice:
    first, imperfect = _first_look(bench), bench.model.imperfect
    open_noise = first.bench.model.noise is None
    if not imperfect:
        contest = Contest(on_best_baseline(first), bench.most, open_noise)
        contest.refine("background", "noise", "shape")
        return _as_exact(contest, user)
    size = SHAPE_ERROR if imperfect is True else imperfect
    tolerant = tolerant_lines(first, size)
    if imperfect is not True:
        return _as_imperfect(tolerant, user, size, {})
    lines = tolerant.trial.peaks
    contest = Contest(tolerant, lines + 1 + lines // 2, open_noise)
    contest.refine("noise", "shape")
    if _may_be_exact(contest, lines):
        contest.refine("background", "noise", "shape")
        if _may_be_exact(contest, lines) and _beats_flexible(contest, tolerant):
            return _as_exact(contest, user)
    peaks = contest.trial.peaks
    exact = {"exact_peaks": peaks, "exact_is_bound": peaks >= contest.most}
    return _as_imperfect(tolerant, user, size, exact)


def _without_spikes(spectrum: Spectrum) -> tuple[Spectrum, tuple[dict[str, float], ...]]:
    bad = artefacts.spikes(spectrum)
    points = zip(spectrum.x[bad].tolist(), spectrum.y[bad].tolist(), strict=True)
    outliers = tuple({"x": x, "y": y} for x, y in points)
    return spectrum.subset(~bad, []) if outliers else spectrum, outliers


def _is_plain(noise: Noise | None) -> TypeGuard[GaussianNoise]:
    return type(noise) is GaussianNoise and not noise.settings


def choose(spectrum: Spectrum, user: Model, most: int) -> Choice:
    spectrum, model = settled(artefacts.without_copies(spectrum), user)
    if not model.noise and spectrum.quantity == "absorbed" and spectrum.error is None:
        spectrum.require_binomial()
    model, reasons = _switched(spectrum, model), {}
    spectrum, outliers = _without_spikes(spectrum) if model.outliers else (spectrum, ())
    has_open_errors = spectrum.error is None and (not model.noise or _is_plain(model.noise))
    if has_open_errors and artefacts.is_coarsely_rounded(spectrum):
        sigma = artefacts.rounding_error(spectrum)
        model = model.replace(noise=GaussianNoise("rounding", sigma=sigma))
        reasons["noise"] = f"gaussian: that of rounding to {artefacts.quantum(spectrum):.3g}"
    has_open_spline = any(isinstance(t, Spline) and t.is_open for t in model.background or ())
    bench = Bench(spectrum, model, most)
    is_named = model.background and model.noise and not (bench.has_open_shape or has_open_spline)
    may_be_cut = model.cut_lines and is_open(model.peak, "center")
    if is_named and not (model.imperfect or may_be_cut or model.dips is None):
        return Choice(spectrum, model, reasons, outliers, is_stated=True)
    choice = _screened(bench, user.replace(noise=model.noise))
    return choice._replace(reasons=choice.reasons | reasons, outliers=outliers)
