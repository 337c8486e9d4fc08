"""Many measured spectra, fitted side by side."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from binojax.deconvolution.fit import Progress, Settings, checked_settings, fitting
from binojax.deconvolution.summary.result import Result
from binojax.errors import InputError
from binojax.exchange.driver import Driver
from binojax.io.spectra import read
from binojax.model.model import Model
from binojax.model.spectrum import Spectrum
from binojax.study.cluster import as_finished


class Request(NamedTuple):
    """`key` is the caller's own, to know the result by."""

    key: Any
    spectrum: Spectrum
    model: Model | None
    settings: Settings
    progress: Progress | None = None


async def answer(request: Request, driver: Driver) -> Result | InputError:
    try:
        return await fitting(driver, *request[1:])
    except InputError as error:
        return error


def fit_many(
    spectra: Iterable[Spectrum | str | os.PathLike[str]],
    model: Model | None = None,
    peaks: int | Iterable[int] | None = None,
    *,
    scheduler: str | None = None,
    **settings: Any,
) -> Iterator[tuple[int, Result | InputError]]:
    """Yield each spectrum's index and its result, as soon as that is finished.

    A spectrum that cannot be read or fitted yields its error, and the rest go on. `spectra` is
    consumed as room frees up. `scheduler` is the address of a dask scheduler.
    """
    if isinstance(spectra, str | os.PathLike | Spectrum):
        raise InputError("fit_many takes a list of spectra or files; for one, use binojax.fit")
    checked = checked_settings(peaks, **settings)
    unreadable: list[tuple[int, InputError]] = []

    def requests() -> Iterator[Request]:
        for index, one in enumerate(spectra):
            try:
                dips = bool(model and model.dips)
                spectrum = one if isinstance(one, Spectrum) else read(one, dips=dips)
            except InputError as error:
                unreadable.append((index, error))
            else:
                yield Request(index, spectrum, model, checked)

    def outcomes() -> Iterator[tuple[int, Result | InputError]]:
        with closing(as_finished(answer, requests(), scheduler)) as stream:
            for request, outcome in stream:
                while unreadable:
                    yield unreadable.pop(0)
                yield request.key, outcome
        yield from unreadable

    return outcomes()
