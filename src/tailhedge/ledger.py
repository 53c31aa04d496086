"""The P&L ledger that every learner and every strategy is booked through."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from tailhedge.costs import Costs

SIGNIFICANT_TRADE = 0.01
"""Trades above this many units are counted."""


class Account(eqx.Module):
    """A position and what it has earned. All fields share one shape; updates are elementwise."""

    position: Array
    gains: Array
    costs: Array
    trades: Array

    @classmethod
    def flat(cls, shape: tuple[int, ...] = ()) -> Self:
        zeros = jnp.zeros(shape)
        return cls(zeros, zeros, zeros, zeros)

    @property
    def pnl(self) -> Array:
        return self.gains - self.costs

    def accrue(self, gain: Any) -> "Account":
        """Hold the position over a period in which one unit gains `gain`."""
        return Account(self.position, self.gains + self.position * gain, self.costs, self.trades)

    def trade_to(self, target: Any, price: Any, costs: Costs, growth: Any = 1.0) -> "Account":
        """Trade to `target`. `growth` carries money paid now to the date at which P&L is valued."""
        trade = target - self.position
        return Account(
            jnp.broadcast_to(target, trade.shape).astype(self.position.dtype),
            self.gains,
            self.costs + growth * costs.charge(trade, price),
            self.trades + (jnp.abs(trade) > SIGNIFICANT_TRADE),
        )

    def close(self, price: Any, costs: Costs) -> "Account":
        return self.trade_to(0.0, price, costs, growth=1.0 if costs.unwind else 0.0)
