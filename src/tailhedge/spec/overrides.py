"""Setting keys of a spec's table from `key=value` text, before the table is checked."""

import copy
import tomllib
from collections.abc import Mapping
from typing import Any

from tailhedge.errors import InputError, SpecError
from tailhedge.spec.parsing import check_size, parse_toml
from tailhedge.spec.part import left_behind

_RIVALS = {"prices": "sample", "sample": "prices"}
"""Keys of one table that exclude each other. An override cannot remove a key, so it displaces."""


def parse_value(text: str, key: str = "") -> Any:
    """A value typed on the command line: TOML, or else a bare string."""
    try:
        return parse_toml(f"value = {text}", f"the value of {key.strip() or 'an option'}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def parse_overrides(settings: list[str] | None) -> dict[str, Any]:
    overrides = {}
    for setting in settings or []:
        key, equals, text = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes key=value, as in risk.level=0.99; got '{setting}'")
        overrides[key.strip().replace('"', "")] = parse_value(text, key)
    return overrides


def parse_values(over: str) -> tuple[str, list[Any]]:
    """A sweep's `KEY=V1,V2,...`. Each value is as for `parse_value`, and may be a list or table."""
    key, _, text = over.partition("=")
    values = parse_value(f"[{text}]", key)
    if not isinstance(values, list):
        values = [parse_value(item, key) for item in text.split(",")]
    if not key.strip() or not values or "" in values:
        raise InputError(f"--over takes key=values, as in risk.level=0.9,0.99; got '{over}'")
    return key.strip(), values


def override(table: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a spec's table with dotted keys, such as `book.0.strike`, set."""
    result = copy.deepcopy(dict(table))
    for key, value in overrides.items():
        *parents, last = key.split(".")
        check_size(value, f"the override of {key:.80}", depth=len(parents))
        node: Any = result
        for name, following in zip(parents, [*parents, last][1:], strict=True):
            slot = _slot(node, name, key)
            if slot == len(node) or (isinstance(node, dict) and slot not in node):
                _put(node, slot, [] if following.isdecimal() else {})
            node = node[slot]
        if isinstance(node, dict):
            for stale in left_behind(last, node.get(last), value):
                if ".".join([*parents, stale]) not in overrides:
                    node.pop(stale, None)
        _put(
            node,
            _slot(node, last, key),
            copy.deepcopy(value) if isinstance(value, dict | list) else value,
        )
        if last in _RIVALS and ".".join([*parents, _RIVALS[last]]) not in overrides:
            node.pop(_RIVALS[last], None)
    return result


def _slot(node: Any, name: str, key: str) -> str | int:
    if isinstance(node, dict):
        return name
    if not isinstance(node, list):
        raise SpecError(key, f"'{name}' cannot be set, because what precedes it is a single value")
    if not name.isdecimal() or float(name) > len(node):
        raise SpecError(key, f"'{name:.80}' should be a position, from 0, in a list of {len(node)}")
    return int(float(name))


def _put(node: Any, slot: str | int, value: Any) -> None:
    if slot == len(node):
        node.append(value)
    else:
        node[slot] = value
