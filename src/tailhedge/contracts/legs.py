"""The legs of a book."""

import abc
from typing import Any, ClassVar, Protocol

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from tailhedge.spec.fields import Amount, Count, Positive
from tailhedge.spec.part import Part
from tailhedge.valuation.black_scholes import vanilla
from tailhedge.valuation.greeks import Conditions, Greeks
from tailhedge.valuation.tabulated import PayoffTable


class Valuer(Protocol):
    def greeks(self, now: Conditions) -> Greeks: ...


class Leg(Part):
    """A quantity of one contract."""

    selector: ClassVar[str] = "type"

    quantity: Amount = eqx.field(kw_only=True)
    """Negative is short."""
    expiry: Count | None = eqx.field(default=None, kw_only=True)
    """The step on which it pays. Default: the last."""
    multiplier: Positive = eqx.field(default=1.0, kw_only=True)

    @abc.abstractmethod
    def payoff(self, spot: Array) -> Array:
        """What one unit pays, given the price at expiry."""

    @abc.abstractmethod
    def valuer(self, opening: Conditions) -> Valuer:
        """What marks one unit before expiry."""


class European(Leg):
    """Any payoff of the final price: subclass it and write `payoff`."""

    def valuer(self, opening: Conditions) -> Valuer:
        return PayoffTable.of(self.payoff, opening)


class Vanilla(Leg):
    sign: ClassVar[int]

    strike: Positive

    def payoff(self, spot: Any) -> Array:
        return jnp.maximum(self.sign * (spot - self.strike), 0)

    def valuer(self, opening: Conditions) -> Valuer:
        return self

    def greeks(self, now: Conditions) -> Greeks:
        return vanilla(self.sign, self.strike, now)


class Call(Vanilla):
    """A European call."""

    tag: ClassVar[str] = "call"
    sign: ClassVar[int] = 1


class Put(Vanilla):
    """A European put."""

    tag: ClassVar[str] = "put"
    sign: ClassVar[int] = -1
