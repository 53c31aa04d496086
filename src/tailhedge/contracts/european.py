"""Legs that depend on the final price alone."""

import abc
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from tailhedge.contracts.legs import Leg, Setting, Valuer
from tailhedge.spec.fields import Positive
from tailhedge.valuation.black_scholes import vanilla
from tailhedge.valuation.greeks import Conditions, Greeks
from tailhedge.valuation.tabulated import PayoffTable


class European(Leg):
    """Any payoff of the final price: subclass it and write `payoff`."""

    exact: ClassVar[bool] = True

    @abc.abstractmethod
    def payoff(self, spot: Array) -> Array:
        """What one unit pays, given the price at expiry."""

    def settle(self, memory: Any, now: Conditions) -> Array:
        return self.payoff(now.spot)

    def valuer(self, setting: Setting) -> Valuer:
        return PayoffTable.of(self.payoff, setting.opening)


class Vanilla(European):
    sign: ClassVar[int]

    strike: Positive

    def payoff(self, spot: Any) -> Array:
        return jnp.maximum(self.sign * (spot - self.strike), 0)

    @property
    def plain(self) -> bool:
        """False for a subclass with another payoff, to which the formulas do not apply."""
        return type(self).payoff is Vanilla.payoff

    def valuer(self, setting: Setting) -> Valuer:
        return self if self.plain else super().valuer(setting)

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
