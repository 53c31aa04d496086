import math

import numpy as np
import pytest
import QuantLib as ql

import tailhedge as th
from tailhedge.hedging.frictions import Envelope

RATE, DIVIDEND = 0.04, 0.015
# The example desk at its opening: kind, strike, size, sessions left, and skew.
LEGS = [(ql.Option.Call, 5100, -5000, 24, 1), (ql.Option.Put, 4800, -3000, 47, 0.21 / 0.18)]
NOWHERE = Envelope((0, 0), (0, 0))


def book(spot, volatility, gone=0, legs=LEGS):
    """Value, delta, gamma, vega and theta from QuantLib, `gone` sessions after the opening."""
    total = np.zeros(5)
    for kind, strike, size, sessions, skew in legs:
        years = (sessions - gone) / 252
        forward = spot * math.exp((RATE - DIVIDEND) * years)
        spread, payoff = volatility * skew * years**0.5, ql.PlainVanillaPayoff(kind, strike)
        one = ql.BlackCalculator(payoff, forward, spread, math.exp(-RATE * years))
        by_spot = one.value(), one.delta(spot), one.gamma(spot)
        total += size * np.array([*by_spot, one.vega(years) / 100, one.theta(spot, years) / 252])
    return total


def future(spot, gone=0, sessions=47):
    return spot * math.exp((RATE - DIVIDEND) * (sessions - gone) / 252)


def cost(contracts, price):
    return abs(contracts) * (0.00003 * 50 * price + 2)


def grown(amount, sessions=1):
    return amount * math.exp(RATE * sessions / 252)


def test_greeks_and_delta_match_quantlib(desk):
    decision = desk.decide("2026-04-14T12:45", 5030, 0.2, 10)
    right = book(5030, 0.2, 0.5)
    assert list(decision.greeks.values()) == pytest.approx(right, rel=1e-9)
    assert decision.delta == pytest.approx(-right[1] / 50 * 5030 / future(5030, 0.5))
    assert decision.source == "learned"
    assert decision.band[0] <= decision.proposed <= decision.band[1]
    assert (decision.target, decision.trade) == (round(decision.proposed), decision.target - 10)


@pytest.mark.parametrize(("rate", "dividend", "contracts"), [(0.045, 0.013, 109), (0, 0, 104)])
def test_carry_moves_the_hedge(open_desk, rate, dividend, contracts):
    call = {"type": "call", "strike": 5000, "expiry": "2026-07-14", "quantity": -100}
    keys = {
        "market": {"spot": 5000, "volatility": 0.2, "rate": rate, "dividend": dividend},
        "book": [call | {"multiplier": 100}],
        "hedges.0.expiry": "2026-07-14",
        "limits": {},
    }
    assert open_desk(keys, envelope=NOWHERE).decide("2026-04-13", 5000, 0.2, 0).trade == contracts


def test_holding_10_and_wanting_40_buys_2(open_desk):
    call = {"type": "call", "strike": 1, "expiry": "2026-04-14", "quantity": -40}
    keys = {"book": [call], "hedges": [{"type": "spot"}], "limits.max_trade": 5}
    desk = open_desk(keys | {"limits.max_position": 12}, envelope=NOWHERE)
    decision = desk.decide("2026-04-13", 5000, 0.18, 10)
    assert (round(decision.proposed), decision.target, decision.trade) == (40, 12, 2)
    assert decision.reasons[-1] == "max_position: the position is cut from 40 to 12"
    over = desk.decide("2026-04-14T10:00", 5000, 0.18, 30)
    assert (over.target, over.causes[-2:]) == (25, ["max_position", "max_trade"])


def test_the_pnl_and_its_split_by_hand(desk):
    desk.decide("2026-04-13", 5000, 0.18, 10)
    pnl = desk.decide("2026-04-14", 5060, 0.2, 25).pnl
    first, later = book(5000, 0.18), book(5000, 0.18, 1)[0]
    moved, now = book(5060, 0.18, 1)[0], book(5060, 0.2, 1)[0]
    hedge = 25 * 50 * np.diff([future(5000), future(5000, 1), future(5060, 1)])
    parts = {
        "delta": 60 * first[1] + hedge[1],
        "gamma": moved - later - 60 * first[1],
        "vega": now - moved,
        "theta": later - grown(first[0]) + hedge[0],
        "costs": -grown(cost(15, future(5000))),
        "new_trades": 0,
    }
    assert pnl == pytest.approx({"total": sum(parts.values()), "day": sum(parts.values()), **parts})


