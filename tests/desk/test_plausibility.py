"""Likely slips, and legs that are not this desk's."""

import pandas as pd
import pytest

import tailhedge as th
from tailhedge.desk.legs import Positions

QUOTES = {"time": "2026-05-18", "spot": 5000, "volatility": 0.18, "position": 20}
PUT = {"type": "put", "strike": 4800, "expiry": "2026-06-18", "quantity": -5}


@pytest.fixture
def begun(desk):
    desk.decide("2026-05-14", 5000, 0.18, 20)
    return desk


@pytest.mark.parametrize(
    "slip",
    [
        {"spot": 501},
        {"spot": 50_100},
        {"spot": 2500},
        {"volatility": 1.8},
        {"volatility": 0.018},
        {"position": 1000},
        {"future_price": 5520},
        {"settlements": {"2026-05-15": 4050}},
        {"leg_volatilities": {"1": 2.1}},
    ],
)
def test_a_slip_is_refused_until_it_is_confirmed(begun, slip):
    (key,) = slip
    with pytest.raises(th.Refused, match=f"{key}.*--confirm"):
        begun.decide(**QUOTES | slip)
    decision = begun.decide(**QUOTES | slip, confirm=True)
    assert begun.log()["decisions"][-1]["confirmed"][0].startswith(key)
    assert begun.decide(**QUOTES | slip).id == decision.id
    assert begun.replay().ok


def test_the_first_decision_is_checked_against_the_spec(desk):
    with pytest.raises(th.Refused, match="far from the last spot"):
        desk.decide("2026-04-13", 501, 0.18, 0)


@pytest.mark.parametrize(("spot", "volatility"), [(3970, 0.18), (3000, 1.0)])
def test_a_crash_needs_no_confirming(begun, spot, volatility):
    assert begun.decide(**QUOTES | {"spot": spot, "volatility": volatility}).source == "fallback"


def test_slips_in_fills_and_rolls(begun):
    for key, slip in [
        ("price", lambda **keys: begun.fill(5, 5810, **keys)),
        ("quantity", lambda **keys: begun.fill(1000, 5010, **keys)),
        ("spread", lambda **keys: begun.roll("2026-09-18", spread=310, **keys)),
    ]:
        with pytest.raises(th.InputError, match=f"{key}: .*--confirm"):
            slip()
        assert slip(confirm=True)["id"]


def test_a_rehearsal_plays_any_crash_but_not_another_assets_prices(desk):
    prices = pd.DataFrame({"close": [5000, 4900, 3600.0]}, pd.date_range("2026-04-13", periods=3))
    assert th.rehearse(desk, prices).decisions[-1].spot == 3600
    with pytest.raises(th.Refused, match="far from the last spot"):
        th.rehearse(desk, prices / 10)


def test_a_desk_keeps_to_its_underlying(open_desk):
    named, unnamed = open_desk({"underlying": "^spx"}), open_desk()
    assert unnamed.status()["underlying"] is None
    for desk in (named, unnamed):
        desk.add([PUT | {"underlying": "SPXW"}])
        assert desk.status()["underlying"] == "SPX"
        with pytest.raises(th.InputError, match="on 'SX5E' and the desk on 'SPX'"):
            desk.add([PUT | {"underlying": "SX5E"}], confirm=True)
    assert named.add([PUT | {"underlying": "SPX", "strike": 1000}])["added"] == ["3"]
    with pytest.raises(th.InputError, match=r"book\.1\.underlying"):
        open_desk({"book.0.underlying": "SPX", "book.1.underlying": "NDX"})


@pytest.mark.parametrize(
    "keys", [{"strike": 21_000}, {"strike": 480}, {"strike": 2200, "underlying": "RUT"}]
)
def test_a_far_strike_gives_another_underlying_away(desk, keys):
    with pytest.raises(th.InputError, match="another underlying"):
        desk.add([PUT | keys])


def test_an_american_leg_is_refused_unless_it_is_never_exercised_early(open_desk):
    desk, american = open_desk({"market.dividend": 0}), PUT | {"exercise": "American"}
    assert desk.add([american | {"type": "call"}])["added"] == ["2"]
    with pytest.raises(th.InputError, match="American put"):
        desk.add([american], confirm=True)
    with pytest.raises(th.InputError, match=r"book\.0\.exercise"):
        open_desk({"book.0.exercise": "american"})


def test_a_book_file_names_the_underlying_and_must_fit_the_spot(open_desk, tmp_path):
    file = tmp_path / "book.csv"
    file.write_text(
        "underlying,type,strike,expiry,quantity,multiplier\n"
        "SPX,put,4800,2026-06-18,-5,100\nAAPL,put,200,2026-06-18,-5,100\n"
    )

    def opened(keys):
        return open_desk({"book": {"file": str(file)}} | keys)

    assert opened({"underlying": "SPX"}).status()["underlying"] == "SPX"
    assert opened({"book.underlying": "SPX"}).status()["underlying"] == "SPX"
    with pytest.raises(th.InputError, match=r"book\.0\.strike"):
        opened({"underlying": "AAPL"})


def test_shares_are_the_hedge_held_unless_the_desk_trades_futures(open_desk):
    legs = Positions([th.DatedOption(**PUT)], shares=300)
    assert open_desk({"hedges": [{"type": "spot"}]}).add(legs)["hedge_held"] == 300
    with pytest.raises(th.InputError, match="300 shares"):
        open_desk().add(legs)
