"""A future that expires before the book: its last day is booked, however the desk is told."""

import math

import pytest

import tailhedge as th

SETTLED = {"2026-05-15": 4950}
LAST_DAY = 90 * 50 * (4950 - 5100 * math.exp(0.025 / 252))


@pytest.fixture
def eve(open_desk):
    """The desk holds 90 futures at 5,100 on the eve of their expiry, and may not trade."""
    keys = {"hedges.0.expiry": "2026-05-15", "limits.max_trade": 0, "costs": {}}
    desk = open_desk(keys | {"book.0.strike": 4000, "book.0.quantity": -10})
    desk.decide("2026-05-14", 5100, 0.18, 90)
    return desk


@pytest.fixture
def options_alone(open_desk):
    desk = open_desk({"book.0.strike": 4000, "book.0.quantity": -10, "limits.max_trade": 0})
    desk.decide("2026-05-14", 5100, 0.18, 0)
    return desk.decide("2026-05-18", 5000, 0.18, 0, settlements=SETTLED).pnl["total"]


@pytest.mark.parametrize("stated", [None, 0])
def test_roll_and_then_report_flat(eve, options_alone, stated):
    eve.roll("2026-06-18", position=stated)
    decision = eve.decide("2026-05-18", 5000, 0.18, 0, settlements=SETTLED)
    assert decision.pnl["total"] == decision.pnl["day"] == pytest.approx(options_alone + LAST_DAY)
    assert abs(decision.pnl["theta"]) < 20_000
    assert "daily_loss" in decision.causes
    assert decision.notes == [
        "90 contracts of the future of 2026-05-15 were not rolled, and settled at 4,950."
    ]
    assert eve.replay().ok


@pytest.mark.parametrize("reported", [90, 0])
def test_settle_and_then_roll(eve, options_alone, reported):
    settling = eve.decide("2026-05-15", 4960, 0.18, reported, settlements=SETTLED)
    assert (settling.future_expired, settling.trade, settling.price) == (True, 0, 4950)
    assert "daily_loss" in settling.causes
    with pytest.raises(th.Refused, match="roll"):
        eve.decide("2026-05-18", 5000, 0.18, 0)
    assert eve.roll("2026-06-18")["position"] == 0
    total = eve.decide("2026-05-18", 5000, 0.18, 0).pnl["total"]
    assert total == pytest.approx(options_alone + LAST_DAY, abs=300)  # but for a day's interest


@pytest.mark.parametrize("filled", [False, True])
def test_a_new_hedge_counts_from_its_fill_or_else_from_the_settlement(eve, options_alone, filled):
    eve.roll("2026-06-18")
    bought = 4990 if filled else 4950 * math.exp(0.025 * 23 / 252)
    if filled:
        eve.fill(60, bought, time="2026-05-18T10:00")
    decision = eve.decide("2026-05-18", 5000, 0.18, 60, settlements=SETTLED)
    right = options_alone + LAST_DAY + 60 * 50 * (decision.price - bought)
    assert decision.pnl["total"] == pytest.approx(right, abs=2000)  # but for the two futures' carry


def test_a_future_may_settle_on_a_day_when_no_leg_does(open_desk):
    desk = open_desk({"hedges.0.expiry": "2026-04-17"})
    desk.decide("2026-04-16", 5000, 0.18, 20)
    with pytest.raises(th.InputError, match="had expired"):
        desk.fill(5, 5020, time="2026-04-20T10:00")
    decision = desk.decide("2026-04-20", 5000, 0.18, 20, settlements={"2026-04-17": 4900})
    assert decision.price == pytest.approx(4900)