def test_a_days_decisions_add_up(desk):
    desk.decide("2026-04-13", 5000, 0.18, 20)
    yesterday = desk.decide("2026-04-14", 5010, 0.18, 20).pnl["total"]
    desk.decide("2026-04-15T10:00", 4950, 0.2, 20)
    pnl = desk.decide("2026-04-15T15:00", 4980, 0.19, 12).pnl
    assert pnl["day"] == pytest.approx(pnl["total"] - yesterday)


def test_fills_replace_the_assumed_price(desk, tmp_path):
    price = desk.decide("2026-04-13", 5000, 0.18, 0).price
    assumed = desk.copy(tmp_path).decide("2026-04-14", 5020, 0.18, 20).pnl
    assert desk.fill(12, price + 1.5, fees=30)["position"] == 12
    filled = desk.decide("2026-04-14", 5020, 0.18, 20).pnl
    assert filled["costs"] == pytest.approx(-grown(12 * 50 * 1.5 + 30 + cost(8, price)))
    assert filled["total"] - assumed["total"] == pytest.approx(filled["costs"] - assumed["costs"])


def test_the_futures_own_price_sets_its_gain(desk):
    desk.decide("2026-04-13", 5000, 0.18, 20, future_price=5030)
    decision = desk.decide("2026-04-14", 5000, 0.18, 20, future_price=5027)
    options = book(5000, 0.18, 1)
    assert decision.pnl["total"] == pytest.approx(options[0] - grown(book(5000, 0.18)[0]) - 3000)
    assert decision.delta == pytest.approx(-options[1] * 5000 / 5027 / 50)


def test_shares_earn_their_dividend_and_pay_interest(open_desk):
    desk = open_desk({"hedges": [{"type": "spot"}], "limits": {}})
    desk.decide("2026-04-13", 5000, 0.18, 1000)
    shares = 1000 * (5010 * math.exp(DIVIDEND * 3 / 252) - grown(5000, 3))
    options = book(5010, 0.18, 3)[0] - grown(book(5000, 0.18)[0], 3)
    assert desk.decide("2026-04-16", 5010, 0.18, 1000).pnl["total"] == pytest.approx(
        shares + options
    )


def test_a_legs_own_volatility_keeps_its_ratio(desk):
    legs = [(*LEGS[0][:4], 0.9), LEGS[1]]
    given = desk.decide("2026-04-13", 5000, 0.2, 0, leg_volatilities={0: 0.18})
    assert given.greeks["value"] == pytest.approx(book(5000, 0.2, 0, legs)[0])
    kept = desk.decide("2026-04-14", 5000, 0.22, 0)
    assert kept.greeks["value"] == pytest.approx(book(5000, 0.22, 1, legs)[0])


@pytest.mark.parametrize(
    ("time", "settlements", "paid"),
    [("2026-05-15", None, -250_000), ("2026-05-19", {"2026-05-15": 5120}, -100_000)],
)
def test_a_leg_settles_once(desk, time, settlements, paid):
    assert not desk.decide("2026-05-15T15:59", 5150, 0.18, 0).settled
    assert desk.decide(time, 5150, 0.18, 0, settlements=settlements).settled == {"0": paid}
    after = desk.decide("2026-05-20", 5150, 0.18, 0, leg_volatilities={"0": 0.2})
    assert not after.settled
    assert after.greeks["value"] == pytest.approx(book(5150, 0.18, 27, LEGS[1:])[0])
    change = after.greeks["value"] - book(5150, 0.18, 24, LEGS[1:])[0] + paid + 250_000
    assert after.pnl["total"] == pytest.approx(change, abs=400)  # but for interest


def test_once_the_book_has_expired_nothing_is_held(desk):
    assert not desk.decide("2026-06-17", 4790, 0.18, -30).future_expired
    decision = desk.decide("2026-06-18", 4790, 0.18, -30)
    assert decision.future_expired
    assert (decision.target, decision.settled) == (0, {"1": -30_000})
    assert desk.decide("2026-06-22", 4800, 0.18, 0).trade == 0
    assert desk.status()["book"] == []


def test_a_weekends_move_does_not_reach_a_leg_that_expired_on_friday(open_desk):
    desk = open_desk()
    desk.decide("2026-05-15T15:45", 5300, 0.18, 100)
    monday = desk.decide("2026-05-18T15:45", 5150, 0.18, 100)
    assert monday.settled == {"0": -5000 * 200}
    assert monday.pnl["day"] < -100 * 50 * 150  # the futures were left with nothing against them
    assert "daily_loss" in monday.causes


