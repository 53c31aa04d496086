"""Fills and added trades: retried, late, and priced."""

import pytest

import tailhedge as th

PUT = {"type": "put", "strike": 4400, "expiry": "2026-05-15", "quantity": -100}


def worth(volatility, spot=5000, strike=4400, sessions=24):
    rates = {"rate": 0.04, "dividend": 0.015}
    return float(
        th.black_scholes(spot, strike, volatility, sessions / 252, option="put", **rates).price
    )


@pytest.fixture
def begun(desk):
    """The order is to buy 40, at 5,023.37."""
    assert desk.decide("2026-04-13", 5000, 0.18, -30).trade == 40
    return desk


@pytest.fixture
def twin(begun, tmp_path):
    return begun.copy(tmp_path / "twin")


def test_an_id_is_booked_once_until_it_is_void(begun):
    first = begun.fill(20, 5024, id=1)
    begun.decide("2026-04-14", 5010, 0.18, -10)
    assert begun.fill("20", "5024.0", id="1") == first | {"repeat": True}
    with pytest.raises(th.InputError, match=r"'1' is entry 3 .* differs in price"):
        begun.fill(20, 5025, id=1)
    with pytest.raises(th.InputError, match="'1' is entry 3"):
        begun.add([PUT], id=1)
    begun.void(begun.add([PUT], id="A")["id"], "The wrong strike")
    assert not begun.add([PUT | {"strike": 4500}], id="A")["repeat"]
    assert begun.add([PUT | {"strike": 4500}], id="A")["repeat"]
    assert len(begun.status()["book"]) == 3


@pytest.mark.parametrize("id", ["", " ", "x" * 201, "a\nb", 1.5, True])
def test_a_bad_id(begun, id):
    with pytest.raises(th.InputError, match="id: should be"):
        begun.fill(20, 5024, id=id)


def test_with_no_id_a_possible_retry_is_refused_unless_the_order_has_room(begun):
    assert [begun.fill(20, 5024)["position"] for _ in "12"] == [-10, 10]
    begun.add([PUT])
    for again in (lambda: begun.fill(20, 5024), lambda: begun.add([PUT])):
        with pytest.raises(th.InputError, match=r"already booked.*--id"):
            again()
    assert begun.fill(20, 5024, id="third")["position"] == 30


@pytest.mark.parametrize("time", ["2026-04-13", "2026-04-14T09:45", None])
def test_a_late_fill_leaves_the_desk_as_one_on_time_does(begun, twin, time):
    twin.fill(40, 5031, fees=12)
    for desk in (begun, twin):
        desk.decide("2026-04-14T10:00", 4960, 0.18, 10)
    assert begun.fill(40, 5031, fees=12, time=time)["before"] == 3
    assert begun.status() == twin.status()
    late, prompt = (desk.decide("2026-04-14T15:00", 4990, 0.19, 15) for desk in (begun, twin))
    assert late.summary() == prompt.summary()
    assert begun.replay().ok


def test_with_no_id_a_priced_trade_is_not_booked_again_after_the_next_decision(begun):
    trades = lambda: begun.fill(40, 5024), lambda: begun.add([PUT | {"price": worth(0.3)}])
    for trade in trades:
        trade()
    begun.add([PUT])
    begun.decide("2026-04-14", 4990, 0.18, 10)
    for trade in trades:
        with pytest.raises(th.InputError, match="already booked"):
            trade()
    assert begun.add([PUT])["added"]


def test_a_late_fill_with_only_the_date_of_the_next_decision_is_not_counted_twice(begun, twin):
    twin.fill(40, 5031)
    for desk in (begun, twin):
        desk.decide("2026-04-14", 4960, 0.18, 10)
    begun.fill(40, 5031, time="2026-04-14")
    assert begun.status() == twin.status()


def test_a_fill_that_is_timed_before_its_own_order(begun):
    begun.fill(40, 5024)
    order = begun.decide("2026-04-14", 5060, 0.18, 10).trade
    with pytest.raises(th.InputError, match=r"looks like its order.*--confirm"):
        begun.fill(order, 5083, time="2026-04-14T15:58")
    assert begun.fill(order, 5083, time="2026-04-14")["position"] == 10 + order


def test_a_fill_that_may_belong_to_either_order_needs_its_time(begun):
    assert begun.decide("2026-04-14", 5060, 0.18, 10).trade > 15
    with pytest.raises(th.InputError, match="give its --time"):
        begun.fill(15, 5024)
    assert begun.fill(15, 5082)["position"] == 25


