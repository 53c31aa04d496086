"""A book's greeks, the split of its P&L, and the part of that which is hedging error."""

from typing import Any

from tailhedge.desk.marking import error_variance
from tailhedge.desk.state import PARTS, State
from tailhedge.desk.terms import Terms
from tailhedge.desk.today import Marked, own
from tailhedge.hedging.marks import View


def greeks(terms: Terms, today: Marked) -> dict[str, float]:
    """Of the options alone: vega for one point of volatility, theta for one session."""
    legs, spot, rate = today.legs, today.marks.spot, terms.market.rate
    # The Black-Scholes equation gives theta from the others.
    theta = rate * legs.value - (rate - terms.market.dividend) * spot * legs.delta
    theta -= (today.marks.volatility * today.skews * spot) ** 2 * legs.gamma / 2
    each = {
        "value": legs.value,
        "delta": legs.delta,
        "gamma": legs.gamma,
        "vega": legs.vega / 100,
        "theta": theta / terms.sessions_per_year,
    }
    return {name: own(values.sum(axis=0)) for name, values in each.items()}


def split(
    state: State, view: View, held: float, costs: float, new_trades: float, expiry: float
) -> dict[str, float]:
    """The P&L since the last decision, given the position held since then and the costs so far.

    The book is revalued in turn for time, spot and volatility, so the parts add up exactly.
    `expiry` is what the hedge gained besides, through a future that has expired.
    """
    if not state["started"]:
        return dict.fromkeys(PARTS, 0.0)
    later, moved, now = view.pnl / view.growth
    paid = (state["explained_costs"] - costs) / view.growth
    hedge = (held * view.gains / view.growth)[0]
    delta = state["book_delta"] * (view.spot[1] - view.spot[0]) + hedge[1] - hedge[0]
    theta = later - state["pnl"] - paid - new_trades - expiry
    amounts = delta + expiry, moved - later - delta, now - moved, theta, paid, new_trades
    return dict(zip(PARTS, map(own, amounts), strict=True))


def recent_errors(
    terms: Terms, state: State, outputs: dict[str, Any], sessions: float | None, with_vega: bool
) -> list[list[float]]:
    """With today's. `sessions` have passed since the last decision, if that was on another day."""
    errors, pnl = state["errors"], outputs["pnl"]
    error = pnl["day"] - pnl["new_trades"] - (0 if with_vega else pnl["vega"])
    if sessions is None or not state["started"]:
        return errors and [*errors[:-1], [error, errors[-1][1]]]
    held, years = outputs["target"] - outputs["trade"], max(sessions, 1) / terms.sessions_per_year
    exposure = state["delta"], state["gamma"], state["price"], state["spot"], state["volatility"]
    return [*errors, [error, error_variance(held, *exposure, years=years)]][-terms.error_days :]
