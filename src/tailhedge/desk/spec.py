"""The spec of a desk."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import equinox as eqx
from pydantic import BeforeValidator, Discriminator, Field, Tag

from tailhedge.costs import Costs
from tailhedge.desk.journal import plain
from tailhedge.desk.legs import BookFile, DatedOption, Instrument, Underlying
from tailhedge.desk.state import MAX_LEGS
from tailhedge.errors import SpecError
from tailhedge.hedging.policies import Shared
from tailhedge.hedging.recipe import Training
from tailhedge.hedging.robustness import Robustness
from tailhedge.history import Day, MarkedHistory
from tailhedge.limits import Limits
from tailhedge.markets import Market, StoredPaths
from tailhedge.risk import CVaR, RiskMeasure
from tailhedge.spec.fields import Seed
from tailhedge.spec.files import read_spec, read_table, with_absolute_paths
from tailhedge.spec.part import Part, is_builtin
from tailhedge.spec.subclasses import simplified
from tailhedge.studies.spec import Evaluation

FEATURES = ("delta", "gamma_shape", "vanna_shape", "log_moneyness", "root_time_left", "volatility")
"""What a desk's policy sees. P&L is left out: a desk inherits positions and changes its book."""
_LEASH = 0.1


def _book(value: Any) -> Any:
    return {"file": value} if isinstance(value, str | os.PathLike) else value


def _form(value: Any) -> str:
    return "legs" if isinstance(value, list | tuple) else "file"


def _leashed(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if str(value.get("type", Shared.tag)).lower() != Shared.tag:
        raise SpecError("type", f"a desk's policy is '{Shared.tag}'")
    return Shared.from_table({"max_correction": _LEASH, **value})


Legs = Annotated[tuple[DatedOption, ...], Field(min_length=1, max_length=MAX_LEGS), Tag("legs")]
Book = Annotated[
    Legs | Annotated[BookFile, Tag("file")], Discriminator(_form), BeforeValidator(_book)
]


class Sessions(Part):
    calendar: str = "XNYS"
    """A name from `exchange_calendars`."""
    steps_per_year: Annotated[float, Field(ge=200, le=366)] | None = None
    """Sessions in a year. Default: 252, or 365 for a market that trades at weekends."""


class DeskHistory(MarkedHistory):
    test_start: Day | None = None
    """The first day of validation. Default: 70% of the way through the bars before the desk's."""


class Settings(Part):
    """The ranges that a policy is trained over, and when to refit it."""

    spot_range: Annotated[float, Field(gt=1, le=10)] | None = None
    """Spot may be this many times higher or lower. Default: 2.5 standard deviations to the last
    expiry, from 1.1 to 2."""
    volatility_range: Annotated[float, Field(gt=1, le=10)] = 2.0
    """Likewise for volatility."""
    horizon: Annotated[int, Field(ge=2, le=252)] = 21
    """The sessions over which risk is measured."""
    days_outside: Annotated[int, Field(ge=1, le=252)] = 3
    """Days running outside a range that trigger a refit."""
    error_days: Annotated[int, Field(ge=1, le=252)] = 5
    """The days over which hedging error is compared with what validation predicted."""

    def check(self) -> None:
        if self.error_days > self.horizon:
            raise SpecError("error_days", f"should be within desk.horizon, {self.horizon}")


class DeskSpec(Part):
    """All that a desk's spec file holds."""

    market: Market
    book: Book
    schedule: Sessions = eqx.field(default_factory=Sessions)
    hedges: tuple[Instrument, ...] = eqx.field(default_factory=lambda: (Instrument("spot"),))
    costs: Costs = eqx.field(default_factory=Costs)
    risk: RiskMeasure = eqx.field(default_factory=CVaR)
    limits: Limits = eqx.field(default_factory=Limits)
    history: DeskHistory | None = None
    policy: Annotated[Any, BeforeValidator(_leashed)] = eqx.field(default_factory=dict)
    training: Training = eqx.field(default_factory=Training)
    evaluation: Evaluation = eqx.field(default_factory=Evaluation)
    robust: Robustness = eqx.field(default_factory=Robustness)
    desk: Settings = eqx.field(default_factory=Settings)
    seed: Seed = 0
    name: str = ""
    underlying: Underlying | None = None
    """Its ticker. Default: that of the first leg that names one."""

    def check(self) -> None:
        for key in ("market", "costs", "risk", "limits", "policy", "training"):
            # The journal can name a subclass that changes nothing by its parent.
            if isinstance(part := getattr(self, key), Part):
                object.__setattr__(self, key, simplified(part))
        if len(self.hedges) != 1:
            raise SpecError("hedges", f"a desk hedges with one instrument, got {len(self.hedges)}")
        for key in ("max_position", "max_trade"):
            if isinstance(limit := getattr(self.limits, key), tuple) and len(limit) != 1:
                raise SpecError(f"limits.{key}", "give one number")
        self._check_market("market", self.market)
        for index, market in enumerate(self.robust.markets):
            self._check_market(f"robust.markets.{index}", market)
        self._check_policy()
        if self.history and self.robust.enabled:
            raise SpecError("robust.enabled", "a desk with a history trains on that alone")
        if self.training.paths:
            raise SpecError("training.paths", "a desk trains on fresh paths; remove this key")
        if not is_builtin(self.risk) or self.training.optimiser is not None:
            key = "training.optimiser" if is_builtin(self.risk) else "risk"
            raise SpecError(key, "a refit could not load an object of your own from the journal")

    def read_legs(self) -> tuple[DatedOption, ...]:
        """Give the legs. Of a book file, they are those on the desk's underlying."""
        if not isinstance(book := self.book, BookFile):
            return book
        return book.replace(underlying=book.underlying or self.underlying).read()

    def to_document(self) -> dict[str, Any]:
        """As the journal stores it. A refit reads the history again, perhaps from elsewhere."""
        return plain(with_absolute_paths(self, Path()).to_table())

    @staticmethod
    def _check_market(key: str, market: Market) -> None:
        if isinstance(market, StoredPaths | MarkedHistory) or not is_builtin(market):
            raise SpecError(
                f"{key}.model", "a desk needs a built-in model; real prices go under [history]"
            )
        if market.assets > 1 or not market.positive:
            raise SpecError(key, "a desk is for one underlying whose price stays above zero")

    def _check_policy(self) -> None:
        if type(self.policy) is not Shared:
            raise SpecError("policy", "should be a table, or in Python a tailhedge.Shared")
        for name in self.policy.features or ():
            if name not in (*FEATURES, "position"):
                raise SpecError(
                    "policy.features",
                    f"a desk has no '{name}'; choose from {', '.join(FEATURES)}, position",
                )


def load_desk_spec(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> DeskSpec:
    """Read a desk's spec file. `overrides` sets dotted keys, as in `{"limits.max_trade": 50}`."""
    # A file's name is short for a table, in which other keys may then be set.
    book = read_table(Path(path)).get("book")
    table = {"book": _book(book)} if isinstance(book, str) else {}
    return read_spec(DeskSpec, path, table | dict(overrides or {}))
