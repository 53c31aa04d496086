"""Hard limits on positions, trades and losses. They sit outside every policy."""

from typing import Any, NamedTuple

from tailhedge.compute.arrays import namespace, stop_gradient
from tailhedge.spec.fields import NonNegative, Positive
from tailhedge.spec.part import Part


class Watch(NamedTuple):
    """What the loss limits remember of each path. Money is that of the date in question."""

    stopped: Any = False
    start: Any = 0.0
    """The P&L from which `stop_loss` is measured."""
    day_start: Any = 0.0
    """The P&L from which `daily_loss` is measured."""


class Limits(Part):
    """A size is in units of the instrument: a number, or one per hedge instrument.

    Taking a hedge off adds risk, so a loss limit does not flatten: once one is reached, every
    later decision is plain delta, within the size limits.
    """

    max_position: NonNegative | tuple[NonNegative, ...] | None = None
    max_trade: NonNegative | tuple[NonNegative, ...] | None = None
    """On each decision. The close at the horizon is not a decision, and is never cut."""
    stop_loss: Positive | None = None
    """On the marked loss since the start, net of costs."""
    daily_loss: Positive | None = None
    """On the marked loss since the previous day's last decision."""

    @property
    def on_losses(self) -> bool:
        return self.stop_loss is not None or self.daily_loss is not None

    def losses(self, watch: Watch, pnl: Any) -> dict[str, tuple[Any, Any]]:
        """For each loss limit that is set: the loss that counts against it, and the limit."""
        every = {
            "stop_loss": (watch.start - pnl, self.stop_loss),
            "daily_loss": (watch.day_start - pnl, self.daily_loss),
        }
        return {key: pair for key, pair in every.items() if pair[1] is not None}

    def reached(self, watch: Watch, pnl: float) -> list[str]:
        """The loss limits that one path's P&L is at or past."""
        return [key for key, (loss, limit) in self.losses(watch, pnl).items() if loss >= limit]

    def watched(self, watch: Watch, pnl: Any, day_ends: Any) -> Watch:
        """The watch once it has seen today's P&L."""
        stopped = watch.stopped
        for loss, limit in self.losses(watch, pnl).values():
            stopped = stopped | (loss >= limit)
        return Watch(stopped, watch.start, namespace(pnl).where(day_ends, pnl, watch.day_start))

    def constrain(self, wanted: Any, position: Any, lot: Any = None) -> Any:
        """The allowed position nearest to `wanted`. `lot` is a column, 0 where any size goes."""
        return self.stages(wanted, position, lot)[-1]

    def stages(self, wanted: Any, position: Any, lot: Any = None) -> tuple[Any, Any, Any]:
        """`wanted` in whole lots, then within `max_position`, then within `max_trade`.

        The trade cap comes last, so a position already over its limit is only ever reduced.
        """
        xp = namespace(wanted, position, lot)
        whole = held = wanted if lot is None else _whole_lots(wanted, lot, xp.round)
        if self.max_position is not None:
            cap = _cap(self.max_position, lot)
            held = xp.clip(whole, -cap, cap)
        if self.max_trade is None:
            return whole, held, held
        cap = _cap(self.max_trade, lot)
        target = xp.clip(held, position - cap, position + cap)
        # Sums of lots such as 0.1 drift, and a drifted position would pay for a trade.
        return whole, held, target if lot is None else _whole_lots(target, lot, xp.round)


def column(values: Any) -> Any:
    """A number, or one per hedge instrument, shaped to go with (instruments, paths)."""
    return namespace(values).asarray(values).reshape(-1, 1)


def _cap(limit: Any, lot: Any) -> Any:
    if lot is None:
        return column(limit)
    xp = namespace(limit, lot)
    # 0.7 / 0.1 comes out a hair under 7.
    return _whole_lots(
        column(limit), lot, lambda lots: xp.floor(lots * (1 + 3 * xp.finfo(lots.dtype).eps))
    )


def _whole_lots(units: Any, lot: Any, rounding: Any) -> Any:
    """Exact in value. The gradient is that of no rounding, since rounding itself has none."""
    xp = namespace(units, lot)
    whole = xp.where(lot > 0, lot * rounding(units / xp.where(lot > 0, lot, 1)), units)
    return stop_gradient(whole) + (units - stop_gradient(units))
