"""NumPy's npy and npz, of plain numbers only."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from binojax.errors import InputError
from binojax.io.archives import unpacked_size
from binojax.io.arrays import array_table
from binojax.io.grid import require_cells
from binojax.io.table import Table

START = b"\x93NUMPY"


def numpy_table(path: Path, axis: object) -> Table:
    try:
        # Some room is left for the arrays' headers.
        require_cells(unpacked_size(path) // 8 - 1000)
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            source = loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            "this is not a whole NumPy file of plain numbers; save it again"
        ) from error
    return array_table(source, axis)
