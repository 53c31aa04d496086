"""A desk's position in the engine's ledger, and trades made between decisions."""

import numpy as np

from tailhedge.costs import Costs
from tailhedge.desk.inputs import tidy
from tailhedge.desk.state import State
from tailhedge.desk.terms import Terms
from tailhedge.ledger import Account


def account_of(state: State) -> Account:
    """On the three paths of a decision."""
    amounts = state["position"], state["hedge_pnl"], state["costs"], 0.0
    return Account(*(np.full((1, 3), amount, float) for amount in amounts))  # type: ignore[arg-type]


def traded(
    terms: Terms, state: State, account: Account, quantity: float, costs: Costs | None = None
) -> Account:
    """Trade at the last decision's price. An expired future leaves the account for nothing."""
    clock = terms.clock(state["time"])
    costs = Costs() if terms.expired(state["expiry"], clock) else costs or terms.costs
    return account.trade_to(
        account.position + quantity,
        state["price"],
        costs,
        terms.discount(clock),
        state["volatility"],
    )


def booked(state: State, account: Account, further_cost: float = 0.0) -> State:
    return {
        **state,
        "position": tidy(account.position.item(0)),
        "hedge_pnl": account.pnl.item(0) - further_cost,
        "costs": account.costs.item(0) + further_cost,
    }
