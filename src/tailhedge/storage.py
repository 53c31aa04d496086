"""Run folders: written whole or not at all, versioned, checked on reading, and free of pickle."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import platform
import shutil
import time
import tomllib
import uuid
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
import safetensors.numpy

from tailhedge.errors import InputError

HEADER = "run.json"
REPORT = "report.html"
"""Made from the other files once a run is saved, so the header does not vouch for it."""
UNFINISHED = "unfinished-"
"""How the name of a folder of checkpoints begins."""


def claim_folder(
    out: str | os.PathLike[str] | None, overwrite: bool = False, resume: bool = False
) -> Path:
    """Where a run will be saved. Call it before the work, so that a clash costs nothing."""
    if out is None and resume:
        raise InputError("--resume needs --out, the folder of the interrupted run")
    if out is None:
        out = Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    folder = Path(out).resolve()
    if folder.is_dir() and any(not path.name.startswith(UNFINISHED) for path in folder.iterdir()):
        if not _is_run(folder):
            raise InputError(f"{out} is not empty and is not a run; choose another folder")
        if not overwrite:
            raise InputError(f"{out} holds a finished run; choose another folder, or --overwrite")
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot save to {out}: {nearest} is not a folder that you can write to")
    return folder


@contextlib.contextmanager
def writing(
    out: str | os.PathLike[str], kind: str, version: int, overwrite: bool = False
) -> Generator[Path]:
    """Give a scratch folder to fill; its files move to `out` only if the block finishes.

    The header goes last and vouches for the other files, so an interrupted run never looks
    finished. Overwriting replaces the old run's files and leaves any others where they are.
    """
    folder = claim_folder(out, overwrite)
    home = folder if folder.is_dir() and not os.access(folder.parent, os.W_OK) else folder.parent
    scratch = home / f".{folder.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        scratch.mkdir(parents=True)
        yield scratch
        files = {path.name: _digest(path) for path in sorted(scratch.iterdir())}
        write_json(scratch / HEADER, {"kind": kind, "format": version, "files": files})
        if home != folder:
            claim_folder(folder, overwrite)  # another process may have finished there meanwhile
        folder.mkdir(exist_ok=True)
        stale = {*_header(folder)["files"], REPORT} - set(files) if _is_run(folder) else set()
        for name in [*files, HEADER]:
            (scratch / name).replace(folder / name)
        for name in stale:
            (folder / Path(name).name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot save to {out}: {error.strerror}") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


class SavedFolder:
    """A finished run on disk. Each file is checked against the header when it is asked for."""

    def __init__(self, folder: str | os.PathLike[str], kind: str, version: int) -> None:
        self.folder = Path(folder)
        header = _header(self.folder)
        if header["kind"] != kind:
            raise InputError(f"{folder} holds a run of kind '{header['kind']}', not '{kind}'")
        if header["format"] > version:
            raise InputError(
                f"{folder} is in format {header['format']}, and this tailhedge reads up to "
                f"{version}; upgrade tailhedge"
            )
        self.format, self._digests = header["format"], header["files"]

    def file(self, name: str) -> Path:
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{path} is missing; restore it from a copy, or train again")
        if _digest(path) != self._digests.get(name):
            raise InputError(
                f"{path} is truncated or has changed since it was saved; "
                "restore it from a copy, or train again"
            )
        return path

    def json(self, name: str) -> Any:
        return json.loads(self.file(name).read_bytes())

    def toml(self, name: str) -> dict[str, Any]:
        return tomllib.loads(self.file(name).read_text(encoding="utf-8"))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load_file(self.file(name))


def kind_of(folder: str | os.PathLike[str]) -> str:
    """What a finished run holds."""
    return _header(Path(folder))["kind"]


def write_json(path: Path, content: Any) -> None:
    path.write_bytes(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    try:
        safetensors.numpy.save_file(contiguous, path)
    except safetensors.SafetensorError as error:
        raise OSError(0, str(error)) from None
    # safetensors makes its files private, whatever the umask says.
    path.chmod(path.parent.stat().st_mode & 0o666)


def named_arrays(tree: Any) -> dict[str, Any]:
    """A pytree's arrays by dotted path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {_name(path): leaf for path, leaf in leaves if eqx.is_array(leaf)}


def arrays_under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Those of one branch of a pytree, named from there."""
    start = f"{prefix}."
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}


def restore_arrays[T](skeleton: T, arrays: Mapping[str, np.ndarray]) -> T:
    """The inverse of `named_arrays`, given a pytree of the same shape."""
    wanted = {name: leaf.shape for name, leaf in named_arrays(skeleton).items()}
    found = {name: array.shape for name, array in arrays.items()}
    if wanted != found:
        name = min(set(wanted.items()) ^ set(found.items()))[0]
        raise InputError(f"the saved weights do not fit this policy: '{name}' differs")
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(_name(path), leaf), skeleton)


def versions() -> dict[str, str]:
    """What a result depends on besides its spec and seed."""
    packages = ("tailhedge", "jax", "equinox", "optax", "numpy")
    return {"python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in packages
    }


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _header(folder: Path) -> dict[str, Any]:
    path = folder / HEADER
    if not path.is_file():
        raise InputError(f"{folder} is not a finished run: it has no {HEADER}")
    try:
        header = json.loads(path.read_bytes())
        return {
            "kind": header["kind"],
            "format": int(header["format"]),
            "files": {**header["files"]},
        }
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is truncated or damaged; restore it from a copy") from None


def _is_run(folder: Path) -> bool:
    try:
        _header(folder)
    except InputError:
        return False
    return True
