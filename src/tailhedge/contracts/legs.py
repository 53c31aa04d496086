"""What every leg of a book provides."""

import abc
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol

import equinox as eqx
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.errors import SpecError
from tailhedge.spec.fields import Amount, Count, Positive
from tailhedge.spec.part import Part
from tailhedge.spec.subclasses import is_outdated, overrides, redeclared, withdraw
from tailhedge.valuation.greeks import Conditions, Greeks, differentiate
from tailhedge.valuation.regression import Sample

Option = Literal["call", "put"]
SIGNS = {"call": 1.0, "put": -1.0, "up": 1.0, "down": -1.0, "in": 1.0, "out": -1.0}
_PAYOFF = {"first_memory", "remember", "settle", "touches"}
"""The methods that say what a leg pays."""


def sign_of(word: Any) -> Any:
    """A book swaps these words for their signs, so that calls and puts compile as one."""
    return SIGNS[word] if isinstance(word, str) else word


class Valuer(Protocol):
    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        """Of one unit before expiry, with `memory` held fixed."""


class Setting(NamedTuple):
    """What a leg may use to make its valuer."""

    opening: Conditions
    steps: int
    """To the leg's expiry."""
    sample: Callable[[int], Sample]
    """Gives that many risk-neutral training paths of the leg's underlying."""
    horizon: int
    """The steps of the whole schedule."""


class Leg(Part):
    """A quantity of one contract. Its methods see one date at a time, with shape (paths,)."""

    selector: ClassVar[str] = "type"
    exact: ClassVar[bool] = False
    """Whether its marks are true prices in a lognormal market, and not proxies."""
    needs_positive: ClassVar[bool] = False
    """Whether its payoff has no meaning once the price is at or below zero."""

    quantity: Amount = eqx.field(kw_only=True)
    """Negative is short."""
    expiry: Count | None = eqx.field(default=None, kw_only=True)
    """The step on which it pays. Default: the last."""
    multiplier: Positive = eqx.field(default=1.0, kw_only=True)
    asset: Annotated[int, Field(ge=0)] = eqx.field(default=0, kw_only=True)
    """Which of the market's assets it is written on, counting from 0."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # An inherited formula would price the parent's payoff, not this one.
        if is_outdated(cls, {"valuer", "value"}, by=_PAYOFF):
            withdraw(cls, "valuer", Leg.valuer)
        if is_outdated(cls, {"exact"}, by={*_PAYOFF, "underlying"}):
            withdraw(cls, "exact", False)

    @property
    def runs_users_code(self) -> bool:
        return bool(overrides(self))

    def underlying(self, assets: int) -> np.ndarray:
        """The units of each asset in the price that this leg sees as `spot`."""
        if self.asset >= assets:
            raise SpecError("asset", f"the market has {assets}, counted from 0; got {self.asset}")
        return np.eye(assets)[self.asset]

    def check_expiry(self, steps: int) -> None:
        """Raise `SpecError` if the leg's own dates do not fit an expiry on step `steps`."""

    def first_memory(self, spot: Array, steps: int) -> Any:
        """What is kept of the path before any date is seen. `steps` is the whole schedule's."""
        return ()

    def remember(self, memory: Any, now: Conditions) -> Any:
        """The memory with today's price in it. Called on every date, the first too."""
        return memory

    @abc.abstractmethod
    def settle(self, memory: Any, now: Conditions) -> Array:
        """What one unit pays if today is its expiry."""

    def features(self, memory: Any, now: Conditions) -> list[Array]:
        """The path state that a policy needs in order to hedge this leg."""
        return []

    def valuer(self, setting: Setting) -> Valuer | None:
        """What marks one unit before expiry. With none, a regression is fitted."""
        return None


class FormulaLeg(Leg):
    """A leg with a value formula, from which autodiff gives the greeks."""

    @abc.abstractmethod
    def value(self, memory: Any, now: Conditions) -> Array:
        """Of one unit before expiry. Today's price is in `memory`, and `now.spot` moves after."""

    def valuer(self, setting: Setting) -> Valuer | None:
        return self

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        return differentiate(lambda moved: self.value(memory, moved), now)


def trusted_leg(leg: Leg) -> Leg:
    """A user's leg with its parent's formulas in every market, unless its class has a payoff."""
    has_payoff = vars(type(leg)).keys() & {"settle", "remember"}
    return redeclared(leg, {"greeks"} if has_payoff else {"greeks", "valuer", "exact"})
