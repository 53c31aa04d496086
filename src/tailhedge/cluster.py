"""A Dask cluster as an executor. Dask itself runs again whatever a lost worker held."""

import contextlib
from collections.abc import Generator
from concurrent.futures import CancelledError, Executor

from tailhedge.errors import InputError
from tailhedge.storage import versions

_PATIENCE = 10
"""Seconds to wait for the scheduler, and then for its first worker."""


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
            yield client.get_executor(pure=False)
        except CancelledError:
            raise InputError(
                f"the cluster at {address} stopped or restarted; see its scheduler's log"
            ) from None
        except KilledWorker:
            raise InputError(
                f"each worker at {address} that took one of the jobs died; "
                "see their logs, and whether they have enough memory"
            ) from None
