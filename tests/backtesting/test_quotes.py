import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import tailhedge as th
from tailhedge.backtesting.listing import list_episodes
from tailhedge.markets.timeline import Timeline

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


def test_a_stale_spot_and_a_stale_quote_change_nothing(spread, chains, spots):
    """The index closes before its options, and one call's quote is left over from earlier."""
    late = chains["date"].isin(spots.index[[1, 3]])
    struck = chains["strike"] == round(spots.iloc[0])
    old = (chains["date"] == spots.index[2]) & struck & (chains["type"] == "call")
    spoilt = chains.assign(spot=chains["spot"] * np.where(late, 1.01, 1))
    spoilt.loc[old, ["bid", "ask"]] += 1.5
    whole, found = (th.backtest(spread, chains=quotes) for quotes in (chains, spoilt))
    assert found.episodes.marks["model"] > whole.episodes.marks["model"]
    same = [0, 1, 3, 4, 5, 6]
    assert found.results["delta"].pnl[same] == pytest.approx(
        whole.results["delta"].pnl[same], abs=0.03
    )


def test_the_table_of_a_chain_names_its_columns_and_expiry(spread, chains, tmp_path):
    chains.drop(columns="expiry").rename(columns={"bid": "geld"}).to_csv(tmp_path / "chains.csv")
    table = {"prices": tmp_path / "chains.csv", "bid_column": "geld", "expiry": EXPIRY.date()}
    named = th.backtest(spread.replace(history=spread.history.replace(chains=table)))
    assert named.figures() == th.backtest(spread, chains=chains).figures()
    assert th.load_backtest(named.save(tmp_path / "run")).spec.history.chains.bid_column == "geld"


def test_a_split_is_not_declared_of_the_quotes(spec):
    with pytest.raises(th.InputError, match=r"chains\.splits: quotes are never adjusted"):
        spec.history.replace(chains={"prices": "chains.csv", "splits": ["2005-03-03=2:1"]})


def listed(spec, chains):
    line = Timeline.read(spec.history, 252)
    return list_episodes(spec, line, th.read_chain(chains), line.day(0))


@pytest.mark.parametrize(
    ("second", "steps", "cause"),
    [
        (th.Call(strike=100, quantity=1, expiry=2), 5, "would be the same listed option"),
        (th.Call(strike=100.001, quantity=1), 5, "would be the same listed option"),
        (th.Put(strike=100, quantity=1, expiry=2), 5, "expiries do not match book.0 and book.1"),
        (th.Put(strike=99.999, quantity=1), 5, "strikes do not part book.0 and book.1"),
        (th.Put(strike=100, quantity=1), 40, "no listed expiry is near the 40 steps"),
    ],
)
def test_a_book_that_is_not_listed_is_refused_with_the_cause(spec, chains, second, steps, cause):
    spec = spec.replace(book=[*spec.book, second], schedule=th.Schedule(steps=steps))
    with pytest.raises(th.InputError, match=cause):
        listed(spec, chains)


def test_a_narrow_spread_is_not_dealt_as_a_wide_one(spec, chains, spots):
    """On the first day the two strikes round away from each other."""
    middle = 100 * (np.floor(spots.iloc[0]) + 0.5) / spots.iloc[0]
    book = [th.Call(strike=middle + side / 100, quantity=side) for side in (-1, 1)]
    with pytest.raises(th.InputError, match="too far apart"):
        listed(spec.replace(book=book), chains)


def test_days_whose_option_is_far_too_long_are_skipped_with_the_cause(spec, chains):
    found = listed(spec.replace(schedule=th.Schedule(steps=2)), chains)
    assert list(found.expiries[:, 0] - found.first) == [5, 4, 3, 2, 1]
    assert "near the 2 steps of book.0 (2 days)" in found.notes[0]


def test_a_calendar_is_dealt_on_the_days_that_list_both_expiries(spec, chains):
    both = pd.concat([chains, chains.assign(expiry=pd.Timestamp("2005-03-08"))])
    calendar = spec.replace(book=[*spec.book, th.Call(strike=100, quantity=1, expiry=2)])
    found = listed(calendar, both[both["date"] <= both["expiry"]])
    assert (found.expiries - found.first[:, None]).tolist() == [[6, 3], [5, 2], [4, 1]]


def test_prices_of_another_underlying_are_refused_without_a_spot(spec, chains):
    scaled = chains.drop(columns="spot")
    scaled[["strike", "bid", "ask"]] *= 1.1
    with pytest.raises(th.InputError, match="give that underlying's prices"):
        listed(spec, scaled)


def test_only_calls_and_puts_are_quoted(spec, chains):
    with pytest.raises(th.InputError, match=r"book.0.type: .* only calls and puts"):
        th.backtest(spec.replace(book=[th.Digital(strike=100, quantity=-1)]), chains=chains)
