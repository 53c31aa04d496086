"""Spec files: reading and writing."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import tomli_w

from tailhedge.errors import InputError
from tailhedge.spec.overrides import override
from tailhedge.spec.parsing import parse_toml
from tailhedge.spec.part import Part

MAX_SPEC_BYTES = 2**20


def read_spec[P: Part](
    cls: type[P], path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> P:
    """Read a TOML file as `cls`. Paths in it are relative to its folder."""
    path = Path(path)
    spec = cls.from_table(override(read_table(path), overrides or {}))
    return with_absolute_paths(spec, path.parent)


def with_absolute_paths[T](tree: T, folder: Path) -> T:
    """A copy whose paths, which were relative to a folder or a home, are absolute."""

    def absolute(path: Path) -> Path:
        # Unlike the method, this leaves the name alone if it is no user's home.
        return (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111

    return jax.tree.map(lambda leaf: absolute(leaf) if isinstance(leaf, Path) else leaf, tree)


def read_table(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the spec {path}: {error.strerror}") from None
    if len(raw) > MAX_SPEC_BYTES:
        raise InputError(f"{path} is over 1 MB, which is too large to be a spec")
    try:
        # UTF-8, or UTF-16 as PowerShell writes it. A wider guess misreads names and paths.
        return parse_toml(raw.decode(json.detect_encoding(raw)), str(path))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: a spec is TOML text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def to_toml(spec: Part) -> str:
    return tomli_w.dumps(spec.to_table())
