import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import tailhedge as th

EXPIRY, HALF_SPREAD = pd.Timestamp("2005-03-11"), 0.01


def black(spot, strike, steps, sign, volatility):
    """The price and the delta."""
    spread = volatility * np.sqrt(steps / 252)
    d1 = np.log(spot / strike) / spread + spread / 2
    delta = sign * norm.cdf(sign * d1)
    return spot * delta - sign * strike * norm.cdf(sign * (d1 - spread)), delta


@pytest.fixture(scope="module")
def spots(history):
    return history.loc["2005-03-02":EXPIRY, "price"]


@pytest.fixture(scope="module")
def chains(spots):
    """Whole strikes with a skew, on the seven days before one expiry and on that day."""
    rows = []
    for left, (date, spot) in zip(range(7, -1, -1), spots.items(), strict=True):
        for strike in np.arange(int(0.8 * spots.min()), 1.2 * spots.max()):
            for kind, sign in (("call", 1), ("put", -1)):
                value = black(spot, strike, max(left, 1e-9), sign, skew(strike, spots))[0]
                rows.append(
                    (date, spot, strike, kind, max(value - HALF_SPREAD, 0), value + HALF_SPREAD)
                )
    columns = ["date", "spot", "strike", "type", "bid", "ask"]
    return pd.DataFrame(rows, columns=columns).assign(expiry=EXPIRY)


def skew(strike, spots):
    return 0.6 * spots.iloc[0] / strike


def by_hand(spots, first, legs, cost):
    """The delta-hedged P&L of the episode from one day, which lasts five steps at most."""
    path, left = spots.to_numpy()[first : first + 6], np.arange(7 - first, -1, -1)[:6]
    pnl, held = 0, 0
    for quantity, sign, moneyness in legs:
        strike = round(moneyness * path[0])
        values, deltas = black(path, strike, np.maximum(left, 1e-9), sign, skew(strike, spots))
        pnl += quantity * (values[-1] - values[0]) - abs(quantity) * HALF_SPREAD
        held = held - quantity * deltas[:-1]
    pnl += held @ np.diff(path) - cost * np.abs(np.diff(np.r_[0, held, 0])) @ path
    return 100 * pnl / path[0]


@pytest.fixture(scope="module")
def spread(spec):
    book = [th.Call(strike=100, quantity=-2), th.Call(strike=102, quantity=1)]
    return spec.replace(book=book, policy=th.Rule.plain(spec))


def test_the_book_is_dealt_across_the_spread_and_marked_at_the_quotes(spread, chains, spots):
    result = th.backtest(spread, chains=chains)
    pnl = th.pnl_frame(result)
    expected = [by_hand(spots, first, [(-2, 1, 1), (1, 1, 1.02)], 0.001) for first in range(7)]
    assert list(pnl.index) == list(spots.index[:-1])
    assert list(result.episodes.ends - result.episodes.starts) == [5, 5, 5, 4, 3, 2, 1]
    assert pnl["delta"].to_numpy() == pytest.approx(expected, abs=2e-3)
    assert result.verdict == {"delta": "inconclusive", "rule": "inconclusive"}


def test_a_day_with_no_quotes_is_marked_by_a_model_and_labelled(spread, chains, spots):
    whole, holed = (
        th.backtest(spread, chains=quotes)
        for quotes in (chains, chains[chains["date"] != spots.index[1]])
    )
    assert len(holed.episodes.starts) == 6
    assert holed.episodes.marks["model"] >= 2
    assert holed.results["delta"].pnl[0] == pytest.approx(whole.results["delta"].pnl[0], abs=2e-3)
    assert "are a model's" in th.backtest_report(holed)["Verdict"].text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign(spot=x["spot"] * 2), "give that underlying's prices"),
        (lambda x: x[x["date"] == x["date"].min()], "quotes on several days"),
        (lambda x: x[x["strike"] == x["strike"].min()], "no day with a bid for every leg"),
    ],
)
def test_chains_that_cannot_price_the_book_are_refused(spread, chains, change, message):
    with pytest.raises(th.InputError, match=message):
        th.backtest(spread, chains=change(chains))


def test_only_calls_and_puts_are_quoted(spec, chains):
    with pytest.raises(th.InputError, match=r"book.0.type: .* only calls and puts"):
        th.backtest(spec.replace(book=[th.Digital(strike=100, quantity=-1)]), chains=chains)
