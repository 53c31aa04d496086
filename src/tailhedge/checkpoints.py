"""Unfinished work on disk, from which an interrupted job goes on to the same result."""

import contextlib
import dataclasses
import hashlib
import os
import shlex
import shutil
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import safetensors.numpy

from tailhedge import storage
from tailhedge.errors import InputError, SpecError, TailhedgeError, TrainingError
from tailhedge.files import replacing

Folder = str | os.PathLike[str] | None

INTERVAL = 2.0
"""Seconds between checkpoints, and so the most work that a kill loses."""
_LARGE = 2**25
"""A state of more bytes is kept less often in proportion, so that writing it stays cheap."""
_DIGITS = 16
METRICS = "metrics.jsonl"
"""What a job has logged so far. It outlives a failure, which it may explain."""


def fingerprint(*parts: Any) -> str:
    """A name for the work that these texts and arrays define, under today's versions."""
    digest = hashlib.sha256(repr(storage.versions()).encode())
    for leaf in jax.tree.leaves(parts):
        digest.update(leaf.encode() if isinstance(leaf, str) else np.asarray(leaf).tobytes())
    return digest.hexdigest()[:_DIGITS]


@dataclasses.dataclass
class Slot:
    """One training's latest state: a pytree of arrays. With no file, nothing is kept."""

    file: Path | None = None
    saved: float = dataclasses.field(default_factory=time.monotonic)
    size: int = 0

    @classmethod
    def within(cls, folder: Folder, *parts: Any) -> Self:
        return cls(Path(folder) / f"{fingerprint(*parts)}.safetensors" if folder else None)

    @property
    def filled(self) -> bool:
        return self.file is not None and self.file.exists()

    def latest[T](self, start: T) -> T:
        """The state last kept, or else `start`."""
        if self.file is None or not self.filled:
            return start
        try:
            arrays = safetensors.numpy.load_file(self.file)
        except safetensors.SafetensorError:
            raise InputError(f"{self.file} is damaged; delete it to train from the start") from None
        leaves = (arrays[str(index)] for index in range(len(arrays)))
        return jax.tree.unflatten(jax.tree.structure(start), leaves)

    def offer(self, state: Any) -> None:
        """Keep this state if the last is old."""
        if time.monotonic() - self.saved >= INTERVAL * max(self.size / _LARGE, 1):
            self.keep(state)

    def keep(self, state: Any) -> None:
        if self.file is None:
            return
        arrays = {str(i): np.asarray(x, order="C") for i, x in enumerate(jax.tree.leaves(state))}
        with replacing(self.file) as file:
            self.size = file.write(safetensors.numpy.save(arrays))
        self.saved = time.monotonic()


@contextlib.contextmanager
def unfinished(out: Path, job: str, resume: bool, overwrite: bool) -> Generator[Path]:
    """A folder inside `out` for a job's checkpoints, which goes once the block has finished.

    `job` is the text that defines it, such as its spec.
    """
    folder = out / f"{storage.UNFINISHED}{fingerprint(job)}"
    earlier = list(out.glob(storage.UNFINISHED + "[0-9a-f]" * _DIGITS))
    if earlier and not (resume or overwrite):
        raise InputError(f"{out} holds an interrupted run; add --resume, or else --overwrite")
    if earlier and resume and folder not in earlier:
        raise InputError(
            f"{out} was started with another spec or other versions; repeat that command, "
            "or start again with --overwrite in place of --resume"
        )
    for stale in [] if resume else earlier:
        shutil.rmtree(stale)
    existed = out.exists()
    try:
        yield folder
    except (KeyboardInterrupt, TailhedgeError, OSError) as error:
        # Going on would meet these errors again, so only what was finished is of any use.
        final = isinstance(error, SpecError | TrainingError)
        patterns = [f"*/{storage.HEADER}", METRICS] if final and not resume else ["*"]
        if not any(any(folder.glob(pattern)) for pattern in patterns):
            shutil.rmtree(folder, ignore_errors=True)
            if not existed:
                with contextlib.suppress(OSError):
                    out.rmdir()
        elif not final:
            where = shlex.quote(str(out))
            print(
                f"The work so far is kept. To go on, add: --out {where} --resume", file=sys.stderr
            )
        raise
    shutil.rmtree(folder, ignore_errors=True)
