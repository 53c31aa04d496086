"""Writing one file whole or not at all."""

import contextlib
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from tailhedge.errors import InputError


def check_writable(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or --overwrite")


@contextlib.contextmanager
def replacing(path: Path) -> Generator[BinaryIO]:
    """Open a scratch file that takes the place of `path` once the block finishes."""
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.partial")
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("wb") as file:
            yield file
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
