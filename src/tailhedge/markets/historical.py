"""History replayed in random order: a filtered bootstrap of returns and volatility changes."""

import dataclasses
import math
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.errors import InputError, SpecError
from tailhedge.history import MarkedHistory
from tailhedge.markets.base import Equity, State
from tailhedge.markets.bootstrap_prices import MOST_STEPS, BootstrapOption, time_value_table
from tailhedge.markets.paths import Paths
from tailhedge.markets.shocks import Shocks
from tailhedge.markets.stepping import by_path, history, mean_decay
from tailhedge.markets.timeline import Basis, Timeline
from tailhedge.markets.transformed import TabulatedOption
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Volatility
from tailhedge.spec.part import runtime

_QUOTED_BLOCK = 5.0


class Historical(Equity, MarkedHistory):
    """Each return is a past one, rescaled from the volatility of its day to that of the path.

    Volatility takes that same day's change, which keeps the link between the two.
    """

    tag: ClassVar[str] = "historical"
    series: ClassVar[tuple[str, ...]] = ("spot", "volatility")

    block: Annotated[float, Field(ge=1, le=1e6)] | None = eqx.field(default=None, kw_only=True)
    """The mean number of consecutive bars replayed together. Default: 1 if `fair`, else 5."""
    volatility: Volatility | None = eqx.field(default=None, kw_only=True)
    """On the first date. Default: that of the last bar."""
    random_start: bool = eqx.field(default=False, kw_only=True)
    """Start each path at the volatility of a random bar, and deal the book at that."""
    fair: bool | None = eqx.field(default=None, kw_only=True)
    """Options cost what the paths pay. Default: true, but a backtest or a desk trains with options
    at the `volatility` series, since that is how its real episodes are dealt."""
    basis: Basis | None = eqx.field(default=None, kw_only=True)
    marking: tuple[float, float, float] | None = eqx.field(default=None, kw_only=True)
    """The size of returns over the volatility series, their long-run volatility, and the speed of
    reversion to it. They are measured on the history."""
    digest: str | None = eqx.field(default=None, kw_only=True)
    """A run records these three, so that it opens without the files and knows them again."""
    shocks: Shocks | None = runtime()
    read_with: Any = runtime()
    """A checksum of the keys by which `shocks` were read from files, so that a change is seen."""
    fault: str | None = runtime()
    """Why a saved run's files cannot be read. Its policy can be applied all the same."""

    @property
    def lognormal(self) -> bool:  # type: ignore[override]
        # Real episodes deal at an implied volatility. A forecast is no price, so none deals at it.
        return self.basis == "implied" and not self.fair

    @property
    def martingale(self) -> bool:  # type: ignore[override]
        # Within a block, one bar tells something of the next.
        return bool(self.fair) and self.block == 1

    def fitted(self, line: Timeline, dt: float, room: int = 0) -> Self:
        """On a timeline. Fits with the same `room`, in bars, share compiled programs.

        By default, a fit with a `random_start` stands in for real episodes and is not `fair`.
        """
        shocks = Shocks.of(line, dt, room)
        fair = not self.random_start if self.fair is None else self.fair
        return self.replace(
            shocks=shocks,
            block=self.block or (1.0 if fair else _QUOTED_BLOCK),
            volatility=self.volatility or min(line.volatility[-1], 4.0),
            fair=fair,
            basis=line.basis,
            marking=_marking(shocks, dt) if fair else None,
        )

    def resolved(self, schedule: Schedule) -> Self:
        if self.shocks is not None and self.read_with in (None, self._reading(schedule)):
            return self
        try:
            return self._from_files(schedule)
        except InputError as error:
            if self.digest is None or self.shocks is not None:
                raise
            return self.replace(fault=str(error))

    def arrays(self) -> dict[str, np.ndarray]:
        # Option prices and regressed marks need the shocks. A backtest keeps its prices itself.
        if self.shocks is None or self.digest is None:
            return {}
        return {name: np.asarray(values) for name, values in self.shocks._asdict().items()}

    def restored(self, arrays: Mapping[str, np.ndarray], schedule: Schedule) -> Self:
        if not self.fault:
            return self
        shocks = Shocks.from_arrays(arrays)
        return self.replace(shocks=shocks, fault=None, read_with=self._reading(schedule))

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        if self.fault:
            raise InputError(f"the market's history cannot be replayed: {self.fault}")
        if self.shocks is None:
            return self._from_files(schedule).simulate(key, schedule, paths)
        shocks: Shocks = jax.tree.map(jnp.asarray, self.shocks)
        draws = jax.random.bits(key, (schedule.steps + 1, paths), jnp.uint32)
        growth, block = jnp.exp(self.growth * schedule.dt), jnp.asarray(self.block)

        def step(state: Any, draw: Array) -> Any:
            spot, log, bar = state
            move, log = shocks.replay(bar, log, schedule.dt, bounds)
            # The draw's size ends the block, and its remainder picks the next one's first bar.
            bar = jnp.where(draw.astype(float) * block <= 2.0**32, draw, bar + 1)
            return spot * growth * (1 + move), log, bar % shocks.count

        bar = draws[0] % shocks.count
        if not self.random_start:
            opening = jnp.log(self.opening()["volatility"]) - shocks.level
        else:
            # The first bar's own volatility would give its move away. No move uses the last draw.
            opening = shocks.logs[draws[-1] % shocks.count if self.fair else bar]
        bounds = shocks.bounds(opening)
        start = jnp.full(paths, self.spot, float), jnp.zeros(paths) + opening, bar
        spot, log, _ = history(step, start, draws[1:])
        return by_path(spot=spot, volatility=jnp.exp(shocks.level + log))

    def marking_volatility(self, state: State, years: Any) -> Any:
        if not self.fair or self.marking is None:
            return state["volatility"]
        size, long_run, reversion = self.marking
        return long_run * (size * state["volatility"] / long_run) ** mean_decay(reversion, years)

    def option_pricer(
        self, sign: int, strike: float, steps: int, schedule: Schedule, asset: int = 0
    ) -> BootstrapOption | None:
        if not self.fair:
            return None
        if self.shocks is None or self.volatility is None:
            raise SpecError("type", f"an option is priced from the market's history: {self.fault}")
        if not self.martingale:
            raise SpecError(
                "type",
                f"with market.block = {self.block:g}, one bar tells something of the next, so an "
                "option has no fair price to be traded at; set market.block = 1",
            )
        if steps > MOST_STEPS:
            raise SpecError("expiry", f"this market prices options of up to {MOST_STEPS:,} steps")
        opening = 0.0 if self.random_start else math.log(self.volatility) - self.shocks.level
        span = max(steps - schedule.steps, 1), steps, schedule.dt
        table = time_value_table(self.shocks, self.shocks.bounds(opening), *span)
        terms = float(sign), strike, float(steps), schedule.dt, self.rate, self.carry
        return BootstrapOption(TabulatedOption(table, asset, *terms))

    def opening(self) -> dict[str, Any]:
        return {"spot": self.spot, "volatility": self.volatility}

    def features(self, state: State) -> list[Any]:
        return []  # the marking volatility is the whole state

    def risk_neutral(self) -> Self | None:  # type: ignore[override]
        return super().risk_neutral() if self.fair else None

    def stressed(self, volatility: float) -> Self:
        """Prices move more, and are marked as if they did."""
        if self.shocks is None:
            raise SpecError("market", "the files of this history are not at hand")
        shocks = self.shocks._replace(level=self.shocks.level + math.log(volatility))
        marking = self.marking and (self.marking[0], volatility * self.marking[1], self.marking[2])
        return self.scaled(volatility=volatility).replace(shocks=shocks, marking=marking)

    def _from_files(self, schedule: Schedule) -> Self:
        # A digest pins the prices that a saved run was fitted to, whatever moves they hold.
        history = self.replace(real_moves="all") if self.digest else self
        line = Timeline.read(history, schedule.steps_per_year)
        if self.digest not in (None, line.digest):
            raise SpecError(
                "digest",
                "these are not the prices that the run was fitted to; restore them, or remove "
                "this key to start a new run",
            )
        market = self.replace(fair=self.fair is not False).fitted(line, schedule.dt)
        market = market.replace(digest=line.digest, end=line.day(-1))
        return market.replace(read_with=market._reading(schedule))

    def _reading(self, schedule: Schedule) -> np.uint32:
        keys = [getattr(self, field.name) for field in dataclasses.fields(MarkedHistory)]
        return np.uint32(zlib.crc32(repr((keys, schedule.steps_per_year)).encode()))


def _marking(shocks: Shocks, dt: float) -> tuple[float, ...]:
    """The figures are rounded, so that another machine finds the ones that a run recorded."""
    moves, _, logs, _, level, persistence = shocks.unpadded()
    size = moves.std() or 1.0
    long_run = size * math.exp(level) * np.exp(2 * logs).mean() ** 0.5
    reversion = -math.log(max(persistence, 0.01)) / dt
    return tuple(float(f"{figure:.4g}") for figure in (size, long_run, reversion))
