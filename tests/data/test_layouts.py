"""Vendors' layouts with made-up numbers, and the real files where they are at hand."""

import json

import pytest

from tailhedge.data import read_prices
from tailhedge.errors import InputError

# Each holds the same two bars.
LAYOUTS = {
    "yahoo": """Date,Open,High,Low,Close,Adj Close,Volume
2031-03-13,1200,1250,1190,1234.5,617.25,1500
2031-03-14,1235,1310,1230,1300.25,650.125,2500000
""",
    "yfinance": """Price,Close,High,Low,Open,Volume
Ticker,7777.T,7777.T,7777.T,7777.T,7777.T
Date,,,,,
2031-03-13,1234.5,1250,1190,1200,1500
2031-03-14,1300.25,1310,1230,1235,2500000
""",
    "yfinance history": """Date,Open,High,Low,Close,Volume,Dividends
2031-03-13 00:00:00+09:00,1200,1250,1190,1234.5,1500,0
2031-03-14 00:00:00+09:00,1235,1310,1230,1300.25,2500000,0
""",
    "investing": """\ufeff"Date","Price","Open","High","Low","Vol.","Change %"
"Mar 14, 2031","1,300.25","1,235.00","1,310.00","1,230.00","2.50M","5.33%"
"Mar 13, 2031","1,234.50","1,200.00","1,250.00","1,190.00","1.50K","-0.10%"
""",
    "nasdaq": """Date,Close/Last,Volume,Open,High,Low
03/14/2031, $1300.25, 2500000, $1235, $1310, $1230
03/13/2031, $1234.5, 1500, $1200, $1250, $1190
""",
    "klines": """1931126400000,1200,1250,1190,1234.5,1500,1931212799999,9.5,70,2.5,5.5
1931212800000,1235,1310,1230,1300.25,2500000,1931299199999,8.5,52,3.5,6.5
""",
    "metatrader 5": """<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>
2031.03.13\t00:00:00\t1200\t1250\t1190\t1234.500\t1500\t0
2031.03.14\t00:00:00\t1235\t1310\t1230\t1300.250\t2500000\t0
""",
    "metatrader 4": """2031.03.13,00:00,1200,1250,1190,1234.5,1500
2031.03.14,00:00,1235,1310,1230,1300.25,2500000
""",
    "stooq bulk": """<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>
XYZ.US,D,20310313,000000,1200,1250,1190,1234.5,1500,0
XYZ.US,D,20310314,000000,1235,1310,1230,1300.25,2500000,0
""",
    "databento": """ts_event,rtype,open,high,low,close,volume,symbol
2031-03-13T00:00:00.000000000Z,35,1200.000000000,1250,1190,1234.500000000,1500,XYZ
2031-03-14T00:00:00.000000000Z,35,1235.000000000,1310,1230,1300.250000000,2500000,XYZ
""",
    "cryptodatadownload": """https://example.com
unix,date,symbol,open,high,low,close,Volume XYZ,Volume USDT,tradecount
1931212800000,2031-03-14 00:00:00,XYZ/USDT,1235,1310,1230,1300.25,2500000,7,12
1931126400.0,2031-03-13,XYZ/USDT,1200,1250,1190,1234.5,1500,8,NULL
""",
    "ariva": """Datum;Erster;Hoch;Tief;Schlusskurs;Stuecke;Volumen
2031-03-14;1.235;1.310,0;1.230,00;1.300,25;2.500.000;
2031-03-13;1.200;1.250,0;1.190,00;1.234,5;1.500;0

""",
    "quantmod": """"Index","XYZ.Open","XYZ.High","XYZ.Low","XYZ.Close","XYZ.Volume"
2031-03-13,1200,1250,1190,1234.5,1500
2031-03-14,1235,1310,1230,1300.25,2500000
""",
    "alpha vantage": """,date,1. open,2. high,3. low,4. close,5. volume
0,2031-03-13,1200,1250,1190,1234.5,1500
1,2031-03-14,1235,1310,1230,1300.25,2500000
""",
    "exchange": """Date,Prev Close,Open Price,High Price,Low Price,Last Price,Close Price,Volume
13-Mar-2031,1,1200,1250,1190,2,1234.5,1500
14-Mar-2031,1234.5,1235,1310,1230,3,1300.25,"25,00,000"
""",
}


@pytest.mark.parametrize("vendor", LAYOUTS)
def test_layout(read, closes, vendor):
    prices = read(LAYOUTS[vendor])
    assert closes(prices) == {"2031-03-13": 1234.5, "2031-03-14": 1300.25}
    assert prices.frame[["open", "high", "low", "volume"]].to_numpy().tolist() == [
        [1200, 1250, 1190, 1500],
        [1235, 1310, 1230, 2500000],
    ]
    assert not prices.dropped


def test_real_files_read_as_expected(shared):
    expected = json.loads((shared / "data/expected.json").read_text())
    for name, facts in expected.items():
        path = shared / "data" / name
        if name.startswith("chains/"):
            with pytest.raises(InputError, match="option chain"):
                read_prices(path)
            continue
        if name == "history/btcusdt_daily_2017_2022.csv":
            with pytest.raises(InputError, match="2017-12-18 twice"):
                read_prices(path)
            prices, facts = (
                read_prices(path, duplicates="last"),
                facts | {"rows": facts["rows"] - 1},
            )
        else:
            prices = read_prices(path)
        close = prices.frame["close"]
        assert facts == {
            "rows": len(prices),
            "first_date": prices.iso(close.index[0]),
            "last_date": prices.iso(close.index[-1]),
            "first_close": close.iloc[0],
            "last_close": close.iloc[-1],
        }, name
