import datetime
import json

import numpy as np
import pandas as pd
import pytest

from tailhedge import InputError, read_chain

LONG = """\
underlying,underlying_last,type,expiration,quotedate,strike,bid,ask
XYZ,1250.5,call,03/15/2024,02/13/2024,1200,62.1,63.4
XYZ,1250.5,put,03/15/2024,02/13/2024,1200,9.05,9.55
XYZ,1250.5,call,03/15/2024,02/13/2024,1300,8.25,9.1
XYZ,1250.5,put,03/15/2024,02/13/2024,1300,0,56.6
"""
WIDE = """
Made-up Index,Last: 1250.5,Change:  3.5
"Date: February 13, 2024, 7:32 PM EST",Bid: 1250.1,Ask: 1250.9
Expiration Date,Calls,Last Sale,Bid,Ask,Strike,Puts,Last Sale,Bid,Ask
Fri Mar 15 2024,XYZ240315C01200000,62.5,62.1,63.4,1200.00,XYZ240315P01200000,9.3,9.05,9.55
Fri Mar 15 2024,XYZ240315C01300000,8.5,8.25,9.1,1300.00,XYZ240315P01300000,55,0,56.6
"""
PREFIXED = """\
[QUOTE_DATE];[EXPIRE_DATE];[P_BID];[P_ASK];[STRIKE];[C_BID];[C_ASK];[UNDERLYING_LAST]
13.02.2024;15.03.2024;0;56,6;1300;8,25;9,1;1250,5

13.02.2024;15.03.2024;9,05;9,55;1200;62,1;63,4;1250,5
Total;;9,05;66,15;2500;70,35;72,5;2501
"""
BESIDE = """\
Date: 02/13/2024,Last: 1250.5
CALLS,,PUTS
,OI,BID QTY,BID,ASK,STRIKE,BID,ASK,OI,
,10,75,62.1,63.4,"1,200.00",9.05,9.55,-,
,10,75,8.25,9.1,"1,300.00",0,56.6,-,
"""
SYMBOLS = """\
contractSymbol,lastTradeDate,bid,ask,underlyingPrice
XYZ240315C01200000,2024-02-13 19:00:00+00:00,62.1,63.4,1250.5
XYZ240315P01200000,2024-02-13 15:10:00+00:00,9.05,9.55,1250.5
XYZ240315C01300000,2024-02-12 19:00:00+00:00,8.25,9.1,1250.5
XYZ240315P01300000,2024-01-05 19:00:00+00:00,0,56.6,1250.5
"""
IVOLATILITY = LONG.replace(
    LONG.partition("\n")[0],
    "symbol,stock_price_close,call/put,option_expiration,date,strike,bid,ask",
)
QUOTES = [[1200, -1, 9.05, 9.55], [1200, 1, 62.1, 63.4], [1300, -1, 0, 56.6], [1300, 1, 8.25, 9.1]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "chain.csv").write_text(text)
        return read_chain(tmp_path / "chain.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.upper().replace(",CALL,", ",C,").replace(",PUT,", ",P,"),
        WIDE,
        WIDE.replace('"Date: February 13, 2024, 7:32 PM EST"', "Date: 13 February 2024 at 22:26"),
        PREFIXED,
        SYMBOLS,
        SYMBOLS.replace("contractSymbol", "symbol"),
        IVOLATILITY,
        IVOLATILITY.replace("XYZ", "{}").format("id 1", "id 2", "id 3", "id 4"),
    ],
)
def test_every_layout_gives_the_same_quotes(read, text):
    frame = read(text).frame
    assert frame[["strike", "sign", "bid", "ask"]].to_numpy().tolist() == QUOTES
    shared = frame[["date", "expiry", "spot"]].drop_duplicates().to_numpy().tolist()
    assert shared == [[pd.Timestamp("2024-02-13"), pd.Timestamp("2024-03-15"), 1250.5]]


def test_a_chain_with_no_expiry_takes_one(read):
    with pytest.raises(InputError, match="--expiry"):
        read(BESIDE)
    for text in (BESIDE + "Total\n", BESIDE.replace("PUTS\n", "PUTS\nExported by me\n")):
        assert read(text, expiry="2024-03-15").frame.equals(read(LONG).frame)


def test_an_expiry_or_an_underlying_is_picked_from_several(read):
    other = SYMBOLS.partition("\n")[2]
    several = SYMBOLS + other.replace("240315", "240419") + other.replace("XYZ", "ABC")
    unpriced = several.replace(",1250.5", ",")
    with pytest.raises(InputError, match=r"several underlyings, 'ABC', 'XYZ'.*--symbol"):
        read(unpriced)
    assert read(several, symbol="xyz", expiry="2024-03-15").frame.equals(read(LONG).frame)
    with pytest.raises(InputError, match="Its expiries are '2024-03-15', '2024-04-19'"):
        read(several, expiry="2024-03-16")
    with pytest.raises(InputError, match="no options on 'QQQ'"):
        read(several, symbol="QQQ")


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        (LONG, "symbol spot type expiry time strike bid ask"),
        (PREFIXED, "time expiry put_bid put_ask strike call_bid call_ask spot"),
        (SYMBOLS.replace(" 19", " 15").replace("02-12", "02-13").replace("01-05", "02-13"),
         "contract time bid ask spot"),
    ],
)  # fmt: skip
def test_options_name_the_columns(read, text, roles):
    names = {f"{role}_column": f"field {'abcdefgh'[n]}" for n, role in enumerate(roles.split())}
    header, _, rows = text.partition("\n")
    renamed = (";" if ";" in header else ",").join(names.values()) + "\n" + rows
    with pytest.raises(InputError, match="--strike-column"):
        read(renamed)
    assert read(renamed, **names).frame.equals(read(LONG).frame)


