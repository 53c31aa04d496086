"""Frames, Parquet and workbooks."""

from datetime import date, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from tailhedge.data import read_prices
from tailhedge.errors import InputError

DAYS, VALUES = [date(2031, 3, 13), date(2031, 3, 14)], [1.125, 2.375]
CLOSES = {"2031-03-13": 1.125, "2031-03-14": 2.375}
INDEX = pd.DatetimeIndex(DAYS)
TICKERS = pd.DataFrame(
    [[9, 1.125, 90, 10], [8, 2.375, 80, 20]],
    INDEX,
    pd.MultiIndex.from_product([["Close", "Volume"], ["AAA", "BBB"]], names=["Price", "Ticker"]),
)

FRAMES = {
    "index": pd.DataFrame({"Close": VALUES}, INDEX),
    "zone": pd.DataFrame({"Close": VALUES}, INDEX.tz_localize("Asia/Tokyo")),
    "periods": pd.DataFrame({"Close": VALUES}, INDEX.to_period("D")),
    "series": pd.Series(VALUES, INDEX),
    "objects": pd.DataFrame({"date": DAYS, "close": [1.125, "2.375"]}, [7, 3]),
    "levels": pd.DataFrame(
        {"symbol": pd.Categorical(["A", "A"]), "close": VALUES}, INDEX
    ).set_index("symbol", append=True),
    "polars": pl.DataFrame({"date": DAYS, "close": VALUES, "tags": [[1], [2]]}),
    "polars text": pl.DataFrame({"date": ["13.3.2031", "14.3.2031"], "close": VALUES}),
    "polars types": pl.DataFrame(
        {"date": DAYS, "time": [time(0)] * 2, "close": VALUES, "symbol": ["A", "A"]}
    ).cast({"close": pl.Decimal(9, 3), "symbol": pl.Categorical}),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(closes, kind):
    assert closes(read_prices(FRAMES[kind])) == CLOSES


@pytest.mark.parametrize("kind", ["index", "zone", "levels", "polars", "polars types"])
def test_parquet(tmp_path, closes, kind):
    frame, path = FRAMES[kind], tmp_path / "prices.parquet"
    (frame.write_parquet if isinstance(frame, pl.DataFrame) else frame.to_parquet)(path)
    assert closes(read_prices(path)) == CLOSES


def test_a_frame_is_copied_and_its_nans_are_missing():
    frame = pd.DataFrame({"close": [1, np.nan, 3]}, pd.date_range("2031-03-13", periods=3))
    prices = read_prices(frame)
    frame.iloc[0, 0] = 99
    assert prices.frame["close"].tolist() == [1, 3]
    assert prices.dropped[0].lines == (2,)


def test_intraday_times_with_a_zone_become_utc():
    index = pd.date_range("2031-03-13 09:30", periods=2, freq="min", tz="Asia/Tokyo")
    prices = read_prices(pd.Series(VALUES, index))
    assert prices.utc
    assert prices.frame.index[0] == pd.Timestamp("2031-03-13 00:30")


@pytest.mark.parametrize("frame", [TICKERS, TICKERS.swaplevel(axis=1).sort_index(axis=1)])
def test_a_ticker_for_each_column(tmp_path, closes, frame):
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    for source in [frame, *tmp_path.iterdir()]:
        with pytest.raises(InputError, match="several symbols: 'AAA', 'BBB'"):
            read_prices(source)
        prices = read_prices(source, symbol="bbb")
        assert closes(prices) == CLOSES
        assert prices.frame["volume"].tolist() == [10, 20]


@pytest.mark.parametrize("source", [[1, 2], None, pd.DataFrame(), pl.DataFrame({"a": [1]}).lazy()])
def test_other_objects_are_refused(source):
    with pytest.raises(InputError):
        read_prices(source)


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        path = tmp_path / "prices.XLSX"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for n, row in enumerate(rows):
                    sheet.write_row(n + 1, 1, row)
        return path

    return workbook


TABLE = [["Oil"], ["Date", "Price_Oil"], *zip(DAYS, VALUES, strict=True)]


def test_the_sheet_with_data_is_found(workbook, closes):
    rows = [*TABLE, [date(2031, 3, 15), None], ["Total", 3.5]]
    prices = read_prices(workbook(Notes=[["Made", date(2031, 4, 1)]], Empty=[], Daily=rows))
    assert closes(prices) == CLOSES
    assert {d.reason: d.lines for d in prices.dropped} == {"no close": (6,), "no date": (7,)}


def test_several_sheets_need_the_option(workbook, closes):
    path = workbook(A=[*TABLE, [date(2031, 3, 15), 7]], B=TABLE)
    with pytest.raises(InputError, match=r"sheets 'A', 'B'.*--sheet"):
        read_prices(path)
    with pytest.raises(InputError, match="no sheet 'C'"):
        read_prices(path, sheet="C")
    assert closes(read_prices(path, sheet="b")) == CLOSES


def test_stored_numbers_ignore_the_decimal_mark(workbook):
    path = workbook(A=[*TABLE, [date(2031, 3, 15), "3,5"], [date(2031, 3, 16), "n/a"]])
    for options in ({}, {"decimal": ","}):
        assert read_prices(path, **options).frame["close"].tolist() == [1.125, 2.375, 3.5]
