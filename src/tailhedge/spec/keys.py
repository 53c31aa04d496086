"""Reading and replacing values inside declarations by dotted key."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tailhedge.errors import SpecError
from tailhedge.spec.part import Part, suggest, under


def value_at(part: Any, key: str) -> Any:
    for name in key.split("."):
        part = _child(part, name, key)
    return part


def with_values[P: Part](part: P, values: Mapping[str, Any]) -> P:
    """A checked copy with keys such as `book.0.strike` set. It keeps a user's own objects."""
    for key in values:
        value_at(part, key)
    return _replace(part, values)


def varied[P: Part](part: P, key: str, value: Any) -> P:
    """`with_values` for one key, which may also pick a kind, as `policy.type` does."""
    table, _, name = key.rpartition(".")
    holder = value_at(part, table) if table else part
    if name and name == getattr(holder, "selector", None):
        key, value = table, {name: value} | _carried_over(holder, value)
    return with_values(part, {key: value})


def _carried_over(part: Part, tag: Any) -> dict[str, Any]:
    """The keys set on a part that another of its family, such as another policy, takes too."""
    family: Any = next(cls for cls in type(part).__mro__ if "selector" in vars(cls))
    taken = {f.name for f in dataclasses.fields(family.members().get(str(tag).lower(), family))}
    defaults = {field.name: field.default for field in dataclasses.fields(part)}
    shared = {key: getattr(part, key) for key in part.to_table() if key in taken}
    return {key: value for key, value in shared.items() if value != defaults[key]}


def _replace(node: Any, values: Mapping[str, Any]) -> Any:
    changes: dict[str, Any] = {}
    for name in {key.partition(".")[0] for key in values}:
        if name in values:
            changes[name] = values[name]
            continue
        inner = {k.partition(".")[2]: v for k, v in values.items() if k.startswith(f"{name}.")}
        with under(name):
            changes[name] = _replace(_child(node, name, name), inner)
    if isinstance(node, tuple):
        return tuple(changes.get(str(index), item) for index, item in enumerate(node))
    return dataclasses.replace(node, **changes)


def _child(node: Any, name: str, key: str) -> Any:
    children = {}
    if isinstance(node, tuple):
        children = {str(index): item for index, item in enumerate(node)}
    elif isinstance(node, Part):
        keys = (field for field in dataclasses.fields(node) if not field.metadata.get("runtime"))
        children = {field.name: getattr(node, field.name) for field in keys}
    if name not in children:
        hint = suggest(name, children) if children else "what precedes it holds no keys"
        raise SpecError(key, f"there is no '{name}' here; {hint}")
    return children[name]
