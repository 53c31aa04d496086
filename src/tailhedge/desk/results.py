"""What a desk answers."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Decision:
    """Positions and trades are in contracts of the hedge; money is today's."""

    id: int | None
    """Of its journal entry. A dry run has none."""
    time: str
    spot: float
    volatility: float
    position: float
    proposed: float
    """The position wanted before any limit or rounding."""
    target: float
    trade: float
    source: str
    """`learned`, or `fallback` for plain delta."""
    reasons: list[str]
    repeat: bool
    causes: list[str]
    """The name of each reason."""
    notes: list[str]
    delta: float
    """The position that makes the book neutral."""
    band: list[float]
    """The lowest and highest positions from which no trade is proposed."""
    policy_proposal: float | None
    """What the policy wanted, even if it was overruled."""
    price: float
    """Of the hedge."""
    greeks: dict[str, float]
    pnl: dict[str, float]
    settled: dict[str, float]
    """What each leg that has just expired paid, by name."""
    policy: str
    """The hash of the policy in use."""
    future_expired: bool = False
    """If so, what is held settles by itself, and `trade` is no order."""

    @classmethod
    def of(cls, id: int | None, inputs: Any, outputs: Any, repeat: bool = False) -> Decision:
        given = {key: inputs[key] for key in ("time", "spot", "volatility", "position")}
        return cls(id=id, repeat=repeat, **given, **outputs)

    def summary(self) -> dict[str, Any]:
        """What `tailhedge desk decide --json` prints."""
        return dataclasses.asdict(self)