@pytest.mark.parametrize("reported", [-60, 0])
@pytest.mark.parametrize("settlements", [None, {"2026-06-18": 4610}])
def test_an_expired_future_settles_with_the_legs_and_then_stands_still(desk, settlements, reported):
    """60 futures offset the put exactly, so no later price can move the P&L."""
    desk.decide("2026-06-18T15:59", 4600, 0.18, -50, future_price=4600)
    desk.fill(-10, 4600, fees=0)
    first = desk.decide("2026-06-22", 4750, 0.18, reported, settlements=settlements)
    assert first.price == pytest.approx(4610 if settlements else 4600)
    for decision in (
        first,
        desk.decide("2026-06-23", 4900, 0.18, reported),
        desk.decide("2026-06-24", 4700, 0.18, 0),
    ):
        assert decision.pnl["total"] == pytest.approx(0, abs=100)  # a day's interest on the payoff
        assert decision.pnl["costs"] == 0
    desk.add(
        [{"type": "put", "strike": 4700, "expiry": "2026-09-18", "quantity": -1, "multiplier": 100}]
    )
    assert desk.roll("2026-09-18")["position"] == 0
    later = desk.decide("2026-06-25", 4700, 0.18, 0)
    assert later.price == pytest.approx(future(4700, sessions=59))
    assert desk.replay().ok


@pytest.mark.parametrize("skew", [1, 1.2])
def test_a_new_trade_counts_from_its_price(desk, tmp_path, skew):
    price = None if skew == 1 else book(5000, 0.18, 0, [(ql.Option.Put, 4900, 1, 24, skew)])[0]
    desk.decide("2026-04-13", 5000, 0.18, 20)
    without = desk.copy(tmp_path).decide("2026-04-14", 5040, 0.19, 20)
    desk.add(
        [{"type": "put", "strike": 4900, "expiry": "2026-05-15", "quantity": 7, "price": price}]
    )
    decision = desk.decide("2026-04-14", 5040, 0.19, 20)
    mark = book(5040, 0.19, 1, [(ql.Option.Put, 4900, 700, 24, skew)])[0]
    gain = 0 if price is None else mark - 700 * price
    totals = {key: without.pnl[key] + gain for key in ("total", "day", "new_trades")}
    assert decision.pnl == pytest.approx(without.pnl | totals)
    assert decision.greeks["value"] == pytest.approx(without.greeks["value"] + mark)
    assert (decision.causes, decision.proposed) == (["book_changed"], decision.delta)


@pytest.mark.parametrize("quoted", [{}, {"1": 0.3}, {"2": 0.3}])
def test_an_option_that_is_bought_back_leaves_no_greeks(desk, quoted):
    """The put has a volatility of its own, which the closing trade does not state."""
    desk.decide("2026-04-13", 5000, 0.18, 20)
    desk.add([{"type": "put", "strike": 4800, "expiry": "2026-06-18", "quantity": 30}])
    decision = desk.decide("2026-04-14", 5040, 0.19, 20, leg_volatilities=quoted)
    assert list(decision.greeks.values()) == pytest.approx(book(5040, 0.19, 1, LEGS[:1]))
    assert desk.replay().ok


def test_a_trade_keeps_the_volatility_that_it_states(desk):
    desk.add([th.DatedOption("put", 4800, "2026-06-18", 30, 100, volatility=0.25)])
    desk.decide("2026-04-13", 5000, 0.18, 20, leg_volatilities={"1": 0.22})
    marked = [leg["volatility"] for leg in desk.status()["book"]]
    assert marked == pytest.approx([0.18, 0.22, 0.25])


def test_a_roll_costs_two_trades_and_no_more(open_desk):
    desk = open_desk({"hedges.0.expiry": "2026-04-17"})
    desk.decide("2026-04-16", 5000, 0.18, 20, future_price=5001)
    with pytest.raises(th.Refused, match="roll"):
        desk.decide("2026-04-20", 5000, 0.18, 20)
    desk.roll("2026-12-18", spread=84, position=20)
    pnl = desk.decide("2026-04-17", 5000, 0.18, 20, future_price=5087).pnl
    options = book(5000, 0.18, 4)[0] - grown(book(5000, 0.18, 3)[0])
    costs = grown(cost(20, 5001) + cost(20, 5085))
    assert pnl["total"] == pytest.approx(options + 20 * 50 * 2 - costs)
    assert desk.replay().ok


