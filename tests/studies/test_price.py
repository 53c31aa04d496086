import dataclasses
import json

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import tailhedge as th
from tailhedge.studies.price import Estimate, _implied, _sells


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
    for name, volatility in prices.implied_volatility.items():
        again = th.black_scholes(100, 100, volatility, 0.25, rate=rate).price
        assert again == pytest.approx(getattr(prices, name).value)
    assert prices.implied_volatility["fair"] == pytest.approx(0.2)
    assert prices.greeks["delta"] == pytest.approx(-stats.norm.cdf(0.15))


def test_stored_paths_are_priced_against_speculation_whatever_the_policy(tiny_spec):
    paths = th.simulate(th.GBM(volatility=0.2, drift=0.9), tiny_spec.schedule, 8000)
    keys = {"market": th.StoredPaths(data=paths), "risk": th.Entropic(0.3), "evaluation": {}}
    prices = th.price(tiny_spec, policy=th.Delta(), **keys)
    assert prices.method == "marks"
    assert prices.implied_volatility["fair"] == pytest.approx(0.2, abs=0.005)
    # Merton's certainty equivalent is the squared Sharpe ratio over twice the aversion.
    assert prices.no_book_risk == pytest.approx(-(4.5**2) * 5 / 252 / 0.6, rel=0.25)


def test_a_measure_that_is_not_cash_invariant_has_no_price(tiny_spec):
    with pytest.raises(th.InputError, match=r"risk\.measure: quadratic.* is not cash-invariant"):
        th.price(tiny_spec, risk=th.Quadratic())


def test_implied_volatility_is_of_one_unit_on_the_legs_own_asset_and_date():
    market = th.GBM(
        spot=[100, 50], volatility=0.2, rate=0.04, dividend=[0, 0.03], asset_correlation=0.5
    )
    put = th.Put(52, quantity=3, multiplier=100, expiry=21, asset=1)
    unit = th.black_scholes(50, 52, 0.35, 1 / 12, rate=0.04, dividend=0.03, option="put").price
    prices = {"seller": Estimate(300 * unit, 0), "buyer": Estimate(300, 0)}  # under intrinsic
    spec = th.Spec(market, th.Schedule(30), [put])
    assert _implied(spec, prices) == {"seller": pytest.approx(0.35), "buyer": None}
    for book in ([], [put, put], [th.Digital(52, quantity=1)], [put.replace(quantity=0)]):
        assert _implied(spec.replace(book=book), prices) is None


def test_the_command_quotes_a_spread_around_the_fair_value(command, tiny_run):
    command("init", "Reference")
    keys = "schedule.steps=5", "training.effort=quick", "evaluation.paths=40000", "market.drift=0"
    keys += ("ranges.book.0.quantity=[-2, -0.5]",)  # which the buyer's side is outside
    arguments = "price", "reference.toml", *(f"--set={key}" for key in keys)
    found = json.loads(command(*arguments, "--json")[1])
    assert found["buyer"]["value"] < found["fair"]["value"] < found["seller"]["value"]
    implied = found["implied_volatility"]
    assert implied["buyer"] < implied["fair"] == pytest.approx(0.2)
    assert f"{implied['seller']:.2%}" in command(*arguments)[1]


@pytest.mark.parametrize(
    ("quantities", "premium", "sells"),
    [([-1], -0.1, True), ([1, 0], 0.1, False), ([1, -2], 0.1, True), ([1, -2], -0.1, False)],
)
def test_the_seller_is_the_short_side(tiny_run, quantities, premium, sells):
    fit, book = tiny_run.fit, [th.VarianceSwap(0.05, quantity=each) for each in quantities]
    changes = {"spec": fit.spec.replace(book=book), "premium": fit.premium._replace(value=premium)}
    assert _sells(dataclasses.replace(fit, **changes)) is sells
