"""Named columns of numbers: what every format is read into."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from binojax.errors import InputError
from binojax.io.names import bare_name, error_subject


@dataclass(frozen=True)
class Table:
    """`values[row, column]` is NaN for an empty cell and infinite for any other non-number."""

    values: np.ndarray
    names: Sequence[str]
    titles: Sequence[str] = ()
    name: str = ""
    # What the format states, and names cannot change. With no axes, x is the row index.
    axes: Sequence[int] | None = None
    signals: Sequence[int] = ()
    errors: Mapping[int, int] | None = None  # from a signal's column to that of its errors
    coordinates: Sequence[int] = ()  # columns that tell where or when the spectrum was taken
    # Where the axes of a cube put its spectra: under each label, a number for each of `signals`.
    places: Mapping[str, np.ndarray] = field(default_factory=dict)
    # One of the like spectra of a map, a series or a set of detectors.
    is_part: bool = False
    # A reference, an interferogram or the like, which is read only if `dataset` names it.
    is_auxiliary: bool = False
    # Why this may be no plain table. It is refused with this unless the user settles x.
    doubt: str = ""
    # Likewise, why the names may point to the wrong signal, unless the user settles y.
    signal_doubt: str = ""
    notes: Sequence[str] = ()
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    cell: Callable[[int, int], str] | None = None
    # Rows whose cells cannot be matched with the columns.
    misaligned: np.ndarray | None = None

    @cached_property
    def filled_in_row(self) -> np.ndarray:
        return (~np.isnan(self.values)).sum(axis=1)

    @cached_property
    def filled_in_column(self) -> np.ndarray:
        return (~np.isnan(self.values)).sum(axis=0)

    @cached_property
    def filled_columns(self) -> list[int]:
        return np.flatnonzero(self.filled_in_column).tolist()

    @cached_property
    def own_errors(self) -> dict[int, list[int]]:
        """For a column such as "i0", the columns that are named after it, such as "i0_errors"."""
        bare = [bare_name(name) for name in self.names]
        found: dict[int, list[int]] = {}
        for column, name in enumerate(self.names):
            subject = error_subject(name)
            if subject and subject != bare[column] and bare.count(subject) == 1:
                found.setdefault(bare.index(subject), []).append(column)
        return found

    def describe(self, column: int) -> str:
        name = self.names[column]
        return f"column {column + 1}" + (f" {excerpt(name)}" if name else "")


def spectra_table(
    x: ArrayLike, y: ArrayLike, x_name: str, y_name: str, titles: Sequence[str] = (), **fields: Any
) -> Table:
    """One spectrum `y`, or a row of `y` for each of several that share `x`."""
    values = np.vstack([x, y], dtype=float).T
    count = values.shape[1] - 1
    titles = titles or [f"{y_name} {index + 1}" for index in range(count)]
    return Table(
        values,
        [x_name, *[y_name] * count],
        ["", *titles] if count > 1 else (),
        axes=[0],
        signals=range(1, count + 1),
        **{"place": lambda row: f"point {row + 1}", **fields},
    )


def rounded_axis(x: np.ndarray) -> np.ndarray:
    """Without the rounding errors of computing it, so that a window includes a point at its end."""
    largest = np.abs(x).max(initial=0)
    return np.round(x, 12 - int(np.log10(largest))) if 0 < largest < np.inf else x


def excerpt(text: str) -> str:
    """A file's own text, quoted so that it is short and safe to print."""
    return repr(text if len(text) <= 50 else text[:47] + "...")


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from error
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror or error}") from error


@contextmanager
def library_reading(what: str) -> Iterator[None]:
    """Around the import and use of a library in the `formats` extra, for a file that is `what`."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"this is {what}, which the formats extra reads; run pip install 'binojax[formats]'"
        ) from error
    # These libraries answer a damaged file with whatever exception it happens to cause.
    except Exception as error:
        raise InputError(
            f"this seems to be {what}, but it is damaged or of a kind that is not read"
            f" ({excerpt(str(error))}); export it as text"
        ) from error
