"""The agent's account. It starts at an equity of 1, compounds, and can be ruined.

A trade sets the exposure to the position times the equity. The units then stay as they are, so
the exposure drifts with the price until the next trade.
"""

import math
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.agent.tape import Tape, Values
from tailhedge.costs import Costs
from tailhedge.ledger import Account

RUIN = math.log(1e-6)
"""An account that falls to a millionth is closed and counted there, so its log stays finite."""


class Balance(NamedTuple):
    """An account between two bars. A new one is all zeros."""

    exposure: Values
    """The value of the units held, over the equity."""
    log_equity: Values
    log_peak: Values
    capital: Values
    """What an equity of 1 is in money. The first bar sets it."""

    @classmethod
    def new(cls, traders: int, dtype: type[np.floating] = np.float32) -> Self:
        return cls(*np.zeros((len(cls._fields), traders), dtype))

    @property
    def ruined(self) -> Values:
        return self.log_equity <= RUIN


class Booking(NamedTuple):
    """What one bar does to an account."""

    balance: Balance
    exposure: Array
    """Held into the bar, after any trade."""
    log_return: Array
    cost: Array
    """Of trading and borrowing, over the equity before the bar."""
    trades: Array


class Broker(eqx.Module):
    """The terms on which the account trades and borrows."""

    costs: Costs
    capital: float | None
    borrow_rate: float
    financing_rate: float

    def book(
        self, balance: Balance, position: Values, target: Values, bar: Tape, last: Values
    ) -> Booking:
        """Trade if the position changes, earn the bar's move, and close at a break or the end."""
        alive = ~balance.ruined
        trades = (target != position) & alive
        exposure = jnp.where(trades, target, balance.exposure)
        capital, equity, price = balance.capital, 1.0, 1.0
        # Proportional costs are the same at any size, so only the other kinds need money.
        if bar.price is not None:
            price = bar.price
            opening = price if self.capital is None else self.capital
            capital = jnp.where(capital > 0, capital, opening)
            equity = capital * jnp.exp(balance.log_equity)
        units, gain, nothing = equity / price, jnp.expm1(bar.move), jnp.zeros_like(exposure)
        closes = bar.ends | last
        account = Account(units * (balance.exposure + nothing), nothing, nothing, nothing)
        # An account that does not trade must not pay a fixed fee for a rounding error.
        account = account.trade_to(units * exposure, price, self.costs, trades).accrue(price * gain)
        charged = jnp.where(last, self.costs.unwind, closes)
        account = account.trade_to(0.0, price * (1 + gain), self.costs, charged)
        interest = bar.years * (
            self.borrow_rate * jnp.maximum(-exposure, 0)
            + self.financing_rate * jnp.maximum(exposure - 1, 0)
        )
        change = account.pnl / equity - interest
        log_return = jnp.log1p(jnp.maximum(change, -1))
        ruined = balance.log_equity + log_return <= RUIN
        log_equity = jnp.where(ruined, RUIN, balance.log_equity + log_return)
        after = Balance(
            exposure=jnp.where(closes | ruined, 0, exposure * (1 + gain) / (1 + change)),
            log_equity=log_equity,
            log_peak=jnp.maximum(balance.log_peak, log_equity),
            capital=capital + nothing,
        )
        return Booking(
            balance=after,
            exposure=exposure,
            log_return=jnp.where(ruined, RUIN - balance.log_equity, log_return),
            cost=account.costs / equity + interest,
            trades=trades.astype(int) + ((closes | ruined) & (exposure != 0)),
        )

    def keep(self, bars: Tape, held: Values, last: Values) -> tuple[Balance, Array, Booking]:
        """Book positions of shape (bars, traders) in order, on new accounts.

        The result has each bar's opening balance, opening position and booking.
        """
        before = jnp.roll(jnp.where(bars.ends[:, None], 0, held), 1, axis=0).at[0].set(0)

        def one_bar(balance: Balance, row: Array) -> tuple[Balance, tuple[Balance, Booking]]:
            booking = self.book(balance, before[row], held[row], bars.at(row), last[row])
            return booking.balance, (balance, booking)

        new = Balance.new(held.shape[1], held.dtype.type)
        _, (balances, bookings) = jax.lax.scan(one_bar, new, jnp.arange(len(held)))
        return balances, before, bookings
