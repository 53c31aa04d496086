"""A Dask cluster as an executor. Dask itself runs again whatever a lost worker held."""

import contextlib
import functools
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Executor, Future
from typing import Any

import jax
lazy from distributed.protocol.pickle import dumps, loads

from tailhedge.errors import InputError
from tailhedge.storage import versions

_PATIENCE = 10
"""Seconds to wait for the scheduler, and then for its first worker."""


class _InPrecision(Executor):
    """Runs each job in the precision of the caller, whatever a worker was started with."""

    def __init__(self, inner: Executor) -> None:
        self._inner = inner

    def submit[R](self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        # As bytes, the arguments become arrays only once the worker is in that precision.
        job = dumps(functools.partial(function, *args, **kwargs))
        return self._inner.submit(_in_precision, jax.enable_x64.value, job)


def _in_precision(x64: bool, job: bytes) -> Any:
    with jax.enable_x64(x64):
        return loads(job)()


@contextlib.contextmanager
def executor(address: str) -> Generator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a cluster needs Dask: install tailhedge with its [dask] extra") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at '{address}': {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
            found = client.run(versions)
        except TimeoutError:
            raise InputError(f"the cluster at {address} has no workers") from None
        for worker, theirs in found.items():
            if differing := [name for name, ours in versions().items() if theirs[name] != ours]:
                raise InputError(
                    f"worker {worker} has another version of {', '.join(differing)}, so its "
                    "results would differ; install the same versions there"
                )
        try:
            yield _InPrecision(client.get_executor(pure=False))
        except CancelledError:
            raise InputError(
                f"the cluster at {address} stopped or restarted; see its scheduler's log"
            ) from None
        except KilledWorker:
            raise InputError(
                f"each worker at {address} that took one of the jobs died; "
                "see their logs, and whether they have enough memory"
            ) from None
