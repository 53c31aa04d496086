"""A history's returns and changes of volatility, in a form that can be replayed at any level."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from tailhedge.compute.arrays import namespace
from tailhedge.markets.garch import LARGEST_MOVE
from tailhedge.markets.timeline import Timeline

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

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """From the fields by name, each as an array."""
        precision = jax.dtypes.canonicalize_dtype(float)
        moves, changes, logs = (arrays[name].astype(precision) for name in cls._fields[:3])
        figures = float(arrays["level"]), float(arrays["persistence"])
        return cls(moves, changes, logs, arrays["count"], *figures)

    def unpadded(self) -> Self:
        """These shocks with one entry for each bar and no more, in float64."""
        moves, changes, logs = (np.asarray(x, float)[: self.count] for x in self[:3])
        return self._replace(moves=moves, changes=changes, logs=logs)

    def bounds(self, opening: Any) -> tuple[Any, Any]:
        """The least and the most that `logs` may become on a path that starts at `opening`."""
        xp = namespace(self, opening)
        return xp.minimum(self.logs.min(), opening) - 1, xp.maximum(self.logs.max(), opening) + 1

    def replay(self, bar: Any, log: Any, dt: Any, bounds: tuple[Any, Any]) -> tuple[Any, Any]:
        """The return that a bar gives on a path whose volatility is at `log`, and its next log."""
        xp = namespace(self, log)
        move = xp.exp(self.level + log) * dt**0.5 * self.moves[bar]
        after = xp.clip(self.persistence * log + self.changes[bar], *bounds)
        return xp.clip(move, -LARGEST_MOVE, LARGEST_MOVE), after
