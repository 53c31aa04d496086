"""The part of a problem that acts on trades."""

from typing import Any, NamedTuple

import equinox as eqx
from jax import Array

from tailhedge.costs import Costs
from tailhedge.hedging.marks import Marks
from tailhedge.ledger import Account
from tailhedge.limits import Limits


class Envelope(NamedTuple):
    """The inputs on which a policy is trusted, each as (low, high)."""

    spot: tuple[Any, Any]
    volatility: tuple[Any, Any]

    def outside(self, marks: Marks) -> dict[str, Any]:
        """For each input, the paths on which it is out of range."""
        return {
            name: (getattr(marks, name) < low) | (getattr(marks, name) > high)
            for name, (low, high) in self._asdict().items()
        }


class Frictions(eqx.Module):
    """A rollout needs no more than this, so it compiles once for every market and book."""

    costs: Costs
    limits: Limits = eqx.field(default_factory=Limits)
    lot: Any = None
    """A column with each instrument's lot, if any has one."""
    assets: Any = None
    """Each instrument's asset, if the market has several."""
    steps_per_day: int = 1
    """For the daily loss limit."""
    envelope: Envelope | None = None
    """With one, inputs outside it and proposals that are not finite give plain delta."""
    inherited: Any = None
    """The position held coming into the first date, if there is one."""

    def trade(self, account: Account, wanted: Any, marks: Marks) -> Account:
        target = self.limits.constrain(wanted, account.position, self.lot)
        volatility = self._volatility(marks)
        return account.trade_to(target, marks.prices, self.costs, marks.growth, volatility)

    def close(self, account: Account, marks: Marks) -> Account:
        return account.close(marks.prices, self.costs, self._volatility(marks))

    def _volatility(self, marks: Marks) -> Array:
        return marks.volatilities if self.assets is None else marks.volatilities[self.assets]
