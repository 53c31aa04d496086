"""Metrics on disk while training runs. They lie with the checkpoints, so no run looks finished."""

import contextlib
from collections.abc import Generator
from pathlib import Path

from tailhedge.agent.metrics import Epoch
from tailhedge.checkpoints import METRICS, Folder
from tailhedge.errors import InputError, TrainingError


class LiveLog:
    """With no folder, nothing is written."""

    def __init__(self, folder: Folder) -> None:
        self._file = Path(folder) / METRICS if folder else None
        self._begun = False

    def add(self, fold: int, epoch: Epoch) -> None:
        if self._file is None:
            return
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            # A resumed training tells of its earlier epochs again, so the file starts afresh.
            with self._file.open("ab" if self._begun else "wb") as file:
                file.write(epoch.line(fold=fold + 1))
        except OSError as error:
            raise InputError(f"cannot write {self._file}: {error.strerror}") from None
        self._begun = True

    @contextlib.contextmanager
    def named_on_failure(self) -> Generator[None]:
        try:
            yield
        except TrainingError as error:
            if not self._begun:
                raise
            raise TrainingError(f"{error}. The metrics so far are in {self._file}") from None
