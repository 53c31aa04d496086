"""Ranges of strikes, expiries, volatilities and costs that one policy is trained over."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from tailhedge.errors import SpecError
from tailhedge.hedging.problem import Problem
from tailhedge.spec.keys import value_at, with_values
from tailhedge.spec.part import under

_TABLES = ("market", "book", "costs")


def _dotted(table: Any) -> Any:
    """TOML reads `book.0.strike = [90, 110]` as nested tables; give the keys back their dots."""

    def leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        if isinstance(node, list) and any(isinstance(item, Mapping) for item in node):
            node = dict(enumerate(node))
        if not isinstance(node, Mapping):
            yield ".".join(path), node
            return
        for name, child in node.items():
            yield from leaves(child, (*path, str(name)))

    return dict(leaves(table, ())) if isinstance(table, Mapping) else table


Ranges = Annotated[
    dict[str, tuple[float, float]], Field(min_length=1, max_length=16), BeforeValidator(_dotted)
]


def check_ranges(problem: Problem, ranges: Ranges) -> None:
    """Both ends of each range must make a valid problem, with the problem's own value between."""
    for key, (low, high) in ranges.items():
        with under("ranges"):
            if key.partition(".")[0] not in _TABLES:
                raise SpecError(key, f"only keys under {', '.join(_TABLES)} may have a range")
            if low >= high:
                raise SpecError(key, f"give [low, high], got [{low:g}, {high:g}]")
            for end in (low, high):
                with_values(problem, {key: end})
        value = value_at(problem, key)
        if value is None or not low <= value <= high:
            raise SpecError(
                key,
                f"should be within the policy's range, {low:g} to {high:g}; "
                f"it is {'not set' if value is None else value}",
            )


def coordinates(problem: Problem, ranges: Ranges | None) -> tuple[float, ...]:
    """Where the problem lies in each range, from -1 to 1."""
    spans = sorted((ranges or {}).items())
    return tuple(2 * (value_at(problem, key) - lo) / (hi - lo) - 1 for key, (lo, hi) in spans)


def scenarios(
    problem: Problem, ranges: Ranges, count: int, generator: np.random.Generator
) -> list[dict[str, float]]:
    """A Latin hypercube that is denser near the ends, where a network has fewest neighbours."""
    shares = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    columns = {}
    for key, (low, high) in sorted(ranges.items()):
        values = np.clip(low + (high - low) * generator.permutation(shares), low, high)
        columns[key] = values.round() if isinstance(value_at(problem, key), int) else values
    return [{key: float(values[row]) for key, values in columns.items()} for row in range(count)]
