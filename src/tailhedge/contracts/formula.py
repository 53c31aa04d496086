"""Payoff formulas for spec files: arithmetic on a path's prices, which can run no other code."""

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

from tailhedge.errors import SpecError
from tailhedge.spec.part import suggest

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OVER_DATES = ("max", "min", "mean", "sum", "prod")
_ON_EACH = ("abs", "log", "exp", "sqrt")
_EXAMPLE = "max(prices[-1] - mean(prices), 0)"


def evaluate(formula: str, prices: Any) -> Any:
    """The payoff of each path, for NumPy or JAX prices of shape (dates, paths)."""
    xp = prices.__array_namespace__()

    def call(name: str, values: list[Any], source: str) -> Any:
        if name not in (*_OVER_DATES, *_ON_EACH):
            raise _refusal(f"unknown function '{name}'; {suggest(name, _OVER_DATES + _ON_EACH)}")
        if name in ("max", "min") and len(values) > 1:
            return functools.reduce(xp.maximum if name == "max" else xp.minimum, _alike(*values))
        if len(values) != 1:
            raise _refusal(f"in `{source}`, {name} takes one value")
        if name in _ON_EACH:
            return getattr(xp, name)(values[0])
        if values[0].ndim < 2:
            raise _refusal(f"in `{source}`, {name} needs a range of dates, such as prices[1:]")
        return getattr(xp, name)(values[0], axis=0)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return xp.asarray(float(number), prices.dtype)
            case ast.Name("prices"):
                return prices
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
                type(sign) in _OPERATORS
            ):
                operands = _alike(value(left), value(right))
                return _OPERATORS[type(sign)](*operands).astype(prices.dtype)
            case ast.IfExp(test, then, otherwise):
                return xp.where(*_alike(value(test) != 0, value(then), value(otherwise)))
            case ast.Subscript(series, dates) if (dated := value(series)).ndim == 2:
                return dated[_dates(dates, len(dated))]
            case ast.Call(ast.Name(name), arguments, []):
                return call(name, [value(each) for each in arguments], ast.unparse(node))
        raise _refusal(
            f"`{ast.unparse(node)}` is not understood. A formula is made of `prices`, numbers, "
            f"+ - * / **, single comparisons, if-else and functions, as in {_EXAMPLE}"
        )

    # Joined to the next line, a comment would hide it.
    text = " ".join(re.sub("#.*", "", formula).split())
    try:
        paid = value(ast.parse(text, mode="eval").body)
    except SyntaxError, RecursionError, OverflowError, MemoryError:
        raise _refusal(f"cannot be read; write it like {_EXAMPLE}") from None
    if paid.ndim == 2:
        raise _refusal("gives a number for every date; pick one, as in prices[-1], or take a mean")
    return xp.broadcast_to(paid, prices.shape[1:])


def _alike(*values: Any) -> tuple[Any, ...]:
    if len(lengths := {len(value) for value in values if value.ndim == 2}) > 1:
        raise _refusal(f"it combines ranges of {min(lengths)} and {max(lengths)} dates")
    return values


def _dates(node: ast.expr, count: int) -> int | slice:
    """A step or a range of them. JAX would quietly move one that is past the end."""

    def step(part: ast.expr | None, last: int) -> Any:
        text = "" if part is None else ast.unparse(part)
        if text and not (text.removeprefix("-").isdecimal() and -count <= int(text) <= last):
            raise _refusal(f"[{text}] should be a whole step from 0 to {count - 1}, or -1 the last")
        return int(text) if text else None

    if not isinstance(node, ast.Slice):
        return step(node, count - 1)
    dates = slice(step(node.lower, count), step(node.upper, count), step(node.step, count))
    if dates.step == 0 or not range(count)[dates]:
        raise _refusal(f"[{ast.unparse(node)}] holds no date")
    return dates


def _refusal(problem: str) -> SpecError:
    return SpecError("formula", problem)
