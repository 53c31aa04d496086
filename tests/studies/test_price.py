import numpy as np
import pytest
from scipy import integrate, optimize, stats

import tailhedge as th


def test_one_step_entropic_prices_match_quadrature():
    """With one decision, each side's best hedge and its risk are a one-dimensional search."""
    drift, rate, aversion = 0.15, 0.04, 0.3
    market = th.GBM(volatility=0.2, drift=drift, rate=rate)
    problem = th.Problem(market, th.Schedule(1, 4), [th.Call(100, quantity=-1)])
    z = np.linspace(-7, 7, 4001)
    spot = 100 * np.exp((drift - 0.02) / 4 + 0.1 * z)

    def best(quantity):
        def risk(held):
            pnl = quantity * np.maximum(spot - 100, 0) + held * (spot - 100 * np.exp(rate / 4))
            return np.log(integrate.trapezoid(np.exp(-aversion * pnl) * stats.norm.pdf(z), z))

        return optimize.minimize_scalar(risk, bounds=(-2, 2)).fun / aversion

    # A seller's entropic risk has a heavy right tail, so compare on the same truncated law.
    prices = th.price(
        problem, risk=th.Entropic(aversion), training={"iterations": 300, "batch": 2048}
    )
    discount = np.exp(-rate / 4)
    assert prices.no_book_risk == pytest.approx(best(0), abs=0.02)
    assert prices.buyer.value == pytest.approx(discount * (best(0) - best(1)), abs=0.04)
    assert (
        abs(prices.seller.value - discount * (best(-1) - best(0))) < 4 * prices.seller.error + 0.1
    )
    assert prices.fair == pytest.approx((4.485236, 0), abs=1e-6)
    assert prices.greeks["delta"] == pytest.approx(-stats.norm.cdf(0.15))


def test_a_measure_that_is_not_cash_invariant_has_no_price(tiny_spec):
    with pytest.raises(th.InputError, match=r"risk\.measure: quadratic is not cash-invariant"):
        th.price(tiny_spec, risk=th.Quadratic())
