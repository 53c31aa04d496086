"""The P&L ledger that every learner and every strategy is booked through."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.costs import Costs

SIGNIFICANT_TRADE = 0.01
"""Trades above this many units are counted."""


class Account(eqx.Module):
    """A position and what it has earned. All fields share one shape; updates are elementwise."""

    position: Array
    pnl: Array
    """Net of costs."""
    costs: Array
    trades: Array

    @classmethod
    def flat(cls, shape: tuple[int, ...] = ()) -> Self:
        zeros = jnp.zeros(shape)
        return cls(zeros, zeros, zeros, zeros)

    @property
    def gains(self) -> Array:
        return self.pnl + self.costs

    def accrue(self, gain: Any) -> Account:
        """Hold the position over a period in which one unit gains `gain`."""
        return Account(self.position, self.pnl + self.position * gain, self.costs, self.trades)

    def trade_to(
        self, target: Any, price: Any, costs: Costs, growth: Any = 1.0, volatility: Any = 0.0
    ) -> Account:
        """Trade to `target`. `growth` carries money paid now to the date at which P&L is valued."""
        trade = target - self.position
        xp = namespace(trade)
        cost = growth * costs.charge(trade, price, volatility)
        return Account(
            xp.broadcast_to(target, trade.shape).astype(self.position.dtype),
            self.pnl - cost,
            self.costs + cost,
            self.trades + (abs(trade) > SIGNIFICANT_TRADE),
        )

    def close(self, price: Any, costs: Costs, volatility: Any = 0.0) -> Account:
        return self.trade_to(0.0, price, costs, 1.0 * costs.unwind, volatility)
