"""The spec of a backtest: a hedging problem whose market is a history."""

import dataclasses
import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import equinox as eqx
from pydantic import BeforeValidator

from tailhedge.backtesting.checks import check_smile
from tailhedge.backtesting.fairness import fairly_priced
from tailhedge.contracts.european import Vanilla
from tailhedge.errors import SpecError
from tailhedge.hedging.policies import Anchored, Policy
from tailhedge.hedging.recipe import EFFORTS
from tailhedge.history import Day, History, MarkedHistory
from tailhedge.markets import Historical, Market
from tailhedge.markets.chain_file import Chains
from tailhedge.markets.timeline import Timeline
from tailhedge.spec.files import read_spec
from tailhedge.studies.spec import Spec

_MARKET_KEYS = ("spot", "rate", "dividend", "drift", "block")


class BacktestHistory(MarkedHistory):
    """Prices, the volatility to mark at, and where fitting ends and testing begins."""

    test_start: Day | None = None
    """The first day on which an episode is scored. Default, with `chains`: their first day."""
    refit: Literal["never", "yearly"] = "never"
    """`yearly` fits again on all bars before each 1 January."""
    chains: Chains = None
    """Daily option quotes, at which the test episodes are dealt and marked."""

    def check(self) -> None:
        super().check()
        if self.test_start and self.start and self.test_start <= self.start:
            raise SpecError(
                "test_start", f"this leaves no history to fit on; the start is {self.start}"
            )
        if self.test_start and self.end and self.test_start > self.end:
            raise SpecError("test_start", f"{self.test_start} is after the end, {self.end}")

    def naming(self, prices: Any, **second: Any) -> Self:
        """With the files that were given in place of its own. A frame leaves no name."""

        def path(source: Any) -> Path | None:
            return Path(source).resolve() if isinstance(source, str | os.PathLike) else None

        changes: dict[str, Any] = {} if prices is None else {"prices": path(prices), "sample": None}
        for key, source in second.items():
            if source is not None:
                table = getattr(self, key) or History()
                changes[key] = table.replace(prices=path(source), sample=None)
        return self.replace(**changes)


def _by_default(selector: str, tag: str) -> BeforeValidator:
    return BeforeValidator(lambda x: {selector: tag, **x} if isinstance(x, Mapping) else x)


def _historical(market: Any) -> Any:
    if isinstance(market, Mapping) and str(market.get("model", "")).lower() in ("", "historical"):
        return {**market, "model": "historical"}
    if not isinstance(market, Historical):
        raise SpecError(
            "model",
            "a backtest builds its market from [history]; in [market], give only "
            + ", ".join(_MARKET_KEYS),
        )
    return market


class BacktestSpec(Spec):
    """The keys of a run, with `[history]` in place of a market model."""

    market: Annotated[Market, BeforeValidator(_historical)] = eqx.field(
        default_factory=Historical, kw_only=True
    )
    policy: Annotated[Policy, _by_default("type", Anchored.tag)] = eqx.field(
        default_factory=Anchored
    )
    history: BacktestHistory = eqx.field(kw_only=True)

    def check(self) -> None:
        super().check()
        for key, default in vars(Historical()).items():
            if key not in _MARKET_KEYS and getattr(self.market, key) != default:
                raise SpecError(f"market.{key}", "in a backtest, this comes from [history]")
        if self.robust.enabled:
            raise SpecError("robust.enabled", "a backtest trains on its own history alone")
        if self.ranges:
            raise SpecError("ranges", "a backtest trains for the one book that it tests")
        if self.history.chains:
            self._check_quoted()

    def on(self, past: Timeline, room: int) -> Spec:
        """The run that trains on a bootstrap of `past`, which is all that a fit is ever given."""
        assert isinstance(self.market, Historical)
        past = fairly_priced(past, self)
        market = self.market.replace(random_start=True).fitted(past, self.schedule.dt, room)
        keys = {field.name: getattr(self, field.name) for field in dataclasses.fields(Spec)}
        return Spec.from_table(keys | {"market": market}).without_robust()

    def resolved_on(self, past: Timeline, test_start: datetime.date, end: datetime.date) -> Self:
        """A copy with every default spelt out, once it is known to fit in memory."""
        # This is not part of `check`, since a saved backtest opens whatever it traded.
        check_smile(self, past)
        training = self.training
        if training.iterations is None and training.epochs is None:
            # A bootstrap holds only so much, and longer training learns its accidents.
            iterations = max(EFFORTS[training.effort].iterations // 4, EFFORTS["quick"].iterations)
            training = training.replace(iterations=iterations)
        run = self.replace(training=training).on(past, len(past)).resolved()
        history = self.history.replace(test_start=test_start, end=end)
        return self.replace(policy=run.policy, training=run.training, history=history)

    def _check_quoted(self) -> None:
        if not self.book:
            raise SpecError("book", "history.chains needs an option to deal")
        for index, leg in enumerate(self.book):
            if not (isinstance(leg, Vanilla) and leg.plain):
                raise SpecError(f"book.{index}.type", "history.chains quotes only calls and puts")
        for index, hedge in enumerate(self.hedges):
            if not hedge.linear:
                raise SpecError(
                    f"hedges.{index}.type", "with history.chains, hedge with the spot or a future"
                )


def load_backtest_spec(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> BacktestSpec:
    """Read a spec file. `overrides` sets dotted keys, as in `{"history.refit": "yearly"}`."""
    return read_spec(BacktestSpec, path, overrides)
