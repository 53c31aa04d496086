"""All that a desk carries from one journal entry to the next, as it is stored."""

from typing import Any, Final, NotRequired, TypedDict

MAX_LEGS = 1000
PARTS = ("delta", "gamma", "vega", "theta", "costs", "new_trades")
"""What a day's P&L is split into."""
CONTRACT: Final = "type", "strike", "expiry"
"""Legs that agree in these are trades in one option."""


class Leg(TypedDict):
    name: str
    type: str
    strike: float
    expiry: str
    quantity: float
    multiplier: float
    skew: float
    """Its volatility over the market's."""
    follows: NotRequired[str]
    """The name of an earlier leg in the same option, whose volatility it shares."""


class Front(TypedDict):
    """The future that was rolled from, as it stood before the roll."""

    expiry: str
    price: float
    reported: float
    """The position as last reported, plus any fills."""
    held: float
    """The position if the last decision was followed, or else as fills left it."""
    rolled: float | None
    """The number that was rolled, if the user gave it."""


class State(TypedDict):
    """`cash`, `hedge_pnl` and both costs are discounted to the start of the calendar."""

    spec: str
    """The hash of a document in the journal, like the next two."""
    calendar: str
    policy: str

    underlying: str | None
    """Its ticker, once the spec or a leg has named it."""
    legs: list[Leg]
    """Those that have not settled."""
    names: list[str]
    """Of every leg that there has been."""
    arrivals: dict[str, float | None]
    """Legs added since the last decision, and the price of each if it was given."""
    repriced: dict[str, float]
    """The skew that such a price implies for an option, by the name of its first leg.
    The next decision marks the option at it, so that the change counts as vega."""
    revision: int
    """How often legs have been added. A policy is for one revision."""
    strike: float
    """What the policy measures moneyness from."""
    life: float
    """Sessions to the last expiry when the book was last changed."""
    expiry: str | None
    """Of the future."""
    basis: float
    """The future's own price over its cost-of-carry price."""
    front: Front | None
    """It is set from a roll until the next decision, which may find that it has expired."""

    time: str
    """Of the last decision, or of the opening. So are the next three."""
    day: str
    spot: float
    volatility: float
    started: bool
    """Whether there has been a decision. P&L counts from the first."""
    price: float
    """Of one contract at the last decision."""
    book_delta: float
    delta: float
    """The neutral position, and next how it moves with spot."""
    gamma: float
    position: float
    """As last reported, plus any fills since."""
    trade: float
    """Of the last decision."""
    expected: float
    """The position if the last decision was followed, or else as fills left it."""

    cash: float
    hedge_pnl: float
    costs: float
    explained_costs: float
    """`costs` as of the last decision."""
    pnl: float
    day_pnl: dict[str, float]
    stopped: list[str]
    """The loss limits that stopped the desk. Empty while it runs."""
    loss_start: float
    day_start: float

    days_outside: dict[str, int]
    errors: list[list[float]]
    """For each recent day, the hedging error and the variance expected of it."""
    counts: dict[str, int]


Change = tuple[State, dict[str, Any]]
"""What an entry leads to: the next state, and its outputs."""


def counted(counts: dict[str, int], *names: str) -> dict[str, int]:
    return counts | {name: counts.get(name, 0) + 1 for name in names}
