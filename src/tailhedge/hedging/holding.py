"""One leg ready to mark: its value, payment and greeks on one date."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.contracts.european import Struck
from tailhedge.contracts.legs import Leg, Valuer
from tailhedge.contracts.regressed import Regressed
from tailhedge.hedging.today import Today
from tailhedge.valuation.greeks import Conditions

_ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Exposure(NamedTuple):
    """In today's money. `paid` and `value` have shape (paths,); the rest, (assets, paths)."""

    paid: Any
    value: Any
    delta: Any
    gamma: Any
    vega: Any
    gamma_shape: Any
    vanna_shape: Any


class Holding(eqx.Module):
    """One leg, or a stack of legs of one type."""

    leg: Leg
    valuer: Valuer
    expiry: float
    weights: Any
    """The units of each asset in its underlying, or the number of its only asset."""

    def first_memory(self, today: Today, steps: int) -> Any:
        return self.leg.first_memory(today.conditions(self.weights, self.expiry).spot, steps)

    def remember(self, memory: Any, today: Today) -> Any:
        return self.leg.remember(memory, today.conditions(self.weights, self.expiry))

    def paid(self, memory: Any, today: Today) -> Array:
        """Here and below, `memory` already holds today's price."""
        unit = self.leg.settle(memory, today.conditions(self.weights, self.expiry))
        return namespace(today.state).where(today.step == self.expiry, self._size * unit, 0)

    def exposure(self, memory: Any, today: Today) -> Exposure:
        """A leg on one asset has that asset's row only."""
        xp = namespace(today.state)
        now = self._marked(today)
        greeks = self.valuer.greeks(memory, now)

        def held(values: Any) -> Array:
            return xp.where(today.step < self.expiry, self._size * values, xp.zeros_like(now.spot))

        vega = held(greeks.vega)
        if today.market.assets > 1 and np.ndim(self.weights):
            weights = self.weights[:, None]
            by_spot, by_volatility = today.volatility_slopes(self.weights, now)
            delta, vega = weights * held(greeks.delta) + by_spot * vega, by_volatility * vega
        else:
            weights = np.ones((1, 1))
            delta, vega = weights * held(greeks.delta), weights * vega
        return Exposure(
            paid=self.paid(memory, today),
            value=held(greeks.value),
            delta=delta,
            gamma=weights**2 * held(greeks.gamma),
            vega=vega,
            gamma_shape=weights * held(greeks.gamma * now.spot * now.spread * _ROOT_TWO_PI),
            vanna_shape=weights * held(greeks.vanna * now.volatility),
        )

    def add_to(self, total: Exposure, memory: Any, today: Today) -> Exposure:
        own = self.exposure(memory, today)
        if len(own.delta) == len(total.delta):
            return jax.tree.map(jnp.add, total, own)
        asset = jnp.asarray(self.weights).astype(int)
        return jax.tree.map(lambda x, y: x.at[asset].add(y[0]) if y.ndim > 1 else x + y, total, own)

    def features(self, memory: Any, today: Today) -> list[Array]:
        now = self._marked(today)
        xp, alive = namespace(today.state), today.step < self.expiry
        return [xp.where(alive, row, 0 * now.spot) for row in self.leg.features(memory, now)]

    def _marked(self, today: Today) -> Conditions:
        regressed = today.market.reverts and isinstance(self.valuer, Regressed)
        struck = regressed or isinstance(self.valuer, Struck)
        now = today.conditions(self.weights, self.expiry)
        return today.markable(now, self.leg.exact or regressed, struck)

    @property
    def _size(self) -> Any:
        return self.leg.quantity * self.leg.multiplier