@pytest.mark.parametrize(
    ("spot", "volatility", "cause"), [(3800, 0.18, "spot"), (5000, 0.5, "volatility")]
)
def test_outside_the_trained_range_is_plain_delta(desk, spot, volatility, cause):
    decision = desk.decide("2026-04-13", spot, volatility, 0)
    assert (decision.source, decision.proposed) == ("fallback", decision.delta)
    assert decision.reasons[0].startswith(f"{cause}: ")
    assert desk.decide("2026-04-14", 5000, 0.18, 0, dry_run=True).causes != decision.causes


def test_so_is_one_legs_volatility_until_it_comes_back(desk):
    def causes(day, **legs):
        return desk.decide(day, 5000, 0.18, 20, leg_volatilities=legs).causes

    assert causes("2026-04-13", **{"1": 0.43}) == causes("2026-04-14") == ["leg_volatility"]
    assert causes("2026-04-15", **{"1": 0.41}) == []


def test_a_stop_holds_until_resume_and_then_counts_afresh(open_desk):
    desk = open_desk({"limits": {"stop_loss": 100_000}})
    desk.decide("2026-04-13", 5000, 0.18, 0)
    assert desk.decide("2026-04-14", 5100, 0.18, 0).causes == ["stop_loss"]
    recovered = desk.decide("2026-04-15", 5000, 0.18, 0)
    assert recovered.pnl["total"] > 0
    assert (recovered.source, recovered.target) == ("fallback", round(recovered.delta))
    desk.decide("2026-04-16", 5130, 0.18, 0)
    assert desk.status()["limits"]["stop_loss"]["bound"] == 1
    assert desk.resume("Reviewed")["restarted"] == ["stop_loss"]
    assert desk.decide("2026-04-17", 5135, 0.18, 0).source == "learned"
    assert desk.decide("2026-04-20", 5220, 0.18, 0).source == "fallback"


def test_the_daily_loss_runs_from_yesterdays_last_decision(open_desk, tmp_path):
    desk = open_desk({"limits": {"daily_loss": 100_000}})
    desk.decide("2026-04-13", 5000, 0.18, 0)
    assert desk.decide("2026-04-14T10:00", 5045, 0.18, 0).source == "learned"
    assert desk.copy(tmp_path).decide("2026-04-15", 5090, 0.18, 0).source == "learned"
    assert desk.decide("2026-04-14T15:00", 5090, 0.18, 0).causes == ["daily_loss"]


def test_repeats_and_dry_runs_are_not_logged(desk):
    what_if = desk.decide("2026-04-13", 5000, 0.18, 0, dry_run=True)
    first = desk.decide("2026-04-13", 5000, 0.18, 0)
    desk.decide("2026-04-14", 5000, 0.18, 0)
    again = desk.decide("2026-04-13T20:00Z", "5000.0", "0.18", "0")
    assert again.summary() == first.summary() | {"repeat": True}
    assert what_if.summary() == first.summary() | {"id": None}
    assert len(desk.log()["decisions"]) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spot": math.nan}, "spot.*finite"),
        ({"spot": -5}, "spot.*above zero"),
        ({"spot": None}, "spot.*finite"),
        ({"volatility": 18}, "0.20 for 20%"),
        ({"position": math.inf}, "position"),
        ({"position": 2.5}, "whole number"),
        ({"time": "15/04/2026"}, "time.*should be like"),
        ({"time": "2026-04-13"}, "before the last decision"),
        ({"time": "2026-04-14"}, "with another spot"),
        ({"time": "2062-04-15"}, "long after"),
        ({"future_price": 502.3}, "too far"),
        ({"leg_volatilities": {"7": 0.2}}, "no live leg '7'"),
        ({"leg_volatilities": {"0": 4.5}}, "too far"),
        ({"leg_volatilities": [0.2, 0.2]}, "LEG=0.18"),
        ({"volatility": "18%"}, "0.20 for 20%"),
        ({"settlements": {"2026-05-15": 5000}}, "no leg.*settles"),
    ],
)
def test_unusable_inputs_are_refused_and_logged(desk, change, message):
    desk.decide("2026-04-14", 5010, 0.18, 0)
    before = desk.status()
    with pytest.raises(th.Refused, match=message):
        desk.decide(
            **{"time": "2026-04-15", "spot": 5000, "volatility": 0.18, "position": 0} | change
        )
    assert desk.status() == before | {"refusals": 1}
    (refusal,) = desk.log()["refusals"]
    assert all(refusal[key] == str(value) for key, value in change.items())
