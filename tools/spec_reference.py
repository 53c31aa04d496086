"""Write docs/spec.md from the classes that declare the keys: `python tools/spec_reference.py`."""

import ast
import dataclasses
import inspect
import itertools
import textwrap
import types
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w

import tailhedge as th
from tailhedge.spec.part import Part, is_builtin

PAGE = Path(__file__).parents[1] / "docs" / "spec.md"
ROOTS = {
    "`run`, `sweep`, `price` and `batch`": th.Spec,
    "`backtest`": th.BacktestSpec,
    "`agent`": th.AgentSpec,
}
INTRODUCTION = """# Spec reference

<!-- Written by tools/spec_reference.py. Edit the classes, then run it. -->

A spec is a TOML file. Each table is one Python class whose arguments are the table's keys.
`--set key=value` overrides a key, as in `--set book.0.strike=105`. Paths are relative to the
spec's folder, an unknown key is an error, and `tailhedge init NAME` writes a commented example.
"""
_WORDS = {float: "number", int: "integer", bool: "true or false", str: "text", Path: "path"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def describe(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated and arguments[0] is Any:
        return "number, or a list with one for each asset"
    if origin is Annotated:
        checks = [check for note in arguments[1:] for check in getattr(note, "metadata", ())]
        bounds = [
            f"{sign} {bound:,.10g}"
            for check, (name, sign) in itertools.product(checks, _BOUNDS.items())
            if abs(bound := getattr(check, name, 1e9)) < 1e9
        ]
        return " ".join([describe(arguments[0]), ", ".join(bounds)]).strip()
    if origin in (types.UnionType, typing.Union):
        return ", or ".join(describe(each) for each in arguments if each is not types.NoneType)
    if origin is Literal:
        return ", ".join(f'`"{word}"`' for word in arguments)
    if origin is tuple:
        return f"list of {describe(arguments[0])}"
    if origin is dict:
        return "table"
    if is_part(hint):
        return f"[{hint.__name__}](#{hint.__name__.lower()})"
    return _WORDS.get(hint, hint.__name__)


def is_part(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Part)


def parts_in(hint: Any) -> Iterator[type[Part]]:
    if is_part(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from parts_in(argument)


def notes(cls: type) -> dict[str, str]:
    """The text under each field, which Python does not keep."""
    found = {}
    for base in filter(is_builtin, reversed(cls.__mro__)):
        body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body
        for field, below in itertools.pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = " ".join(below.value.value.split())
    return found


def keys(cls: type[Part]) -> dict[str, tuple[Any, str]]:
    """Each key's type, and its row."""
    hints, texts, rows = typing.get_type_hints(cls, include_extras=True), notes(cls), {}
    for field in dataclasses.fields(cls):
        if field.metadata.get("runtime"):
            continue
        default = ""
        if field.default is field.default_factory is dataclasses.MISSING:
            default = "required"
        elif field.default not in (None, (), "", dataclasses.MISSING):
            written = tomli_w.dumps({"x": field.default})[4:]
            default = "`" + " ".join(written.split()).replace("[ ", "[").replace(", ]", "]") + "`"
        cells = f"`{field.name}`", describe(hints[field.name]), default, texts.get(field.name, "")
        rows[field.name] = hints[field.name], "| " + " | ".join(cells) + " |"
    return rows


def section(title: str, summary: str, rows: list[str]) -> str:
    header = ["| key | takes | default | |", "|---|---|---|---|"] if rows else []
    return "\n\n".join(filter(None, [title, summary, "\n".join(header + rows)]))


def render() -> str:
    sections, waiting, seen = [], [], set()

    def add(title: str, cls: type[Part], without: frozenset[str] = frozenset()) -> None:
        found = keys(cls).values()
        summary = " ".join((cls.__doc__ or "").split("\n\n")[0].split())
        sections.append(section(title, summary, [row for _, row in found if row not in without]))
        waiting.extend(part for hint, _ in found for part in parts_in(hint))

    for commands, root in ROOTS.items():
        add(f"## Top-level keys of {commands}", root)
    sections.append("## Tables")
    while waiting:
        if (cls := waiting.pop(0)) in seen:
            continue
        seen.add(cls)
        if not cls.selector:
            add(f"### {cls.__name__}", cls)
            continue
        members = dict(sorted(cls.members().items()))
        common = frozenset.intersection(
            *(frozenset(row for _, row in keys(member).values()) for member in members.values())
        )
        default = f' The default is `"{cls.default_tag}"`.' if cls.default_tag else ""
        summary = f"`{cls.selector}` picks one of the kinds below.{default}"
        sections.append(section(f"### {cls.__name__}", summary, sorted(common)))
        for tag, member in members.items():
            add(f'#### `{cls.selector} = "{tag}"` ({member.__name__})', member, common)
    return "\n".join([INTRODUCTION, "\n\n".join(sections), ""])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
