import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailhedge as th
from tailhedge.ledger import Account


def book(spots, positions, costs):
    account = Account.flat()
    for today, tomorrow, position in zip(spots, spots[1:], positions, strict=False):
        account = account.trade_to(position, today, costs, volatility=0.2).accrue(tomorrow - today)
    return account.close(spots[-1], costs, volatility=0.2)


@pytest.mark.parametrize(("unwind", "expected"), [(True, -5.67), (False, -4.83)])
def test_worked_case(unwind, expected):
    account = book([100, 110, 105], [0.5, 0.8], th.Costs(0.01, unwind=unwind))
    assert account.pnl - 5 == pytest.approx(expected, abs=1e-5)
    assert (account.gains, account.trades, account.position) == pytest.approx((1, 3, 0), abs=1e-5)


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ({"proportional": 0.001}, 0.2),
        ({"per_unit": 0.03}, 0.12),
        ({"fixed": 1.5}, 1.5),
        ({"impact": 0.002}, 0.002 * 2 * 200),
        ({"impact": 0.002, "impact_exponent": 1}, 0.002 * 4 * 200),
        ({"volatility_spread": 0.01}, 0.01 * 0.3 * 200),
        ({"proportional": 0.001, "per_unit": 0.03, "fixed": 1.5}, 1.82),
    ],
)
def test_each_cost_of_trading_four_units_at_fifty(costs, expected):
    costs = th.Costs(**costs)
    assert costs.charge(np.array([4.0, -4.0, 0.0]), 50.0, 0.3) == pytest.approx(
        [expected] * 2 + [0]
    )
    assert costs.scaled(2).charge(4.0, 50.0, 0.3) == pytest.approx(2 * expected)


def test_stacked_costs_charge_each_instrument_its_own():
    costs = th.Costs.stack([th.Costs(0.01), th.Costs(fixed=2, unwind=False)])
    account = Account.flat((2, 1)).trade_to(1.0, 100.0, costs).close(100.0, costs)
    assert account.costs.ravel().tolist() == pytest.approx([2.0, 2.0])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.floats(-2, 2, width=32), min_size=1, max_size=6))
def test_at_a_constant_price_pnl_is_minus_the_cost_of_turnover(positions):
    account = book([100.0] * (len(positions) + 1), positions, th.Costs(0.001))
    assert account.pnl == pytest.approx(-0.1 * np.abs(np.diff([0, *positions, 0])).sum(), abs=1e-5)
