"""Metrics on disk while training runs. They lie with the checkpoints, so no run looks finished."""

import contextlib
import dataclasses
import importlib.util
from collections.abc import Generator
from pathlib import Path

import pandas as pd
lazy import tensorboardX

from tailhedge.agent.metrics import Epoch
from tailhedge.checkpoints import METRICS, Folder
from tailhedge.errors import InputError, TrainingError


class LiveLog:
    """Either folder may be None, and then nothing is written there."""

    def __init__(self, folder: Folder, tensorboard: Folder, folds: int) -> None:
        if tensorboard and not importlib.util.find_spec("tensorboardX"):
            raise InputError("TensorBoard needs the `tensorboard` extra: pip install tensorboardX")
        self._file = Path(folder) / METRICS if folder else None
        self._board, self._folds = Path(tensorboard).resolve() if tensorboard else None, folds
        self._writers: dict[int, tensorboardX.SummaryWriter] = {}
        self._begun = False

    def add(self, fold: int, epoch: Epoch) -> None:
        try:
            if self._file:
                self._append(self._file, fold, epoch)
            if self._board:
                self._chart(self._board, fold, epoch)
        except OSError as error:
            where = error.filename or self._file
            raise InputError(f"cannot write {where}: {error.strerror}") from None

    def _append(self, path: Path, fold: int, epoch: Epoch) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A resumed training tells of its earlier epochs again, so the file starts afresh.
        with path.open("ab" if self._begun else "wb") as file:
            file.write(epoch.line(fold=fold + 1))
        self._begun = True

    def _chart(self, board: Path, fold: int, epoch: Epoch) -> None:
        if fold not in self._writers:
            folder = board / f"fold-{fold + 1}" if self._folds > 1 else board
            self._writers[fold] = tensorboardX.SummaryWriter(str(folder), flush_secs=5)
        figures = pd.json_normalize(dataclasses.asdict(epoch), sep="/").select_dtypes(float)
        for tag, value in figures.iloc[0].items():
            self._writers[fold].add_scalar(str(tag), value, epoch.steps)

    @contextlib.contextmanager
    def open(self) -> Generator[None]:
        """Close the writers at the end, and name the metrics if training fails."""
        try:
            yield
        except TrainingError as error:
            if not self._begun:
                raise
            raise TrainingError(f"{error}. The metrics so far are in {self._file}") from None
        finally:
            for writer in self._writers.values():
                writer.close()
