"""What every market provides."""

import abc
import dataclasses
import functools
import math
import operator
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, Self

import equinox as eqx
import jax
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.compute.streams import Stream
from tailhedge.errors import SpecError
from tailhedge.markets.paths import Paths
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Positive, Rate
from tailhedge.spec.part import Part
from tailhedge.spec.subclasses import builtin_base, is_outdated, redeclared, withdraw
from tailhedge.valuation.greeks import Conditions

State = Mapping[str, Any]
"""Each series on one date, with shape (paths,), or (assets, paths) for several assets.
`marking_volatility` is also told `time`, the years since the start, and `dt`, those in a step."""

_CLAIMS = {
    "lognormal": (),
    "martingale": (),
    "prices_variance_swap": (),
    "vanilla_price": ("transform", "expected_call"),
    "option_pricer": ("transform", "expected_payoff"),
}
"""What a market says of its prices, each with the methods by which a subclass may say it anew."""
_BESIDE_THE_LAW = {
    *("marking_volatility", "features", "stressed", "check", "resolved", "tag", "to_table"),
    *("transform", "expected_call", "expected_payoff", "marks_open_legs", "reverts", "displaced"),
}
"""A subclass that overrides only these has its parent's paths."""


class OptionPricer(Protocol):
    """The true price of one vanilla option along a market's paths."""

    def __call__(self, step: Array, state: State) -> Array: ...


class Market(Part):
    """A law for prices. A subclass writes `simulate` and has a `volatility` to mark options at."""

    selector: ClassVar[str] = "model"
    default_tag: ClassVar[str] = "gbm"
    series: ClassVar[tuple[str, ...]] = ("spot",)
    """The arrays that make up the market's state."""
    prices_variance_swap: ClassVar[bool] = False
    """Whether `simulate` also gives `variance_swap`: the variance accumulated so far, plus its
    risk-neutral expectation from there to the horizon."""
    lognormal: ClassVar[bool] = False
    """Whether Black-Scholes values at `marking_volatility` are true prices, and not proxies."""
    martingale: ClassVar[bool] = False
    """Whether holding an asset earns just the interest rate on average under `risk_neutral()`."""
    positive: ClassVar[bool] = True
    """Whether prices stay above zero."""

    spot: Positive = 100.0
    rate: Rate = 0.0
    """The interest rate, continuously compounded."""
    dividend: Rate = 0.0
    """The dividend yield, continuously compounded."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # What a parent says of its prices is not known to hold for other paths.
        law = {*dir(builtin_base(cls))} - _BESIDE_THE_LAW - _CLAIMS.keys()
        for claim, through in _CLAIMS.items():
            changes = law | {"marking_volatility"} if claim == "lognormal" else law
            if is_outdated(cls, {claim, *through}, by=changes):
                withdraw(cls, claim, vars(Market)[claim])

    @abc.abstractmethod
    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        """Each series, of shape (paths, steps + 1), or (paths, steps + 1, assets) for several."""

    def marking_volatility(self, state: State, years: Any) -> Any:
        """The Black-Scholes volatility for an option with `years` left, given today's series."""
        volatility = getattr(self, "volatility", None)
        if volatility is None:
            raise SpecError(
                "market",
                f"{type(self).__name__} needs a `volatility` field or a `marking_volatility` "
                "method, at which delta is computed",
            )
        return column(volatility)

    @property
    def assets(self) -> int:
        return 1

    @property
    def marks_open_legs(self) -> bool:
        """Whether a leg that outlives the horizon may be valued there by Black-Scholes."""
        return self.lognormal

    @property
    def reverts(self) -> bool:
        """Whether the marks of path-dependent legs allow for a pull toward a level."""
        return False

    def correlations(self) -> Any:
        """Between the assets' returns, with shape (assets, assets). Unless a market states them,
        they are measured on its paths."""
        return np.eye(self.assets)

    def opening(self) -> dict[str, Any]:
        """Each of `series` on the first date: a number, or one per asset."""
        return {"spot": self.spot}

    def features(self, state: State) -> list[Any]:
        """What a policy should see besides spot and `marking_volatility`."""
        return [state[name] for name in self.series if name != "spot"]

    def income(self, asset: int = 0) -> Any:
        """The yield that holding an asset earns."""
        return self.dividend

    def anchor(self, years: Any) -> Any:
        """The part of the forward price `years` ahead that does not move with today's price."""
        return 0.0

    def displaced(self, now: Conditions) -> Conditions:
        """Where prices are nearer normal than lognormal, the terms on which to mark a strike."""
        return now

    def available(self, stream: Stream) -> float:
        """How many different paths a stream can give."""
        return math.inf

    def resolved(self, schedule: Schedule) -> Self:
        """This market with its defaults spelt out. `SpecError` if the schedule does not suit it."""
        return self

    def arrays(self) -> dict[str, np.ndarray]:
        """What a saved run keeps of the files behind this market, so that it opens without them."""
        return {}

    def restored(self, arrays: Mapping[str, np.ndarray], schedule: Schedule) -> Self:
        """This resolved market, with saved `arrays` in place of any files that are gone."""
        return self

    def risk_neutral(self) -> Self | None:
        """The law that gives fair values. With none, a book is dealt at its opening marks."""
        return None

    def vanilla_price(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> float | None:
        """Today's exact price of a call (`sign` 1) or put (-1), if there is a formula."""
        return None

    def option_pricer(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> OptionPricer | None:
        """What prices that option on every date, so that it can be traded, if anything does."""
        return None

    def stressed(self, volatility: float) -> Self:
        """This market with its volatility times a factor. `SpecError` says why there is none."""
        if "volatility" not in (field.name for field in dataclasses.fields(self)):
            raise SpecError("market", f"{type(self).__name__} has no `volatility` field to scale")
        return self.scaled(volatility=volatility)

    def scaled(self, **factors: float) -> Self:
        """A copy with the numbers under each named key multiplied by a factor."""
        return self.replace(
            **{
                key: jax.tree.map(functools.partial(operator.mul, factor), getattr(self, key))
                for key, factor in factors.items()
            }
        )


class Equity(Market):
    """A price that can be bought and held, and that offers no edge unless given a `drift`."""

    martingale: ClassVar[bool] = True

    drift: Rate | None = eqx.field(default=None, kw_only=True)
    """The expected growth rate of the price. Default: `rate - dividend`."""

    @property
    def carry(self) -> Any:
        """The growth rate of forward prices."""
        return self.rate - column(self.dividend)

    @property
    def growth(self) -> Any:
        return self.carry if self.drift is None else column(self.drift)

    def risk_neutral(self) -> Self:
        return self.replace(drift=None)


def trusted_market(market: Market) -> Market:
    """A user's market with all that its parents say of prices, whatever it overrides."""
    return redeclared(market, {*_CLAIMS, "simulate", "correlations"})


def column(value: Any) -> Any:
    """A key with one number for each asset, shaped to broadcast against (assets, paths)."""
    return namespace(value).asarray(value)[:, None] if isinstance(value, tuple) else value
