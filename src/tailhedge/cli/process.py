"""Settings of the whole process, which a command may change and a library should not."""

import atexit
import ctypes
import gc
import os
import platform
lazy import resource

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def tune_process() -> None:
    """Call before NumPy and JAX are imported."""
    # Collecting JAX's many objects, while importing and again on exit, costs half a second.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search reads every package
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads would spin on our cores
    if platform.libc_ver()[0] == "glibc":
        # Keep the memory of one block of paths for the next. Fresh pages cost more than marking.
        mallopt = ctypes.CDLL(None).mallopt
        for key, megabytes in ((_MMAP_THRESHOLD, 32), (_TOP_PAD, 64), (_TRIM_THRESHOLD, 256)):
            mallopt(key, megabytes * 2**20)
        limits = (resource.getrlimit(x)[0] for x in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        if any(limit != resource.RLIM_INFINITY for limit in limits):
            # A heap for each thread would use up what ulimit allows, and XLA would then abort.
            mallopt(_ARENA_MAX, 2)
