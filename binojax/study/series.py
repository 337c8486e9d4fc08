"""Fit a series, or what is left of it."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from binojax.deconvolution.fit import Progress, Settings, checked_settings
from binojax.errors import InputError
from binojax.exchange.driver import Driver, alone
from binojax.io.atomic import prepare_folder
from binojax.io.series import read_series
from binojax.model.model import Model
from binojax.model.spec import to_spec
from binojax.model.spectrum import Spectrum
from binojax.series.assemble import assemble
from binojax.series.families import choose_families
from binojax.series.member import Member
from binojax.series.result import OUTPUTS, SeriesResult
from binojax.series.series import Series
from binojax.series.together import fit_together
from binojax.study.cluster import as_finished
from binojax.study.many import Request, answer
from binojax.study.series_store import SeriesStore
from binojax.study.store import DATABASE, sole_writer

type Counting = Callable[[int, int], None]
type Fits = Generator[tuple[int, Member]]


def fit_series(
    series: Any,
    model: Model | None = None,
    peaks: int | Iterable[int] | None = None,
    *,
    shared: str | Iterable[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Counting | None = None,
    **settings: Any,
) -> SeriesResult:
    """Fit every spectrum on its own and track the peaks, or with `shared` fit them all jointly.

    A spectrum that cannot be read or fitted is marked, and the rest go on. `peaks` and the
    `settings` are those of `fit`.

    Args:
        series: what `read_series` returns or takes, such as a list of spectra.
        model: the families that it leaves open are chosen once, for all spectra.
        shared: the parameters that all spectra have in common, such as ("center", "fwhm"). The
            series then has one number of peaks and one free energy.
        out: a folder for the report. It keeps each finished fit, so the same call resumes.
        overwrite: fit all again, in place of what `out` holds.
        scheduler: the address of a dask scheduler, for separate fits.
        progress: called with the numbers of finished and of all spectra, at first and as they end.
    """
    checked, shared = checked_settings(peaks, **settings), checked_shared(shared, scheduler)
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, not {type(model).__name__}")
    model = model or Model()
    if not isinstance(series, Series):
        series = read_series(series, dips=bool(model.dips))
    with SeriesFit(series, model, shared, checked, out, overwrite) as work:
        result = work.run(scheduler, progress or (lambda done, total: None))
        work.write(result)
    return result


def checked_shared(shared: Any, scheduler: str | None) -> tuple[str, ...]:
    """Empty for separate fits. Whether the model has these names is known only later."""
    names = shared.split(",") if isinstance(shared, str) else [] if shared is None else shared
    names = list(names) if np.iterable(names) else [names]
    if not all(isinstance(one, str) and one.strip() for one in names):
        raise InputError(f"shared takes names of parameters, such as center,fwhm, not {shared!r}")
    if names and scheduler:
        raise InputError("a joint fit is one job, which runs here; leave out the scheduler")
    return tuple(dict.fromkeys(one.strip() for one in names))


def _usable(spectrum: Spectrum | InputError) -> Spectrum | InputError:
    if isinstance(spectrum, Spectrum) and not np.ptp(spectrum.y):
        return InputError(f"every value is {spectrum.y[0]:.7g}, as if nothing had been measured")
    return spectrum


async def _member(request: Request, driver: Driver) -> Member:
    """The samples end here, so that memory does not grow with them."""
    outcome = await answer(request, driver)
    if isinstance(outcome, InputError):
        return Member.failed(outcome)
    return await driver.work(Member.of, outcome)


class SeriesFit(ExitStack):
    """Holds the folder `out` while it is open. Entering refuses one that has other results."""

    def __init__(
        self,
        series: Series,
        model: Model,
        shared: tuple[str, ...],
        settings: Settings,
        out: str | os.PathLike[str] | None,
        overwrite: bool,
    ):
        super().__init__()
        self._series, self._model, self._shared, self._settings = series, model, shared, settings
        self._folder, self._overwrite = None if out is None else Path(out), overwrite
        self._store: SeriesStore | None = None
        self._spectra: dict[int, Spectrum] = {}
        self._members: dict[int, Member] = {}
        for index, one in enumerate(map(_usable, series)):
            if isinstance(one, Spectrum):
                self._spectra[index] = one
            else:
                self._members[index] = Member.failed(one)
        if not self._spectra:
            raise InputError(f"no spectrum can be fitted: {self._members[0].remarks['error']}")
        if shared and len(self._spectra) < 2:
            cause = "".join(f" ({one.remarks['error']})" for one in [*self._members.values()][:1])
            raise InputError(f"a joint fit needs at least two spectra, and has only one{cause}")

    def __enter__(self) -> Self:
        if folder := self._folder:
            prepare_folder(folder, OUTPUTS, self._overwrite or (folder / DATABASE).exists())
            recipe = self._settings._asdict()
            recipe |= {"model": to_spec(self._model), "open_shape": self._model.open_shape}
            recipe["shared"] = sorted(self._shared) or None
            with ExitStack() as opening:
                opening.enter_context(sole_writer(folder))
                self._store = SeriesStore(folder, recipe, self._spectra, self._overwrite)
                self.enter_context(opening.pop_all())
            self._members |= self._store.finished
        return self

    def run(
        self, scheduler: str | None, progress: Counting, status: Progress | None = None
    ) -> SeriesResult:
        """`status` follows a joint fit, as the `progress` of `fit` does."""
        total, store = len(self._series), self._store
        progress(len(self._members), total)
        if store and len(self._members) == total:
            return self._assembled(store.chosen)
        if status and self._shared:
            status("choosing the model", 0.0)
        arguments = list(self._spectra.values()), self._model, self._settings
        families, settings = alone(lambda driver: choose_families(driver, *arguments), many=True)
        if self._shared:
            spec, fits = self._joint(families.model, settings, status)
        else:
            spec, fits = families.spec, self._separate(families.model, settings, scheduler)
        chosen = {"model": spec, "choices": families.reasons}
        if store:
            store.begin(chosen)
        with closing(fits):
            for index, member in fits:
                self._members[index] = member
                if store and "error" not in member.remarks:
                    store.add(index, member)
                progress(len(self._members), total)
        return self._assembled(chosen)

    def _joint(
        self, model: Model, settings: Settings, status: Progress | None
    ) -> tuple[dict[str, Any], Fits]:
        arguments = self._spectra, model, self._shared, settings, status
        members, spec = alone(lambda driver: fit_together(driver, *arguments))
        return spec, (one for one in members.items())

    def _separate(self, model: Model, settings: Settings, scheduler: str | None) -> Fits:
        requests = [
            Request(index, spectrum, model, settings)
            for index, spectrum in self._spectra.items()
            if index not in self._members
        ]
        with closing(as_finished(_member, requests, scheduler)) as stream:
            yield from ((request.key, member) for request, member in stream)

    def _assembled(self, chosen: dict[str, Any]) -> SeriesResult:
        members = [self._members[index] for index in range(len(self._series))]
        about = chosen["model"], chosen["choices"], self._settings._asdict()
        return assemble(self._series, members, *about, self._shared)

    def write(self, result: SeriesResult) -> None:
        if self._folder:
            result.report(self._folder, overwrite=True)
