"""The inputs that a network may be given, by name."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tailhedge.hedging.marks import View
from tailhedge.spec.part import suggest

FEATURES: dict[str, Callable[[View], Any]] = {
    "delta": lambda view: view.delta,
    "gamma_shape": lambda view: view.gamma_shape,
    "vanna_shape": lambda view: view.vanna_shape,
    "log_moneyness": lambda view: view.log_moneyness,
    "time_left": lambda view: view.time_left,
    "root_time_left": lambda view: view.spot.__array_namespace__().sqrt(view.share_left),
    "volatility": lambda view: view.volatilities,
    "vega_hedge": lambda view: view.state[:0] if view.vega_hedge is None else view.vega_hedge,
    "state": lambda view: view.state,
    "last_return": lambda view: view.last_return,
    "position": lambda view: view.position,
    "pnl": lambda view: view.pnl,
}
BY_INSTRUMENT = {"delta", "gamma_shape", "vanna_shape", "vega_hedge", "position"}
"""The features that have a row for each hedge instrument."""


def _known(name: str) -> str:
    if name not in FEATURES:
        raise ValueError(f"unknown feature ({suggest(name, FEATURES)})")
    return name


Features = Annotated[tuple[Annotated[str, AfterValidator(_known)], ...], Field(min_length=1)]


def observe(view: View, names: Iterable[str]) -> Any:
    """The named features as rows, with shape (inputs, paths), in NumPy or JAX as the view is."""
    xp = view.spot.__array_namespace__()
    blank = xp.zeros((1, view.paths), dtype=view.spot.dtype)
    return xp.concat([blank + FEATURES[name](view) for name in names])
