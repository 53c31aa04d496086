"""Several trainings side by side, under one progress bar."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, as_completed

from tailhedge.cluster import executor
from tailhedge.compute.devices import Workers
from tailhedge.compute.progress import Progress, quiet


def side_by_side[T, R](
    job: Callable[[T, Progress], R],
    items: Sequence[T],
    stage: str,
    progress: Progress,
    cluster: str | None = None,
    finished: Callable[[int, R], None] = lambda index, result: None,
) -> list[R]:
    """Results in order, from threads or from the Dask cluster at an address.

    A failure or an interrupt stops the other threads when they next report.
    """
    if not items:
        return []
    stopped = threading.Event()

    def check_in(stage: str, done: float) -> None:
        if stopped.is_set():
            raise CancelledError

    progress(stage, 0.0)
    with executor(cluster) if cluster else Workers() as workers:
        futures = [workers.submit(job, item, quiet if cluster else check_in) for item in items]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                finished(futures.index(future), future.result())
                progress(stage, done / len(futures))
        finally:
            stopped.set()
            for future in futures:
                future.cancel()
    return [future.result() for future in futures]
