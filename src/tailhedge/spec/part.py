"""The base of every declared class: fields are checked, and convert to and from TOML tables."""

import contextlib
import dataclasses
import difflib
import functools
import math
import typing
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import core_schema

from tailhedge.errors import SpecError
from tailhedge.spec.parsing import check_size
from tailhedge.spec.subclasses import builtin_base, is_builtin, simplified

CUSTOM = "custom"
"""The tag under which a user's own object is recorded. Its code is never stored."""


def runtime(default: Any = None) -> Any:
    """Declare a field that is not a spec key: learned weights, or a Python object."""
    return eqx.field(default=default, repr=False, metadata={"runtime": True})


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, or all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(known)}"


class Part(eqx.Module):
    """An immutable declaration whose annotated fields are its spec keys.

    A family, such as the markets, names in `selector` the key that picks a member, and each
    member gives its value in `tag`.
    """

    selector: ClassVar[str] = ""
    tag: ClassVar[str] = ""
    default_tag: ClassVar[str] = ""

    def __check_init__(self) -> None:
        for key, (adapter, takes_bool) in _keys(type(self)).items():
            value = getattr(self, key)
            if isinstance(value, jax.core.Tracer):
                return
            if isinstance(value, np.generic | np.ndarray | jax.Array):
                value = value.tolist()
            if isinstance(value, int):
                check_size(value, key)
            if isinstance(value, bool) and not takes_bool:
                raise SpecError(key, f"true and false are not values of this key, got {value}")
            try:
                object.__setattr__(self, key, adapter.validate_python(value))
            except ValidationError as error:
                raise _explain(key, error) from None
        self.check()

    def check(self) -> None:
        """Raise `SpecError` if fields that are each valid do not fit together."""

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    @property
    def sort_key(self) -> str:
        """Its kind and terms as text, which gives the parts in a list an order of their own."""
        return repr(sorted(simplified(self).to_table().items()))

    @classmethod
    def members(cls) -> dict[str, type[Self]]:
        """The built-in classes of this family, by tag."""
        return {member.tag: member for member in _descendants(cls) if vars(member).get("tag")}

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """Build from a spec's table. Values that are already objects pass through."""
        table = dict(table)
        chosen = cls._choose(table.pop(cls.selector, None)) if cls.selector else cls
        keys = _keys(chosen)
        for key in table:
            if key not in keys:
                known = [*keys, cls.selector] if cls.selector else keys
                raise SpecError(key, f"unknown key; {suggest(key, known)}")
        for field in dataclasses.fields(chosen):
            required = field.default is field.default_factory is dataclasses.MISSING
            if required and field.name not in table:
                raise SpecError(field.name, "this key is required")
        return chosen(**table)

    def to_table(self) -> dict[str, Any]:
        """The table that `from_table` reads back, with every default spelt out."""
        values = {key: getattr(self, key) for key in _keys(type(self))}
        table = {key: plain(value) for key, value in values.items() if value is not None}
        if not is_builtin(self):
            # Its numbers are recorded, so that a saved run can tell it from another of its class.
            table |= {key: plain(x) for key, x in vars(self).items() if _is_numbers(x)}
            return table | {self.selector: CUSTOM, "class": type(self).__qualname__}
        return {self.selector: self.tag, **table} if self.selector else table

    @classmethod
    def _choose(cls, tag: object) -> type[Self]:
        members = cls.members()
        tag = tag or cls.tag or cls.default_tag
        if not tag:
            raise SpecError(cls.selector, f"this key is required; choose from {', '.join(members)}")
        if tag == CUSTOM:
            raise SpecError(
                cls.selector,
                "this is a class of your own, and files never import code; "
                "from Python, hand the same object to tailhedge.load",
            )
        name = str(tag).lower()
        if name not in members:
            raise SpecError(cls.selector, f"unknown name '{tag}'; {suggest(name, members)}")
        return members[name]

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        def accept(value: object) -> Part:
            if isinstance(value, cls):
                return value
            if isinstance(value, Mapping):
                return cls.from_table(value)
            raise ValueError(f"should be a table, or in Python a tailhedge.{cls.__name__}")

        return core_schema.no_info_plain_validator_function(accept)


