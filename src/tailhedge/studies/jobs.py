"""Several trainings side by side, under one progress bar."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, as_completed
from typing import TypeVar

from tailhedge.compute.devices import Workers
from tailhedge.compute.progress import Progress

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(
    job: Callable[[T, Progress], R], items: Sequence[T], stage: str, progress: Progress
) -> list[R]:
    """Results in order. A failure or an interrupt stops the others when they next report."""
    stopped = threading.Event()

    def checkpoint(stage: str, done: float) -> None:
        if stopped.is_set():
            raise CancelledError

    progress(stage, 0.0)
    with Workers() as workers:
        futures = [workers.submit(job, item, checkpoint) for item in items]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress(stage, done / len(futures))
        finally:
            stopped.set()
            workers.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
