"""A series and one complete model, made ready for the compiled programs."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from binojax.deconvolution.baseline import integrable
from binojax.deconvolution.likelihood import Likelihood, padded_size
from binojax.deconvolution.problem import Problem, needs_float64, sampled_part
from binojax.deconvolution.selection.choose import settled
from binojax.deconvolution.spacing import Spacing
from binojax.errors import InputError
from binojax.model.backgrounds import Exponential, Linear, Series, Spline
from binojax.model.forward import Forward, background_names
from binojax.model.model import Model
from binojax.model.scales import Scales
from binojax.model.spectrum import Spectrum
from binojax.series.joint.chart import Chart
from binojax.series.joint.hierarchy import Hierarchy, with_linear_heights
from binojax.series.joint.integral import Tile
from binojax.series.joint.sharing import Sharing, single_names

# Spectra in one call, so that series of any length share a program.
TILE = 16
_SAME_WINDOW = 0.01  # of the span, by which the spectra's ends may differ


def _overall(each: Sequence[Scales]) -> Scales:
    low, high, spacing, level, amplitude, height, scatter = np.array(
        list(map(dataclasses.astuple, each))
    ).T
    return Scales(
        low=low.min(),
        high=high.max(),
        spacing=spacing.min(),
        level=float(np.median(level)),
        amplitude=amplitude.max() + np.ptp(level),
        height=height.max(),
        scatter=float(np.median(scatter)),
    )


class Stated:
    """The spectra as the noise model sees them, and the model with priors for the whole series."""

    def __init__(self, spectra: Sequence[Spectrum], model: Model):
        kinds = [(one.quantity, one.error is None, one.incident is None) for one in spectra]
        needs = (
            "are of one quantity",
            "all have errors, or none",
            "all have incident counts, or none",
        )
        for what, values in zip(needs, zip(*kinds, strict=True), strict=True):
            if len(set(values)) > 1:
                raise InputError(
                    f"a joint fit needs spectra that {what}; read them alike or fit them separately"
                )
        self.spectra, model = (
            [settled(one, model)[0] for one in spectra],
            settled(spectra[0], model)[1],
        )
        assert model.absorption
        self.each = [Scales.of(one, model.absorption) for one in self.spectra]
        self.scales = _overall(self.each)
        self.model = model.completed(self.scales)

    @property
    def needs_float64(self) -> bool:
        """The spectra's roundings add up, as if each had less noise."""
        root = len(self.spectra) ** 0.5
        return any(
            needs_float64(one, dataclasses.replace(own, scatter=own.scatter / root), self.model)
            for one, own in zip(self.spectra, self.each, strict=True)
        )


def _spline(stated: Stated, shared: Sequence[str]) -> Spline | None:
    """The one to integrate out in closed form, as a separate fit would."""
    terms, owners = stated.model.background or (), {name.partition(".")[0] for name in shared}
    found = [integrable(one, stated.model, Spline) for one in stated.spectra]
    if not isinstance(spline := found[0], Spline) or None in found:
        return None
    return None if background_names(terms)[terms.index(spline)] in owners else spline


def _check_windows(stated: Stated, shared: Sequence[str]) -> None:
    """These backgrounds count x from each spectrum's own window, but for a slope and a rate."""
    ends = np.array([one.x[[0, -1]] for one in stated.spectra])
    if np.ptp(ends, 0).max() <= _SAME_WINDOW * stated.scales.span:
        return
    terms = stated.model.background or ()
    by_name = dict(zip(background_names(terms), terms, strict=True))
    for name in shared:
        owner, _, parameter = name.partition(".")
        is_relative = isinstance(by_name.get(owner), Linear | Series | Exponential)
        if is_relative and parameter not in ("slope", "rate"):
            raise InputError(
                f"cannot share {name!r}: it refers to a spectrum's window, and the windows differ;"
                " give all spectra one window, or leave it to each"
            )


def _stackable(likelihoods: list[Likelihood]) -> list[Likelihood]:
    """With the same keys of data, though only some spectra may have censored points."""
    blank = {name: 0 * one for each in likelihoods for name, one in each.data.items()}
    return [dataclasses.replace(one, data=blank | one.data) for one in likelihoods]


class JointProblem:
    """`forward` spans the windows of all spectra, and serves what depends on the priors
    alone. `constant` is the part of the free energy that the programs leave out."""

    def __init__(
        self, stated: Stated, shared: Sequence[str], weights: Sequence[np.ndarray] | None = None
    ):
        self.spectra, self.model, self.scales = stated.spectra, stated.model, stated.scales
        self.integrated = _spline(stated, shared)
        sampled, size = sampled_part(self.model, self.integrated), max(map(len, self.spectra))
        window = np.array([self.scales.low, self.scales.high])
        forward = Forward.of(sampled, window, len(window))
        if not forward.peak.free:
            raise InputError("every parameter of the peak is fixed or shared; free at least one")
        self.sharing = Sharing.of(forward, shared)
        _check_windows(stated, shared)
        is_spaced = self.model.separation or self.model.cut_lines
        own = {single_names(forward)[index] for index in self.sharing.own_singles}
        if is_spaced and (loose := sorted(own & {"center", "fwhm", "height"})):
            raise InputError(
                f"separation and cut_lines need a typical {loose[0]}, which all peaks share but the"
                f" spectra do not; add {loose[0]} to shared, or turn those two off"
            )
        spacing = Spacing.of(self.model, forward.axis.half_span) if is_spaced else None
        self.hierarchy = jax.device_put(
            Hierarchy(forward, self.sharing, np.float64(self.scales.height), spacing)
        )
        self.forward, self.spacing, self.chart = forward, spacing, Chart(forward)

        forwards: dict[bytes, Forward] = {}
        self.constant, likelihoods = 0.0, []
        for index, spectrum in enumerate(self.spectra):
            if (grid := spectrum.x.tobytes()) not in forwards:
                on_grid = Forward.of(sampled, spectrum.x, padded_size(size))
                forwards[grid] = with_linear_heights(on_grid, self.sharing, self.scales.height)
            weight = None if weights is None else weights[index]
            setting = stated.each[index], weight, self.integrated, forwards[grid]
            problem = Problem(spectrum, self.model, *setting)
            self.constant += float(problem.constant)
            likelihoods.append(jax.device_get(problem.likelihood))
        self.middles = [float(forwards[one.x.tobytes()].axis.middle) for one in self.spectra]
        self.likelihoods = _stackable(likelihoods)
        self.tiles = [self._tile(start) for start in range(0, len(self.spectra), TILE)]

    def _tile(self, start: int) -> Tile:
        some = self.likelihoods[start : start + TILE]
        stacked = jax.tree.map(lambda *each: np.stack(each), *(some * TILE)[:TILE])
        return jax.device_put(Tile(stacked, np.int32(len(some)), self.sharing))

    def log_mass(self, peaks: int) -> float:
        """What `spacing` leaves of the prior, which the programs do not renormalise."""
        assert self.model.peak
        middle = float(self.forward.axis.middle)
        return self.spacing.log_mass(self.model.peak, middle, peaks) if self.spacing else 0.0