def left_behind(selector: str, old: object, new: object) -> set[str]:
    """The keys that lose their meaning when a table turns from one kind into another."""
    lost = []
    for family in _descendants(Part):
        if selector and vars(family).get("selector") == selector:
            members, tags = family.members(), (old or family.default_tag, new)
            before, after = (members.get(str(tag).lower()) for tag in tags)
            if before and after:
                lost.append(_keys(before).keys() - _keys(after).keys())
    return set.intersection(*lost) if lost else set()


def _descendants(cls: Any) -> Iterator[Any]:
    yield cls
    for child in filter(is_builtin, cls.__subclasses__()):
        yield from _descendants(child)


@functools.cache
def _keys(cls: Any) -> dict[str, tuple[TypeAdapter[Any], bool]]:
    """A validator for each spec key. Fields that only a user's subclass declares are theirs."""
    base: Any = builtin_base(cls)
    hints = typing.get_type_hints(base, include_extras=True)
    fields = (field for field in dataclasses.fields(base) if not field.metadata.get("runtime"))
    return {field.name: _validator(hints[field.name]) for field in fields}


def _validator(hint: Any) -> tuple[TypeAdapter[Any], bool]:
    """The adapter, and whether booleans are allowed: pydantic would read `true` as 1."""
    bare = typing.get_args(hint)[0] if typing.get_origin(hint) is typing.Annotated else hint
    config = None if dataclasses.is_dataclass(bare) else ConfigDict(allow_inf_nan=False)
    return TypeAdapter(hint, config=config), bool in (hint, *typing.get_args(hint))


def _explain(key: str, error: ValidationError) -> SpecError:
    details = error.errors()
    first = details[0]
    key = ".".join([key, *(str(step) for step in first["loc"] if isinstance(step, int))])
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, SpecError):
        return SpecError(f"{key}.{cause.key}".rstrip("."), cause.problem)
    if first["type"] == "tuple_type":
        problem = "should be a list ([1, 2], or [[double brackets]] for a list of tables)"
    else:
        # The alternatives of a union each complain about the same input.
        same = (detail["msg"] for detail in details if detail["input"] is first["input"])
        problem = " or ".join(dict.fromkeys(same))
        problem = problem.replace("Input ", "").replace("Value error, ", "")
    return SpecError(key, f"{problem}, got {first['input']!r:.80}")


def _is_numbers(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_numbers, value))
    return isinstance(value, int | float) and not math.isnan(value)


def check_same(key: str, given: Any, saved: Any) -> None:
    """Raise `SpecError` unless `given` is what `to_table` wrote as `saved`."""
    if isinstance(given, Part) and isinstance(saved, Mapping):
        table, defaults = given.to_table(), {f.name: f.default for f in dataclasses.fields(given)}
        for name in dict.fromkeys([given.selector, "class", *table, *saved]):
            value = getattr(given, name) if name in table and name in defaults else table.get(name)
            # A key may be newer than the run. A file may have moved, and its digest tells it.
            file = name == "file" or isinstance(value, Path)
            if (name in saved or value != defaults.get(name)) and not file:
                check_same(f"{key}.{name}", value, saved.get(name))
    elif isinstance(given, tuple) and isinstance(saved, list) and len(given) == len(saved):
        for index, pair in enumerate(zip(given, saved, strict=True)):
            check_same(f"{key}.{index}", *pair)
    elif plain(given) != saved:
        raise SpecError(
            key,
            f"the run was saved with {saved!r:.200}, and this is {plain(given)!r:.200}; "
            "hand over what the run used",
        )


def plain(value: Any) -> Any:
    """As a spec file holds it."""
    if isinstance(value, Part):
        return value.to_table()
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


@contextlib.contextmanager
def under(prefix: str) -> Generator[None]:
    """Put the path of a nested table before the key of any `SpecError` raised inside."""
    try:
        yield
    except SpecError as error:
        raise SpecError(f"{prefix}.{error.key}".rstrip("."), error.problem) from None
