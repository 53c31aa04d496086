"""A market, a future and a book that the engine's marker can read from a desk's quotes."""

from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from tailhedge.compute.arrays import namespace
from tailhedge.contracts.hedges import Future, Quote
from tailhedge.contracts.legs import SIGNS, Leg
from tailhedge.desk import state
from tailhedge.errors import SpecError
from tailhedge.hedging.holding import Exposure, Holding
from tailhedge.hedging.today import Today
from tailhedge.markets.base import Market, State
from tailhedge.spec.part import runtime
from tailhedge.valuation.black_scholes import vanilla
from tailhedge.valuation.greeks import Conditions, Greeks


class QuotedMarket(Market):
    """Spot and implied volatility, both given on each date."""

    series: ClassVar[tuple[str, ...]] = ("spot", "volatility")
    lognormal: ClassVar[bool] = True

    def simulate(self, key: Any, schedule: Any, paths: int) -> Any:
        raise SpecError("market", "quotes are given, not simulated")

    def marking_volatility(self, state: State, years: Any) -> Any:
        return state["volatility"]

    def features(self, state: State) -> list[Any]:
        return []


class QuotedFuture(Future):
    """A future at `basis` times its cost-of-carry price."""

    def quote(self, pricer: Any, state: State, now: Conditions, years_left: Any) -> Quote:
        fair, basis = super().quote(pricer, state, now, years_left), state.get("basis", 1.0)
        return Quote(fair.price * basis, fair.delta * basis)


class Options(Leg):
    """Many calls and puts as one leg. Each field is a column, with a row for each of them."""

    exact: ClassVar[bool] = True

    sign: Any = runtime()
    strike: Any = runtime()
    size: Any = runtime()
    settlement: Any = runtime()
    """The price that each settles on, if it is not the spot."""

    def settle(self, memory: Any, now: Conditions) -> Any:
        price = now.spot if self.settlement is None else self.settlement
        return self.size * namespace(now.spot).maximum(self.sign * (price - self.strike), 0)

    def greeks(self, memory: Any, now: Conditions) -> Greeks:
        return Greeks(*(self.size * greek for greek in vanilla(self.sign, self.strike, now)))


class QuotedBook(eqx.Module):
    """In place of the engine's `Book`: each leg has its own volatility, and none is looped over."""

    holding: Holding
    skews: Any
    itemised: bool
    """Whether marking leaves each leg's `Exposure` as its memory."""

    @classmethod
    def of(
        cls,
        legs: list[state.Leg],
        expiries: Any,
        skews: Any = None,
        settlement: Any = None,
        itemised: bool = False,
    ) -> Self:
        """`expiries` are steps. `skews`, by leg and path, stand in for the legs' own."""
        rows = [
            (SIGNS[leg["type"]], leg["strike"], leg["quantity"] * leg["multiplier"], leg["skew"])
            for leg in legs
        ]
        sign, strike, size, own = np.array(rows, float).reshape(-1, 4, 1).swapaxes(0, 1)
        options = Options(sign, strike, size, settlement, quantity=1)
        holding = Holding(options, options, expiries[:, None], np.ones(1))
        return cls(holding, own if skews is None else skews, itemised)

    def first_memory(self, today: Today, steps: int) -> Any:
        return ()

    def mark(self, memory: Any, today: Today) -> tuple[Any, Exposure, Any]:
        quotes = {**today.state, "volatility": today.state["volatility"] * self.skews}
        legs = self.holding.exposure((), today._replace(state=quotes))
        legs = Exposure(*(each.reshape(legs.value.shape) for each in legs))
        sums = [each.sum(axis=0, keepdims=True) for each in legs]
        total = Exposure(sums[0][0], sums[1][0], *sums[2:])
        return legs if self.itemised else (), total, total.delta[:0]
