"""Spectra with coordinates. NumPy only, so that reading them does not load JAX."""

import dataclasses
from collections.abc import Iterator

from binojax.errors import InputError
from binojax.model.spectrum import Spectrum
from binojax.series.coordinates import Coordinates

MAX_SPECTRA = 100_000


def require_count(spectra: int) -> None:
    if spectra > MAX_SPECTRA:
        raise InputError(
            f"{spectra:,} spectra are more than a series' limit of {MAX_SPECTRA:,};"
            " bin them, or cut out the part of interest"
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Series:
    """In the order of the source. A spectrum that could not be read is there as its error."""

    spectra: tuple[Spectrum | InputError, ...]
    names: tuple[str, ...]
    coordinates: Coordinates
    name: str = ""

    def __len__(self) -> int:
        return len(self.spectra)

    def __iter__(self) -> Iterator[Spectrum | InputError]:
        return iter(self.spectra)

    def __getitem__(self, index: int) -> Spectrum | InputError:
        return self.spectra[index]

    def __repr__(self) -> str:
        unread = sum(isinstance(one, InputError) for one in self.spectra)
        count = f"{len(self):,} spectra" + f" ({unread:,} unreadable)" * bool(unread)
        return f"<Series of {count}: {self.coordinates.describe()}>"
