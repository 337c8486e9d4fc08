"""The on-disk cache of compiled programs."""

import os
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache
from platformdirs import user_cache_dir

from binojax.backend.entries import Entries

_DEFAULT_BYTES = 2 * 2**30
_SHARES = {"binojax-programs": 0.875, "traces": 0.125}
_jax_file_cache = compilation_cache.get_file_cache


def cache_entries(part: str) -> Entries | None:
    """One of the cache's two folders. None if the cache is off, or not on this machine."""
    options = jax.config.values
    folder, size = options["jax_compilation_cache_dir"], options["jax_compilation_cache_max_size"]
    if not folder or "://" in folder or not options["jax_enable_compilation_cache"]:
        return None
    return Entries(Path(folder, part), int(_SHARES[part] * (_DEFAULT_BYTES if size < 0 else size)))


def _file_cache(path: str) -> Any:
    entries: Any = cache_entries("binojax-programs")
    if entries is None:
        return _jax_file_cache(path)
    entries._path = entries.folder  # JAX logs it
    return entries, path


def enable_cache(directory: str | os.PathLike[str] | None = None) -> None:
    """Keep compiled programs on disk, so that the next process compiles nothing.

    The default place is `JAX_COMPILATION_CACHE_DIR` if that is set, else the user's cache folder.
    Beyond 2 GiB, or `JAX_COMPILATION_CACHE_MAX_SIZE` bytes, the entries unused for longest go.
    """
    configured = jax.config.values["jax_compilation_cache_dir"]
    directory = directory or configured or user_cache_dir("binojax")
    jax.config.update("jax_compilation_cache_dir", os.fspath(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    # JAX's own store never replaces a torn entry, and there is no public way to give it another.
    compilation_cache.get_file_cache = _file_cache
    compilation_cache.reset_cache()
