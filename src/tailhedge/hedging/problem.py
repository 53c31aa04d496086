"""The hedging problem: all that decides how good a strategy is."""

from typing import Annotated, Any

import equinox as eqx
import numpy as np
from pydantic import Field

from tailhedge.contracts import Hedge, Leg, Spot
from tailhedge.contracts.legs import trusted_leg
from tailhedge.costs import Costs
from tailhedge.errors import SpecError
from tailhedge.hedging.frictions import Frictions
from tailhedge.hedging.given_paths import check_level
from tailhedge.limits import Limits
from tailhedge.markets import Market
from tailhedge.markets.base import trusted_market
from tailhedge.markets.paths import Paths, check_paths
from tailhedge.risk import CVaR, RiskMeasure
from tailhedge.schedule import Schedule
from tailhedge.spec.part import Part, under


class Problem(Part):
    """A book to hedge in a market, at a cost, judged by a risk measure."""

    market: Market
    schedule: Schedule
    book: Annotated[tuple[Leg, ...], Field(max_length=1000)]
    costs: Costs = eqx.field(default_factory=Costs)
    risk: RiskMeasure = eqx.field(default_factory=CVaR)
    hedges: Annotated[tuple[Hedge, ...], Field(max_length=64)] = ()
    """Default: the spot of each asset."""
    limits: Limits = eqx.field(default_factory=Limits)
    sort_book: bool = eqx.field(default=True, kw_only=True)
    """Legs are marked in a fixed order, so that the order of the list changes no result."""
    trust_subclasses: bool = eqx.field(default=False, kw_only=True)
    """A market or leg of your own keeps its parent's formulas, as in runs saved up to 0.2.0."""

    def check(self) -> None:
        if self.trust_subclasses:
            object.__setattr__(self, "market", trusted_market(self.market))
            object.__setattr__(self, "book", tuple(map(trusted_leg, self.book)))
        steps, assets = self.schedule.steps, self.market.assets
        if not self.hedges:
            object.__setattr__(self, "hedges", tuple(Spot(asset=a) for a in range(assets)))
        for index, (leg, expiry) in enumerate(zip(self.book, self.expiries, strict=True)):
            with under(f"book.{index}"):
                if expiry > steps and not (leg.exact and self.market.marks_open_legs):
                    raise SpecError(
                        "expiry",
                        f"step {leg.expiry} is after the horizon (schedule.steps = {steps}), and "
                        "this leg has no true price there to be marked at",
                    )
                leg.underlying(assets)
                leg.check_expiry(expiry)
        for index, hedge in enumerate(self.hedges):
            with under(f"hedges.{index}"):
                hedge.last_step(self.schedule)
                if hedge.asset >= assets:
                    raise SpecError("asset", f"the market has {assets}, counted from 0")
        for key, limit in vars(self.limits).items():
            if isinstance(limit, tuple) and len(limit) != len(self.hedges):
                raise SpecError(
                    f"limits.{key}",
                    f"give one number, or one for each of the {len(self.hedges)} hedge instruments",
                )

    def expiry(self, leg: Leg) -> int:
        return self.schedule.steps if leg.expiry is None else leg.expiry

    @property
    def expiries(self) -> list[int]:
        """Of each leg. Equinox walks the whole book to bind a method, so loops use this."""
        return list(map(self.expiry, self.book))

    @property
    def marking_order(self) -> list[int]:
        """The legs' places in the book, in the order in which a policy sees their path state."""
        places = range(len(self.book))
        # A range names a leg by its place, and would move it in a sorted book.
        ranged = any(key.startswith("book.") for key in getattr(self, "ranges", None) or ())
        terms = [leg.sort_key for leg in self.book]
        return sorted(places, key=terms.__getitem__) if self.sort_book and not ranged else [*places]

    @property
    def series(self) -> tuple[str, ...]:
        """The arrays that a set of paths must hold."""
        extra = (name for hedge in self.hedges for name in hedge.series)
        return tuple(dict.fromkeys([*self.market.series, *extra]))

    def check_paths(self, paths: Any) -> Paths:
        market, schedule = self.market, self.schedule
        checked = check_paths(paths, self.series, schedule.steps, market.assets, market.positive)
        check_level(checked, market, schedule)
        return checked

    @property
    def hedge_costs(self) -> list[Costs]:
        each = [hedge.costs or self.costs for hedge in self.hedges]
        return each if self.costs.unwind else [costs.replace(unwind=False) for costs in each]

    @property
    def hedge_order(self) -> np.ndarray:
        """The instruments' numbers from the cheapest, whatever the order in which they are listed.

        Searches and initial weights follow this order, so the spec's own changes no result.
        """
        spot, count = np.abs(self.market.opening()["spot"]).max(), len(self.hedges)
        sizes = (self.limits.max_position, self.limits.max_trade)
        caps = np.array([np.broadcast_to(np.inf if x is None else x, count) for x in sizes]).T
        keys = [
            (
                costs.charge(1 / hedge.multiplier, hedge.multiplier * spot, 0.2),
                *-cap,
                hedge.sort_key,
            )
            for hedge, costs, cap in zip(self.hedges, self.hedge_costs, caps, strict=True)
        ]
        return np.array(sorted(range(count), key=keys.__getitem__))

    @property
    def frictions(self) -> Frictions:
        own_costs = any(hedge.costs for hedge in self.hedges)
        lots = np.array([[hedge.lot or 0.0] for hedge in self.hedges])
        return Frictions(
            costs=Costs.stack(self.hedge_costs) if own_costs else self.costs,
            limits=self.limits,
            steps_per_day=self.schedule.steps_per_day if self.limits.daily_loss else 1,
            lot=lots if lots.any() else None,
            assets=np.array([h.asset for h in self.hedges]) if self.market.assets > 1 else None,
        )
