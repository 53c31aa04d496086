"""Arrays of paths: checking those that come from outside, and reading them from a file."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tailhedge.compute.memory import require_memory
from tailhedge.errors import InputError

Paths = dict[str, Any]
"""`spot` and any other series, each of shape (paths, steps + 1) or (paths, steps + 1, assets)."""


def check_paths(
    paths: Any, series: Iterable[str], steps: int, assets: int = 1, positive: bool = True
) -> Paths:
    """The named series as float arrays. A bare array is taken as `spot`."""
    given = paths if isinstance(paths, Mapping) else {"spot": paths}
    checked = {}
    for name in series:
        matches = [key for key in given if key == name] or [
            key for key in given if str(key).lower() == name
        ]
        if len(matches) != 1:
            found = ", ".join(map(str, given)) or "nothing"
            raise InputError(f"the paths need one array named '{name}'; they hold: {found}")
        checked[name] = _check_series(name, given[matches[0]], steps, assets)
    if positive:
        _refuse("spot", checked["spot"], checked["spot"] <= 0, "is not above zero")
    if len({len(array) for array in checked.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(array)}" for name, array in checked.items())
        raise InputError(f"every series should have the same number of paths: {sizes}")
    return checked


def read_paths(path: Path) -> Paths:
    """The arrays of an `.npz` archive, or one unnamed array as `spot`. Never unpickles."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"spot": loaded}
        with loaded:
            require_memory({str(path): 2 * sum(item.file_size for item in loaded.zip.infolist())})
            return {"spot": loaded["arr_0"]} if loaded.files == ["arr_0"] else dict(loaded)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except ValueError, EOFError, zipfile.BadZipFile, zlib.error:
        raise InputError(
            f"{path} is truncated, or is not an archive of numeric arrays; "
            "save it with numpy.savez(file, spot=array)"
        ) from None


def _check_series(name: str, values: Any, steps: int, assets: int) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"'{name}' has paths of different lengths") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"'{name}' should hold real numbers, not {array.dtype}")
    shape = (steps + 1,) if assets == 1 else (steps + 1, assets)
    if array.shape[1:] != shape or not len(array):
        several = array.ndim == 3 and assets == 1
        raise InputError(
            f"'{name}' should have shape (paths, {', '.join(map(str, shape))}), since {steps} "
            f"steps have {steps + 1} prices; got {array.shape}"
            + "; for several assets, market.spot is a list with a price for each"
            * several
        )
    array = array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)
    _refuse(name, array, ~np.isfinite(array), "is not a finite number")
    return array


def _refuse(name: str, array: np.ndarray, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        index = np.unravel_index(bad.argmax(), bad.shape)
        value = "NaN" if np.isnan(array[index]) else array[index]
        raise InputError(f"'{name}' {problem} on path {index[0]}, step {index[1]}: {value}")
