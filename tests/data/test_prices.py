"""What the columns and rows of a price file mean."""

from math import log

import numpy as np
import pandas as pd
import pytest

from tailhedge.data import describe_moves, read_prices
from tailhedge.errors import InputError


@pytest.mark.parametrize("missing", ["", ".", "null", "NaN", "N/A", "#N/A", "--"])
def test_a_missing_close_is_dropped_and_never_filled(read, closes, missing):
    prices = read(f"Date,Close\n2031-03-12,100\n2031-03-13,{missing}\n2031-03-14,120\n")
    assert closes(prices) == {"2031-03-12": 100, "2031-03-14": 120}
    assert [(d.reason, d.lines) for d in prices.dropped] == [("no close", (3,))]
    assert prices.log_returns().to_dict() == {pd.Timestamp("2031-03-14"): pytest.approx(log(1.2))}


SPLIT = "Date,Open,Close,Adj Close\n2031-03-13,80,100,50\n2031-03-14,60,55,55\n"


def test_returns_use_the_adjusted_close(read):
    assert read(SPLIT).frame["close"].tolist() == [100, 55]
    assert read(SPLIT).log_returns().item() == pytest.approx(log(1.1))
    assert read(SPLIT, close_column="close").log_returns().item() == pytest.approx(log(1.1))
    assert read(SPLIT, adjusted=False).log_returns().item() == pytest.approx(log(0.55))
    assert read(SPLIT, close_column="Open").log_returns().item() == pytest.approx(log(0.75))


def test_adjusted_and_unadjusted_closes_are_never_mixed(read):
    with pytest.raises(InputError, match=r"missing on 2031-03-17.*--no-adjusted"):
        read(SPLIT + "2031-03-17,1,56,\n").log_returns()


@pytest.mark.parametrize("price", [0, -37.5])
def test_a_price_of_zero_or_below_reads_but_has_no_log_return(read, price):
    prices = read(f"Date,Close\n2031-03-12,10\n2031-03-13,{price}\n2031-03-14,12\n")
    with pytest.raises(InputError, match=f"is {price} on 2031-03-13"):
        prices.log_returns()
    moves = describe_moves(prices)
    assert (moves.kind, moves.min, moves.max) == ("change", price - 10, 12 - price)


def test_duplicates(read):
    text = "Date,Close\n2031-03-14,3\n2031-03-14,3\n2031-03-13,1\n2031-03-13,2\n"
    with pytest.raises(InputError, match=r"2031-03-13 twice .* lines 4 and 5.*--duplicates"):
        read(text)
    assert read(text, duplicates="first").frame["close"].tolist() == [1, 3]
    assert read(text, duplicates="last").frame["close"].tolist() == [2, 3]
    assert read(text.replace(",2\n", ",1\n")).dropped[0].lines == (3, 5)


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("seed", range(5))
def test_every_row_is_kept_or_accounted_for(seed, keep):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2031-01-01") + pd.to_timedelta(rng.integers(0, 40, 100), "D")
    close = pd.Series(rng.choice([1, 2, 3, np.nan], 100), days)
    prices = read_prices(close, duplicates=keep)
    assert (
        prices.frame["close"].to_dict() == getattr(close.groupby(days), keep)().dropna().to_dict()
    )
    assert prices.frame.index.is_monotonic_increasing
    assert len(prices) + sum(len(d.lines) for d in prices.dropped) == 100


def test_symbols_in_rows(read):
    text = "Date,Ticker,Close\n2031-03-12,AA,1\n2031-03-13,NA,9\n2031-03-14,aa,2\n"
    with pytest.raises(InputError, match=r"several symbols: 'AA', 'NA'.*--symbol"):
        read(text)
    with pytest.raises(InputError, match="no symbol 'CC'"):
        read(text, symbol="CC")
    assert read(text, symbol="AA").frame["close"].tolist() == [1, 2]
    assert read(text, symbol="NA").frame["close"].tolist() == [9]
    assert read(text, symbol="*").frame["close"].tolist() == [1, 9, 2]
    assert len(read(text.replace("Ticker", "Fund"), symbol_column="Fund", symbol="AA")) == 2


@pytest.mark.parametrize("names", ["AAA,BBB", "Bid Close,Ask Close", "Open,High", "Close,Close"])
def test_an_unclear_close_needs_the_option(read, names):
    text = f"Date,{names}\n2031-03-13,1,2\n2031-03-14,3,4\n"
    with pytest.raises(InputError, match="--close-column"):
        read(text)
    assert read(text, close_column="column 3").frame["close"].tolist() == [2, 4]


def test_a_symbol_may_name_a_column(read):
    assert read("Date,AAA,BBB\n2031-03-13,1,2\n", symbol="BBB").frame["close"].tolist() == [2]


def test_unnamed_columns_in_another_order_are_not_taken_for_ohlc(read):
    with pytest.raises(InputError, match="--close-column"):
        read("2031-03-13,9,12,10,11,500\n2031-03-14,10,13,11,12,600\n")


def test_other_numeric_columns_are_kept_and_not_filled(read):
    prices = read(
        "Date,Close,My signal,Comment\n2031-03-11,1,,a\n2031-03-12,1,0.5,b\n"
        "2031-03-13,2,oops,c\n2031-03-14,3,0.7,d\n"
    )
    assert prices.other_columns == ["My signal"]
    np.testing.assert_array_equal(prices.frame["My signal"], [np.nan, 0.5, np.nan, 0.7])
    assert "'oops' on line 4" in prices.notes[0]


def test_placeholder_zeros_are_missing(read):
    prices = read("Date,Open,High,Low,Close\n2031-03-13,2,3,1,2\n2031-03-14,0,0,0,2\n")
    np.testing.assert_array_equal(prices.frame.iloc[1], [np.nan, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    ("index", "spacing", "gaps"),
    [
        (pd.bdate_range("2031-03-03", periods=20).delete([5, 11, 12, 13, 14]), "1D", ["7D"]),
        (pd.date_range("2031-03-03", periods=15).delete(2), "1D", ["2D"]),
        (pd.date_range("2031-03-03", periods=15, freq="5min").delete([4, 5]), "5min", ["15min"]),
        (pd.date_range("2031-01-01", periods=12, freq="MS"), "31D", []),
    ],
)
def test_spacing_and_gaps(index, spacing, gaps):
    prices = read_prices(pd.Series(1.0, index))
    assert prices.spacing == pd.Timedelta(spacing)
    assert prices.gaps().tolist() == [pd.Timedelta(gap) for gap in gaps]


def test_moves():
    close = np.exp(np.cumsum([0, 0.01, -0.02, 0.04]))
    moves = describe_moves(read_prices(pd.Series(close, pd.date_range("2031-03-01", periods=4))))
    assert (moves.min, moves.mean, moves.max) == pytest.approx((-0.02, 0.01, 0.04))
    assert (moves.min_date, moves.max_date) == ("2031-03-03", "2031-03-04")
    assert moves.std == pytest.approx(0.03)
    assert moves.quantiles["p50"] == pytest.approx(0.01)
    assert moves.absolute_quantiles["p50"] == pytest.approx(0.02)
    assert sum(moves.histogram.counts) == 3
