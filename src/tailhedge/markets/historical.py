"""History replayed in random blocks: a filtered bootstrap of returns and volatility changes."""

import dataclasses
import math
import zlib
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from tailhedge.errors import InputError, SpecError
from tailhedge.history import MarkedHistory
from tailhedge.markets.base import Equity, State
from tailhedge.markets.garch import LARGEST_MOVE
from tailhedge.markets.paths import Paths
from tailhedge.markets.stepping import by_path, history
from tailhedge.markets.timeline import Basis, Timeline
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Volatility
from tailhedge.spec.part import runtime

_ROOM = 2**14


class Shocks(NamedTuple):
    """One entry for each bar, padded so that a longer history does not compile again."""

    moves: Any
    """The next return over the bar's volatility, centred."""
    changes: Any
    """What the log of volatility does next, beyond reverting to `level`."""
    logs: Any
    """The log of the bar's volatility, less `level`."""
    count: Any
    level: float
    persistence: float

    @classmethod
    def of(cls, line: Timeline, dt: float, room: int) -> Self:
        level = float(np.log(line.volatility).mean())
        logs = np.log(line.volatility) - level
        persistence = float(np.clip(logs[1:] @ logs[:-1] / (logs[:-1] @ logs[:-1] + 1e-12), 0, 1))
        changes = logs[1:] - persistence * logs[:-1]
        room = _ROOM * math.ceil(max(room, len(line)) / _ROOM)
        moves, changes, logs = (
            np.pad(x, (0, room - len(x))).astype(jax.dtypes.canonicalize_dtype(float))
            for x in (line.moves(dt), changes - changes.mean(), logs[:-1])
        )
        return cls(moves, changes, logs, np.asarray(len(line) - 1, np.uint32), level, persistence)


class Historical(Equity, MarkedHistory):
    """Each return is a past one, rescaled from the volatility of its day to that of the path.

    Volatility takes that same day's change, which keeps the link between the two.
    """

    tag: ClassVar[str] = "historical"
    series: ClassVar[tuple[str, ...]] = ("spot", "volatility")

    block: Annotated[float, Field(ge=1, le=1e6)] = eqx.field(default=5.0, kw_only=True)
    """The mean number of consecutive bars that are replayed together."""
    volatility: Volatility | None = eqx.field(default=None, kw_only=True)
    """On the first date. Default: that of the last bar."""
    random_start: bool = eqx.field(default=False, kw_only=True)
    """Start each path at the volatility of a random bar, and deal the book at that."""
    basis: Basis | None = eqx.field(default=None, kw_only=True)
    digest: str | None = eqx.field(default=None, kw_only=True)
    """A run records these two, so that it opens without the files and knows them again."""
    shocks: Shocks | None = runtime()
    read_with: Any = runtime()
    """A checksum of the keys by which `shocks` were read from files, so that a change is seen."""
    fault: str | None = runtime()
    """Why a saved run's files cannot be read. Its policy can be applied all the same."""

    @property
    def lognormal(self) -> bool:  # type: ignore[override]
        # An implied volatility is a price. A forecast is not, so no option is traded at it.
        return self.basis == "implied"

    def fitted(self, line: Timeline, dt: float, room: int = 0) -> Self:
        """On a timeline. Fits with the same `room`, in bars, share compiled programs."""
        return self.replace(
            shocks=Shocks.of(line, dt, room),
            volatility=self.volatility or min(line.volatility[-1], 4.0),
            basis=line.basis,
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

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        if self.fault:
            raise InputError(f"the market's history cannot be replayed: {self.fault}")
        if self.shocks is None:
            return self._from_files(schedule).simulate(key, schedule, paths)
        moves, changes, logs, count, level, persistence = jax.tree.map(jnp.asarray, self.shocks)
        draws = jax.random.bits(key, (schedule.steps + 1, paths), jnp.uint32)
        growth = jnp.exp(self.growth * schedule.dt)

        def step(state: Any, draw: Array) -> Any:
            spot, log, bar = state
            move = jnp.exp(level + log) * schedule.dt**0.5 * moves[bar]
            log = jnp.clip(persistence * log + changes[bar], lowest, highest)
            # The draw's size ends the block, and its remainder picks the next one's first bar.
            bar = jnp.where(draw.astype(float) * self.block <= 2.0**32, draw, bar + 1) % count
            return spot * growth * (1 + jnp.clip(move, -LARGEST_MOVE, LARGEST_MOVE)), log, bar

        bar = draws[0] % count
        opening = logs[bar] if self.random_start else jnp.log(self.opening()["volatility"]) - level
        lowest, highest = jnp.minimum(logs.min(), opening) - 1, jnp.maximum(logs.max(), opening) + 1
        start = jnp.full(paths, self.spot, float), jnp.zeros(paths) + opening, bar
        spot, log, _ = history(step, start, draws[1:])
        return by_path(spot=spot, volatility=jnp.exp(level + log))

    def marking_volatility(self, state: State, years: Any) -> Any:
        return state["volatility"]

    def opening(self) -> dict[str, Any]:
        return {"spot": self.spot, "volatility": self.volatility}

    def features(self, state: State) -> list[Any]:
        return []  # the marking volatility is the whole state

    def risk_neutral(self) -> None:  # type: ignore[override]
        return None

    def stressed(self, volatility: float) -> Self:
        """Prices move more, and are marked as if they did."""
        if self.shocks is None:
            raise SpecError("market", "the files of this history are not at hand")
        shocks = self.shocks._replace(level=self.shocks.level + math.log(volatility))
        return self.scaled(volatility=volatility).replace(shocks=shocks)

    def _from_files(self, schedule: Schedule) -> Self:
        line = Timeline.read(self, schedule.steps_per_year)
        if self.digest not in (None, line.digest):
            raise SpecError(
                "digest",
                "these are not the prices that the run was fitted to; restore them, or remove "
                "this key to start a new run",
            )
        market = self.fitted(line, schedule.dt).replace(digest=line.digest, end=line.day(-1))
        return market.replace(read_with=market._reading(schedule))

    def _reading(self, schedule: Schedule) -> np.uint32:
        keys = [getattr(self, field.name) for field in dataclasses.fields(MarkedHistory)]
        return np.uint32(zlib.crc32(repr((keys, schedule.steps_per_year)).encode()))
