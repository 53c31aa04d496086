import itertools

import numpy as np
import pytest
import QuantLib as ql

import tailhedge as th

TYPES = {"call": ql.Option.Call, "put": ql.Option.Put}


def test_known_answers():
    assert th.black_scholes(1, 1, 0.2, 30 / 365).price == pytest.approx(0.02287, abs=5e-6)
    assert th.black_scholes(1, 1, 0.2, 0.08, digital=True).gamma == pytest.approx(-3.5248, abs=5e-5)
    assert th.black_scholes([90, 100, 110], 100, 0.2, 0).price.tolist() == [0, 0, 10]


@pytest.mark.parametrize("digital", [False, True])
def test_no_greek_is_nan_at_the_edges(digital):
    grid = np.ix_([1e-3, 90, 100, 110, 200], [0, 1e-9, 0.2, 4.9], [0, 1 / 365, 50], list(TYPES))
    found = th.black_scholes(grid[0], 100, grid[1], grid[2], option=grid[3], digital=digital)
    assert np.isfinite(found).all()
    assert found.price.shape == (5, 4, 3, 2)


@pytest.mark.parametrize("digital", [False, True])
def test_price_and_greeks_match_quantlib(digital):
    for word, strike, sigma, years in itertools.product(TYPES, [70, 101], [0.1, 1.5], [0.05, 3]):
        payoff = ql.PlainVanillaPayoff(TYPES[word], strike)
        payoff = ql.CashOrNothingPayoff(TYPES[word], strike, 1) if digital else payoff
        forward, discount = 100 * np.exp(0.03 * years), np.exp(-0.05 * years)
        law = ql.BlackCalculator(payoff, forward, sigma * years**0.5, discount)
        theirs = law.value(), law.delta(100), law.gamma(100), law.vega(years)
        theirs += law.theta(100, years), law.rho(years)
        terms = {"rate": 0.05, "dividend": 0.02, "option": word, "digital": digital}
        ours = th.black_scholes(100, strike, sigma + np.array([0, 1e-6, -1e-6]), years, **terms)
        assert [greek[0] for greek in ours[:6]] == pytest.approx(theirs, rel=1e-7, abs=1e-10)
        assert ours.vanna[0] == pytest.approx((ours.delta[1] - ours.delta[2]) / 2e-6, abs=1e-7)


def test_implied_volatility_undoes_the_price():
    strike, sigma, years, option = np.ix_([85, 100, 120], [0.15, 1.5, 4], [0.1, 2], list(TYPES))
    terms = {"rate": 0.05, "dividend": 0.02, "option": option}
    price = th.black_scholes(100, strike, sigma, years, **terms).price
    found = th.implied_volatility(price, 100, strike, years, **terms)
    np.testing.assert_allclose(found, np.broadcast_to(sigma, found.shape), rtol=1e-8)
    assert th.implied_volatility(10, 110, 100, 1) == 0


@pytest.mark.parametrize("price", [9.99, 110, 120])
def test_a_price_outside_the_bounds_is_an_error(price):
    with pytest.raises(th.InputError, match=r"price: .*no-arbitrage bounds, from 10 to under 110"):
        th.implied_volatility(price, 110, 100, 1)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"volatility": 20}, "volatility: .*0.20 for 20%"),
        ({"spot": [100, np.nan]}, r"spot: .*nan at index \[1\]"),
        ({"years": -1}, "years"),
        ({"rate": 5}, "rate"),
        ({"option": "straddle"}, "option"),
        ({"spot": [1, 2], "strike": [1, 2, 3]}, "do not broadcast"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(th.InputError, match=message):
        th.black_scholes(**{"spot": 100, "strike": 100, "volatility": 0.2, "years": 1} | bad)
