import numpy as np
import pytest
import QuantLib as ql

import tailhedge as th
from tailhedge.hedging.premium import opening_exposure

SPOTS, VOLATILITIES, DIVIDENDS, WEIGHTS = [100, 50], [0.2, 0.4], [0.0, 0.03], [0.4, 1.2]
MARKET = th.GBM(SPOTS, 0.05, DIVIDENDS, volatility=VOLATILITIES, asset_correlation=0.3)


@pytest.fixture(scope="module")
def run():
    leg = th.Basket(101, WEIGHTS, "put", quantity=-2, multiplier=3, expiry=12)
    problem = th.Problem(MARKET, th.Schedule(14, 365), [leg])
    return th.run(
        problem, policy=th.Delta(), training={"effort": "quick"}, evaluation={"paths": 8192}
    )


@pytest.fixture(scope="module")
def prices():
    returns = 0.015 * np.random.default_rng(0).standard_normal((8192, 14, 2))
    return (SPOTS * np.exp(np.insert(returns, 0, 0, axis=1).cumsum(axis=1))).astype(np.float32)


def quantlib_value(spots, volatilities=VOLATILITIES):
    today, days = ql.Date(2, 1, 2024), ql.Actual365Fixed()
    ql.Settings.instance().evaluationDate = today
    processes = [
        ql.BlackScholesMertonProcess(
            ql.QuoteHandle(ql.SimpleQuote(float(spot))),
            *(ql.YieldTermStructureHandle(ql.FlatForward(today, x, days)) for x in (paid, 0.05)),
            ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.TARGET(), sigma, days)),
        )
        for spot, paid, sigma in zip(spots, DIVIDENDS, volatilities, strict=True)
    ]
    payoff = ql.AverageBasketPayoff(ql.PlainVanillaPayoff(ql.Option.Put, 101), ql.Array(WEIGHTS))
    option = ql.BasketOption(payoff, ql.EuropeanExercise(today + 12))
    option.setPricingEngine(ql.ChoiBasketEngine(processes, ql.Matrix([[1, 0.3], [0.3, 1]])))
    return 6 * option.NPV()


def test_premium_and_each_assets_delta_match_quantlib(run, prices):
    assert run.premium == pytest.approx(quantlib_value(SPOTS), abs=3.5 * run.fit.premium.error)
    slopes = [
        (quantlib_value(SPOTS + h) - quantlib_value(SPOTS - h)) / 0.02 for h in np.eye(2) / 100
    ]
    assert run.positions(prices)[0, 0] == pytest.approx(slopes, rel=0.005)


def test_each_assets_vega_matches_quantlib(run):
    bumps = np.eye(2) / 1000
    slopes = [
        (quantlib_value(SPOTS, VOLATILITIES - h) - quantlib_value(SPOTS, VOLATILITIES + h)) / 0.002
        for h in bumps
    ]
    (vega,) = opening_exposure(run.spec, run.fit.marker, "vega")
    assert vega.ravel() == pytest.approx(slopes, rel=0.02)


def test_it_pays_once_on_its_own_date(run, prices):
    marks = run.fit.marker({"spot": prices})
    owed = 6 * np.maximum(101 - prices[:, 12] @ WEIGHTS, 0)
    pnl = run.premium * np.exp(0.05 * 14 / 365) - owed * np.exp(0.05 * 2 / 365)
    np.testing.assert_allclose(marks.book_pnl[-1], pnl, atol=1e-3)
    assert not np.any(marks.delta[12:])


def test_delta_hedging_cuts_risk_and_earns_the_premium(run):
    delta = run.scores["delta"]
    assert delta.std < 0.2 * run.scores["none"].std
    assert abs(delta.mean) < 3.5 * delta.std / 8192**0.5


def test_a_saved_run_reloads(run, prices, tmp_path):
    loaded = th.load(run.save(tmp_path / "run"))
    np.testing.assert_array_equal(loaded.positions(prices), run.positions(prices))
