"""JAX's on-disk cache of compiled programs."""

import os

import jax
from platformdirs import user_cache_dir


def enable_cache(directory: str | os.PathLike[str] | None = None) -> None:
    """Keep compiled programs on disk, so that the next process compiles nothing.

    The default place is `JAX_COMPILATION_CACHE_DIR` if that is set, else the user's cache folder.
    """
    configured = jax.config.values["jax_compilation_cache_dir"]
    directory = directory or configured or user_cache_dir("binojax")
    jax.config.update("jax_compilation_cache_dir", os.fspath(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