def test_a_late_loss_stops_the_desk_and_can_be_voided(begun):
    begun.decide("2026-04-14", 5000, 0.18, 10)
    before = begun.status()
    result = begun.fill(40, 5250, time="2026-04-14T10:00")
    assert result["stopped_by"] == ["daily_loss"]
    assert result["pnl_change"] == pytest.approx(-40 * 50 * (5250 - 5023.37), rel=1e-3)
    begun.void(result["id"], "Two digits were swapped")
    assert begun.status()["pnl"] == before["pnl"]
    assert begun.replay().ok


@pytest.mark.parametrize("keys", [{}, {"time": "2026-04-13T16:01"}, {"expiry": "2026-06-18"}])
def test_a_fill_that_is_recorded_after_the_roll(begun, twin, keys):
    twin.fill(40, 5024)
    for desk in (begun, twin):
        desk.roll("2026-09-18")
    assert begun.fill(40, 5024, **keys)["position"] == 10
    late, prompt = (desk.decide("2026-04-14", 4990, 0.19, 10).pnl for desk in (begun, twin))
    assert late == prompt


def test_times_that_do_not_fit(begun):
    for time, message in [("2026-04-13T10:00", "before the first"), ("2062-04-14", "had expired")]:
        with pytest.raises(th.InputError, match=message):
            begun.fill(40, 5024, time=time)
    begun.fill(40, 5024, time="2026-04-14T14:00")
    with pytest.raises(th.Refused, match="before a fill"):
        begun.decide("2026-04-14T10:00", 5000, 0.18, -30)


@pytest.mark.parametrize(("strike", "volatility"), [(4400, 0.3), (3000, 0.75), (5300, 0.14)])
def test_a_price_sets_the_volatility_and_makes_no_instant_profit(begun, strike, volatility):
    added = begun.add([PUT | {"strike": strike, "price": worth(volatility, strike=strike)}])
    assert added["volatilities"] == pytest.approx([volatility])
    pnl = begun.decide("2026-04-13T16:05", 5000, 0.18, -30).pnl
    assert (pnl["total"], pnl["new_trades"]) == pytest.approx((0, 0), abs=1e-4)
    assert begun.replay().ok


def test_a_trade_is_priced_in_the_market_that_it_was_dealt_in(begun):
    trade = PUT | {"strike": 5200, "price": worth(0.12, 5150, 5200, 23)}
    with pytest.raises(th.InputError, match="--spot"):
        begun.add([trade])
    begun.add([trade], time="2026-04-14", spot=5150, market_volatility=0.13)
    decision = begun.decide("2026-04-14", 5150, 0.13, 10)
    assert decision.pnl["new_trades"] == pytest.approx(0, abs=1e-4)


def test_a_late_trade_is_priced_at_the_decision_before_it(begun):
    begun.decide("2026-04-14", 4700, 0.3, 10)
    added = begun.add([PUT | {"price": worth(0.25)}], time="2026-04-13T16:30")
    assert added["volatilities"] == pytest.approx([0.25])


def test_a_price_marks_the_rest_of_its_option_too(begun):
    old, new = (worth(volatility, strike=4800, sessions=47) for volatility in (0.21, 0.25))
    begun.add([PUT | {"strike": 4800, "expiry": "2026-06-18", "price": new}])
    pnl = begun.decide("2026-04-13T16:05", 5000, 0.18, -30).pnl
    loss = 3000 * (old - new)
    assert [pnl[key] for key in ("total", "vega", "new_trades")] == pytest.approx(
        [loss, loss, 0], abs=1e-4
    )


def test_a_round_trip_with_one_price_leaves_no_greeks(begun, twin):
    begun.add([PUT | {"price": worth(0.3)}, PUT | {"quantity": 100}])
    closed, without = (desk.decide("2026-04-14", 4900, 0.2, 10).greeks for desk in (begun, twin))
    assert closed == pytest.approx(without)


@pytest.mark.parametrize(
    "keys",
    [
        {"price": 100 * worth(0.25)},
        {"price": 100 * worth(0.25), "volatility": 0.25},
        {"strike": 5000, "price": worth(0.18, strike=5000) / 100},
        {"strike": 5000, "price": 0},
        {"strike": 5500, "price": 300},
    ],
)
def test_a_price_that_no_plausible_volatility_gives(begun, keys):
    with pytest.raises(th.InputError, match=r"legs\.0\.price"):
        begun.add([PUT | keys], confirm=True)
    assert len(begun.status()["book"]) == 2


def test_a_wild_volatility_can_be_stated_and_parity_keeps_the_markets(begun):
    wild = PUT | {"strike": 5000, "price": worth(0.9, strike=5000), "volatility": 0.9}
    parity = PUT | {"strike": 7000, "price": worth(0.18, strike=7000) - 20}
    assert begun.add([wild, parity])["volatilities"] == pytest.approx([0.9, 0.18])
