"""The compile cache on disk, which the command line keeps between runs."""

import os
import zlib
from typing import Any

import jax
import platformdirs
from jax._src import compilation_cache
from jax._src.lru_cache import LRUCache

MAX_BYTES = 256 * 2**20


class CheckedCache(LRUCache):
    """JAX's cache with a checksum on each entry.

    JAX alone would run a damaged program, or else warn of it on every run and never replace it.
    """

    def get(self, key: str) -> bytes | None:
        name = f"{key}-checked"
        if (entry := super().get(name)) is None:
            return None
        if entry[4:] and entry[:4] == _checksum(entry[4:]):
            return entry[4:]
        for file in self.path.glob(f"{name}-*"):
            file.unlink(missing_ok=True)
        return None

    def put(self, key: str, value: bytes) -> None:
        super().put(f"{key}-checked", _checksum(value) + value)


def _checksum(program: bytes) -> bytes:
    return zlib.crc32(program).to_bytes(4)


def _open(path: str) -> tuple[Any, str]:
    return CheckedCache(path, max_size=MAX_BYTES), path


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
    compilation_cache.get_file_cache = _open  # JAX has no setting for the class of its cache.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
