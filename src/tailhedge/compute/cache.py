"""The compile cache on disk, which the command line keeps between runs."""

import os

import jax
import platformdirs

MAX_BYTES = 256 * 2**20


def enable_compile_cache() -> None:
    """Whoever can write to the cache can run code, so use it only if it is private."""
    if os.environ.get("TAILHEDGE_NO_CACHE"):
        return
    folder = platformdirs.user_cache_path("tailhedge") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
