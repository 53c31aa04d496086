"""Legs that depend on the final price alone."""

import abc
from typing import Any, ClassVar

from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.contracts.legs import Leg, Option, Setting, Valuer, sign_of
from tailhedge.spec.fields import Positive
from tailhedge.spec.subclasses import overrides
from tailhedge.valuation.black_scholes import chance_in_the_money, vanilla
from tailhedge.valuation.greeks import Conditions, Greeks, differentiate
from tailhedge.valuation.tabulated import PayoffTable


class European(Leg):
    """Any payoff of the final price: subclass it and write `payoff`."""

    exact: ClassVar[bool] = True

    @abc.abstractmethod
    def payoff(self, spot: Array) -> Array:
        """What one unit pays, given the price at expiry."""

    def settle(self, memory: Any, now: Conditions) -> Array:
        return self.payoff(now.spot)

    def valuer(self, setting: Setting) -> Valuer | None:
        return PayoffTable.of(self.payoff, setting.opening)


class Struck(European):
    """A European payoff with a strike and a formula."""

    strike: Positive

    @property
    def plain(self) -> bool:
        """False for a subclass with another payoff, to which the formulas do not apply."""
        return not overrides(self) & {"payoff", "settle", "underlying"}

    def valuer(self, setting: Setting) -> Valuer | None:
        return self if self.plain else super().valuer(setting)

    @abc.abstractmethod
    def greeks(self, memory: Any, now: Conditions) -> Greeks: ...


class Vanilla(Struck):
    sign: ClassVar[int]

    def payoff(self, spot: Any) -> Array:
        return namespace(self.strike, spot).maximum(self.sign * (spot - self.strike), 0)

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        return vanilla(self.sign, self.strike, now)


class Call(Vanilla):
    """A European call."""

    tag: ClassVar[str] = "call"
    sign: ClassVar[int] = 1


class Put(Vanilla):
    """A European put."""

    tag: ClassVar[str] = "put"
    sign: ClassVar[int] = -1


class Digital(Struck):
    """Pays 1 if the final price is strictly above (call) or below (put) the strike."""

    tag: ClassVar[str] = "digital"

    option: Option = "call"

    def payoff(self, spot: Any) -> Array:
        return (sign_of(self.option) * (spot - self.strike) > 0).astype(spot.dtype)

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        def value(now: Conditions) -> Array:
            terms = sign_of(self.option), now.forward, self.strike + now.displacement, now.spread
            return now.discount * chance_in_the_money(*terms)

        return differentiate(value, now)
