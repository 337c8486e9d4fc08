"""Model files: TOML, read as data only."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from binojax.errors import InputError

if TYPE_CHECKING:
    from binojax.model.model import Model

_MAX_BYTES = 1_000_000


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        if Path(path).stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {_MAX_BYTES:,} bytes for TOML")
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: TOML must be saved as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def read_model(path: str | os.PathLike[str]) -> "Model":
    """Read a model file. Whatever it omits is chosen automatically."""
    tables = read_toml(path)
    from binojax.model.spec import from_spec  # loads JAX, which a missing file need not wait for

    try:
        return from_spec(tables)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def model_text(spec: Mapping[str, Any]) -> str:
    """The model file for a result's `model`."""
    import tomli_w

    return tomli_w.dumps(spec)
