"""Many measured spectra, fitted side by side."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from operator import length_hint
from typing import Any, NamedTuple

from binojax.backend.executor import Executor
from binojax.deconvolution.fit import check_settings, fit
from binojax.deconvolution.summary.result import Result
from binojax.errors import InputError
from binojax.exchange.settings import DEFAULT_MAX_SWEEPS
from binojax.io.spectra import read
from binojax.model.model import Model
from binojax.model.spectrum import Spectrum
from binojax.study.pool import as_finished


class Request(NamedTuple):
    """`key` is the caller's own, to know the result by. `settings` are keywords of `fit`."""

    key: Any
    spectrum: Spectrum
    model: Model | None
    settings: dict[str, Any]


def checked_settings(peaks: Any = None, **settings: Any) -> list[int] | None:
    """Refuse once what `fit` would refuse for every spectrum, and return the values of K."""
    usual: Any = {"tolerance": 1, "seed": 0, "max_sweeps": DEFAULT_MAX_SWEEPS, "precision": "auto"}
    return check_settings(peaks, **usual | settings)


def answer(request: Request, executor: Executor) -> Result | InputError:
    try:
        return fit(request.spectrum, request.model, **request.settings, executor=executor)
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
    """Yield each spectrum's index and what `fit` gives for it, as soon as that is finished.

    A spectrum that cannot be read or fitted yields its error, and the rest go on. `spectra` is
    consumed as room frees up. `scheduler` is the address of a dask scheduler.
    """
    if isinstance(spectra, str | os.PathLike | Spectrum):
        raise InputError("fit_many takes a list of spectra or files; for one, use binojax.fit")
    settings["peaks"] = checked_settings(peaks, **settings)
    unreadable: list[tuple[int, InputError]] = []

    def requests() -> Iterator[Request]:
        for index, one in enumerate(spectra):
            try:
                dips = bool(model and model.dips)
                spectrum = one if isinstance(one, Spectrum) else read(one, dips=dips)
            except InputError as error:
                unreadable.append((index, error))
            else:
                yield Request(index, spectrum, model, settings)

    def outcomes() -> Iterator[tuple[int, Result | InputError]]:
        with closing(as_finished(answer, requests(), length_hint(spectra), scheduler)) as stream:
            for request, outcome in stream:
                while unreadable:
                    yield unreadable.pop(0)
                yield request.key, outcome
        yield from unreadable

    return outcomes()