@pytest.mark.parametrize(
    ("date", "expiry", "meant"),
    [
        ("02/03/2024", "03/15/2024", "2024-02-03 2024-03-15"),
        ("02/03/2024", "15/03/2024", "2024-03-02 2024-03-15"),
        ("13/02/2024", "05/04/2024", "2024-02-13 2024-04-05"),
    ],
)
def test_either_column_of_dates_settles_the_order_of_the_other(read, date, expiry, meant):
    frame = read(LONG.replace("02/13/2024", date).replace("03/15/2024", expiry)).frame
    assert frame.loc[0, ["date", "expiry"]].tolist() == list(map(pd.Timestamp, meant.split()))


def test_the_last_snapshot_of_a_day_stands_though_an_earlier_is_tighter(read):
    close = LONG.replace("02/13/2024", "2024-02-13 16:00")
    chain = read(close + "XYZ,1240,call,03/15/2024,2024-02-13 10:00,1200,55.1,55.2\n")
    assert chain.frame.equals(read(LONG).frame)
    assert [(rows.reason, rows.lines) for rows in chain.dropped] == [
        ("quoted again later that day", (6,))
    ]


def test_a_snapshot_of_one_root_does_not_supersede_another_roots(read):
    close = LONG.replace("02/13/2024", "2024-02-13 16:00")
    assert not read(close + "XYZW,1250.5,call,03/15/2024,2024-02-13 10:00,1200,62.5,62.9\n").dropped


def test_a_frame_reads_like_its_file(read, tmp_path):
    from_file = read(LONG).frame
    pd.testing.assert_frame_equal(read_chain(pd.read_csv(tmp_path / "chain.csv")).frame, from_file)


def test_two_sided_quotes_need_a_bid_and_keep_the_tightest_repeat(read):
    repeats = "XYZ,1250.5,call,03/15/2024,02/13/2024,1200,62.5,62.9\n"
    crossed = "XYZ,1250.5,call,03/15/2024,02/13/2024,1400,1.5,1.2\n"
    quotes = read(LONG + repeats + crossed).two_sided()
    assert quotes["mid"].tolist() == pytest.approx([9.3, 62.7, 8.675])


def test_a_chain_with_no_date_takes_one(read):
    undated = LONG.replace(",quotedate", "").replace(",02/13/2024", "")
    with pytest.raises(InputError, match="--date"):
        read(undated)
    assert read(undated, date=datetime.date(2024, 2, 1)).dates == [datetime.date(2024, 2, 1)]
    with pytest.raises(InputError, match="no option that expires after"):
        read(undated, date=datetime.date(2025, 2, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,close\n2024-01-02,5\n2024-01-03,6\n", "not an option chain.*strike"),
        (LONG.replace("62.1", "abc"), "line 2: 'abc' in 'bid' is not a price"),
        (LONG.replace("62.1", "-62.1"), "line 2: '-62.1' in 'bid'"),
        (LONG.replace("put,03/15", "put,03/35", 1), "line 3: '03/35/2024' in 'expiration'"),
        (LONG.replace("put", "pot", 1), "line 3: 'pot' in 'type'"),
        (LONG.replace(",9.05,9.55", ",9.55"), "line 3 has 7 cells"),
        (LONG.replace("bid,ask", "ask,bid"), "bids above asks"),
        (LONG.replace("02/13", "02/03").replace("03/15", "03/05"), "day or the month first"),
        (SYMBOLS.replace("315P012", "335P012"), "line 3: .* is not an option's symbol"),
        (LONG.replace("1250.5,put", "80,put"), "underlying at both 80 and 1250.5"),
        (LONG.replace("type,", "note,"), "which quotes are calls"),
        (LONG.replace("XYZ,1250.5,put", "ABC,80,put"), "several underlyings"),
    ],
)
def test_a_faulty_chain_is_refused_by_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_calls_and_puts_swapped_are_refused():
    strikes = np.arange(90.0, 111, 5)
    quotes = {"strike": strikes, "bid": 120 - strikes, "ask": 121 - strikes}
    frame = pd.DataFrame(quotes).assign(type="put", expiry="2024-03-15", date="2024-02-13")
    with pytest.raises(InputError, match="calls that gain with the strike"):
        read_chain(frame)


def test_real_chains(shared):
    expected = json.loads((shared / "data" / "expected.json").read_text())
    chains = {name: facts for name, facts in expected.items() if name.startswith("chains/")}
    assert chains
    for name, facts in chains.items():
        date = datetime.date.fromisoformat(facts["first_date"]) if "full" in name else None
        chain = read_chain(shared / "data" / name, date=date)
        ends = chain.frame.iloc[[0, -1]]
        assert chain.rows == facts["rows"]
        assert [str(day.date()) for day in ends["date"]] == [
            facts["first_date"],
            facts["last_date"],
        ]
        assert ends["spot"].tolist() == [facts["first_close"], facts["last_close"]]
