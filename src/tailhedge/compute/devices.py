"""Choosing a device, and sharing work between threads on it."""

import collections
import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from tailhedge.compute.memory import require_memory
from tailhedge.errors import InputError

THREADS = min(os.cpu_count() or 1, 4)


@contextlib.contextmanager
def on_device(choice: str = "auto") -> Generator[str]:
    """Run the block on `auto`, `cpu` or `gpu`, and give the platform's name."""
    if choice not in ("auto", "cpu", "gpu"):
        raise InputError(f"device should be auto, cpu or gpu, got '{choice}'")
    require_memory({})  # JAX aborts if it has no room to start its threads.
    try:
        device = jax.devices(None if choice == "auto" else choice)[0]
    except RuntimeError:
        raise InputError(
            f"device {choice} was asked for, but JAX finds no {choice.upper()}; "
            "a GPU needs its driver and jax[cuda13], or use --device auto"
        ) from None
    # Programs are cached by this setting, so naming the usual device would compile them again
    # for work done outside the block.
    with jax.default_device(None if device == jax.devices()[0] else device):
        yield device.platform


def device_mesh(batch: int) -> jax.sharding.Mesh | None:
    """As many devices of the kind in use as share a batch evenly, if that is more than one."""
    chosen = jax.default_device.value
    devices = jax.local_devices(backend=getattr(chosen, "platform", chosen))
    count = max(count for count in range(1, len(devices) + 1) if batch % count == 0)
    return jax.sharding.Mesh(np.array(devices[:count]), "paths") if count > 1 else None


class Workers(ThreadPoolExecutor):
    """Threads on the caller's device. Compiled code releases the GIL, so they use every core."""

    def __init__(self, threads: int = THREADS) -> None:
        super().__init__(threads)

    def submit[R](self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        # JAX keeps the default device and the precision per thread.
        device, x64 = jax.default_device.value, jax.enable_x64.value

        def work() -> R:
            with jax.default_device(device), jax.enable_x64(x64):
                return jax.block_until_ready(function(*args, **kwargs))

        return super().submit(work)


def ahead[T, R](
    function: Callable[[T], R], items: Iterable[T], threads: int = THREADS
) -> Iterator[R]:
    """Map in order, in the background, never more than a few results ahead of the reader."""
    with Workers(threads) as workers:
        pending: collections.deque[Future[R]] = collections.deque()
        for item in items:
            pending.append(workers.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
