import json
from pathlib import Path

import pytest

import tailhedge as th
from tailhedge.backtesting.checks import check_smile


@pytest.mark.parametrize(
    "option", [th.PutHedge(strike=95), th.PutHedge(strike=103), th.CallHedge(strike=101, expiry=42)]
)
def test_no_hedge_is_struck_away_from_the_money_without_a_smile(spec, option):
    with pytest.raises(th.InputError, match=r"hedges\.1\.strike: .*no smile.*history\.chains"):
        th.backtest(spec.replace(hedges=[th.Spot(), option]))


@pytest.mark.parametrize("strike", [100, 105.1])
def test_the_money_is_the_spot_or_the_forward_and_a_book_may_be_anywhere(spec, result, strike):
    hedges, book = [th.CallHedge(strike=strike, expiry=252)], [th.Put(strike=90, quantity=-1)]
    spec = spec.replace(market={"rate": 0.05}, hedges=hedges, book=book)
    check_smile(spec, result.line)
    with pytest.raises(th.InputError, match="no smile"):
        check_smile(spec.replace(hedges=[hedges[0].replace(strike=102.5)]), result.line)


def test_a_saved_backtest_that_traded_such_a_put_opens():
    folder = Path(__file__).parent / "stored" / "put-format-1"
    saved, summary = th.load_backtest(folder), json.loads((folder / "summary.json").read_text())
    assert saved.spec.hedges[1].strike == 97
    assert saved.scores["learned"].risk == pytest.approx(summary["strategies"]["learned"]["risk"])
    held = saved.positions(saved.line.episodes(saved.episodes.starts, 5, 100.0))
    assert held == pytest.approx(saved.held["learned"], abs=1e-3)
    assert "Worst episodes" in th.backtest_report(saved).html()
