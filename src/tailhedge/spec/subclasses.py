"""What a user's subclass of a built-in class changes, which decides how it is treated."""

import dataclasses
import functools
import inspect
from collections.abc import Iterable

_WITHDRAWN: set[tuple[type, str]] = set()


def is_builtin(thing: object) -> bool:
    """Whether the class comes with tailhedge, so that a file can name it.

    No number may depend on this. Ask `overrides` what a subclass changes.
    """
    return _class_of(thing).__module__.startswith("tailhedge.")


def builtin_base(thing: object) -> type:
    """The nearest built-in class above an object or class, or `object` if there is none."""
    return next(filter(is_builtin, _class_of(thing).__mro__), object)


def overrides(thing: object) -> frozenset[str]:
    """The methods, attributes and fields that a user's classes replace or add.

    A new default for a built-in field is not among them, since it only gives a key a value.
    """
    return _overrides(_class_of(thing))


def effective_class(thing: object) -> type:
    """The class to dispatch on: the built-in parent, if a subclass changes nothing."""
    return _class_of(thing) if overrides(thing) else builtin_base(thing)


def simplified[T](part: T) -> T:
    """The same declaration as an instance of its `effective_class`."""
    if (cls := effective_class(part)) is type(part):
        return part
    return cls(**{name: getattr(part, name) for name in _fields(cls)})


def is_outdated(cls: type, claims: Iterable[str], by: Iterable[str]) -> bool:
    """Whether the class inherits all of `claims` from above an override of any name in `by`.

    A formula, say, is true of the payoff beside which it was written, and not of a later one. What
    a user's abstract class declares is meant for its subclasses, and so stands.
    """
    changed = _rewritten(cls) & {*by}
    claimant = owner(cls, {*claims})
    if not changed or (not is_builtin(claimant) and inspect.isabstract(claimant)):
        return False
    return cls.__mro__.index(owner(cls, changed)) < cls.__mro__.index(claimant)


def withdraw(cls: type, claim: str, default: object) -> None:
    """Keep the class from inheriting a claim that is outdated."""
    _WITHDRAWN.add((cls, claim))
    setattr(cls, claim, default)


def redeclared[T](part: T, names: Iterable[str]) -> T:
    """A user's part, as if its class had itself declared these names, as its parents have them."""
    if is_builtin(part) or "__redeclared__" in vars(type(part)):
        return part
    copy = object.__new__(_redeclaring(type(part), frozenset(names)))
    vars(copy).update(vars(part))
    return copy


@functools.cache
def _redeclaring(cls: type, names: frozenset[str]) -> type:
    inherited = {
        name: vars(each)[name]
        for each in reversed(cls.__mro__)
        for name in names & vars(each).keys()
        if (each, name) not in _WITHDRAWN
    }
    known_as = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    return type(cls)(cls.__name__, (cls,), inherited | known_as | {"__redeclared__": True})


@functools.cache
def _overrides(cls: type) -> frozenset[str]:
    return frozenset(_rewritten(cls) | (_fields(cls) - _fields(builtin_base(cls))))


def _rewritten(cls: type) -> set[str]:
    """This needs none of the class's own fields, so it works while the class is being made."""
    written = {name for each in cls.__mro__ if not is_builtin(each) for name in vars(each)}
    # Python and Equinox add the special names to every class.
    names = {name for name in written if not name.startswith(("__", "_abc_"))}
    names = {name for name in names if not is_builtin(owner(cls, {name}))}
    keys = _fields(builtin_base(cls))
    computed = {name for name in names & keys if isinstance(getattr(cls, name), property)}
    return (names - keys) | computed


def owner(cls: type, names: set[str]) -> type:
    """The first class in the order of look-up that defines any of the names."""
    return next((each for each in cls.__mro__ if names & vars(each).keys()), object)


def _fields(cls: type) -> set[str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name for field in fields}


def _class_of(thing: object) -> type:
    return thing if isinstance(thing, type) else type(thing)
