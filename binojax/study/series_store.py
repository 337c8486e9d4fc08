"""The finished spectra of a series, so that the same call resumes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from binojax.errors import InputError
from binojax.model.spectrum import Spectrum
from binojax.series.member import Member
from binojax.study.store import Store, difference

_REMEDY = "choose another --out, or add --overwrite"


def fingerprint(spectrum: Spectrum) -> str:
    digest = hashlib.sha256(spectrum.quantity.encode())
    for name, one in sorted(vars(spectrum).items()):
        if isinstance(one, np.ndarray):
            digest.update(name.encode() + one.tobytes())
    return digest.hexdigest()


class SeriesStore:
    """A spectrum is known by its numbers, so a series may be renamed, mended or made longer.

    `recipe` is all else that decides a fit. With `overwrite`, nothing that is stored counts.
    If it has parameters that are "shared", each fit depends on all the spectra.
    """

    def __init__(
        self, folder: Path, recipe: dict[str, Any], spectra: dict[int, Spectrum], overwrite: bool
    ):
        self._prints = {index: fingerprint(one) for index, one in spectra.items()}
        if recipe["shared"]:
            recipe = recipe | {"spectra": sorted(self._prints.values())}
        self._store, self._recipe = Store(folder), recipe
        stored = self._store.definition()
        if stored and "series" not in stored:
            raise InputError(f"{folder} holds other work than a series; choose another --out")
        self._stored = None if overwrite else stored
        self.finished: dict[int, Member] = {}
        self._count = 0
        if self._stored:
            self._require_same("series", recipe)
            self._resume()

    def _require_same(self, part: str, wanted: dict[str, Any]) -> None:
        assert self._stored
        if changed := difference(self._stored[part], json.loads(json.dumps(wanted))):
            folder = self._store.folder
            raise InputError(f"{folder} holds fits that differ in {changed}; {_REMEDY}")

    def _resume(self) -> None:
        known = {}
        for number, record in self._store.records():
            known[record["fingerprint"]], self._count = Member.from_record(record), number + 1
        if lost := known.keys() - set(self._prints.values()):
            raise InputError(
                f"{self._store.folder} holds fits of spectra that are not in this series, or were"
                f" read another way ({len(lost):,} of {len(known):,}); {_REMEDY}"
            )
        self.finished = {index: known[one] for index, one in self._prints.items() if one in known}

    @property
    def chosen(self) -> dict[str, Any]:
        """What `begin` was given."""
        assert self._stored
        return self._stored["chosen"]

    def begin(self, chosen: dict[str, Any]) -> None:
        """`chosen` has the series' "model", which must be that of any fits that are kept."""
        if self.finished:
            self._require_same("chosen", self.chosen | {"model": chosen["model"]})
        else:
            self._stored = {"series": self._recipe, "chosen": chosen}
            self._store.begin(self._stored)

    def add(self, index: int, member: Member) -> None:
        self._store.add(self._count, member.record() | {"fingerprint": self._prints[index]})
        self._count += 1
