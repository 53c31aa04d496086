"""Books in the layouts that brokers export. The positions are invented."""

import datetime as dt
import pickle
import random

import pytest

import tailhedge as th

MAY = dt.date(2026, 5, 15)


@pytest.fixture
def read(tmp_path):
    def from_text(text, saved_as="utf-8", **options):
        (tmp_path / "book.csv").write_text(text, encoding=saved_as)
        return th.read_book(tmp_path / "book.csv", **{"multiplier": 100} | options)

    return from_text


def held(legs):
    return [(leg.type, leg.strike, leg.quantity) for leg in legs]


EXPORTS = {
    "schwab": """\
"Positions for account Individual ...000 as of 05:00 PM ET, 2026/04/13"

"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Security Type",
"SPY","SPDR S&P 500 ETF","1,200","$505.10","$606,120.00","ETFs & Closed End Funds",
"SPY 05/15/2026 510.00 C","CALL SPDR S&P 500 $510 EXP 05/15/26","-3","$6.10","-$1,830.00","Option",
"SPY 05/15/2026 480.50 P","PUT SPDR S&P 500 $480.5 EXP 05/15/26","2","$3.40","$680.00","Option",
"SWVXX","SCHWAB MONEY FUND","5,000","$1.00","$5,000.00","Cash and Money Market",
"Cash & Cash Investments","--","--","--","$900.00","Cash and Money Market",
"Account Total","--","--","--","$610,870.00","--",
""",
    "fidelity": """\
Account Number,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Type
Z000,Individual,SPAXX**,HELD IN MONEY MARKET,,,$900.00,Cash,
Z000,Individual,912797AA1,UNITED STATES TREAS BILLS,10000,$99.10,$9910.00,Cash,
Z000,Individual,SPY,SPDR S&P500 ETF,1000,$505.10,$505100.00,Cash,
Z000,Individual,SPY,SPDR S&P500 ETF,200,$505.10,$101020.00,Margin,
Z000,Individual, -SPY260515C510,SPY MAY 15 2026 $510 CALL,-3,$6.10,-$1830.00,Margin,
Z000,Individual, -SPY260515P480.5,SPY MAY 15 2026 $480.50 PUT,2,$3.40,$680.00,Margin,
Z000,Individual,Pending Activity,,,,$12.00,

"Date downloaded 04/13/2026 5:00 PM ET"
""",
    "activity statement": "Statement,Header,Field Name,Field Value\n"
    + "Statement,Data,Title,Activity Statement\n" * 300
    + """\
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Mult,Value
Open Positions,Data,Summary,Stocks,USD,SPY,"1,200",1,606120.5
Open Positions,Data,Lot,Stocks,USD,SPY,"1,200",,606120.5
Open Positions,Total,,Stocks,USD,,,,606120.5
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Mult,Value
Open Positions,Data,Summary,Equity and Index Options,USD,SPY 15MAY26 510 C,-3,100,-1830
Open Positions,Data,Lot,Equity and Index Options,USD,SPY 15MAY26 510 C,-1,,-610
Open Positions,Data,Lot,Equity and Index Options,USD,SPY 15MAY26 510 C,-2,,-1220
Open Positions,Data,Summary,Equity and Index Options,USD,SPY 15MAY26 480.5 P,2,100,680
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,Code
Trades,Data,Order,Equity and Index Options,USD,SPY 15MAY26 510 C,"2026-04-13, 10:00:00",-2,6,O
""",
    "flex query": """\
AssetClass,Symbol,UnderlyingSymbol,Multiplier,Strike,Expiry,Put/Call,Quantity,Side,LevelOfDetail
STK,SPY,,1,,,,1200,Long,SUMMARY
STK,SPY,,1,,,,1200,Long,LOT
OPT,SPY   260515C00510000,SPY,100,510,20260515,C,-1,Short,LOT
OPT,SPY   260515C00510000,SPY,100,510,20260515,C,-2,Short,LOT
OPT,SPY   260515C00510000,SPY,100,510,20260515,C,-3,Short,SUMMARY
OPT,SPY   260515P00480500,SPY,100,480.5,20260515,P,2,Long,LOT
CASH,EUR.USD,,1,,,,5000,Long,SUMMARY
""",
    "tastytrade positions": """\
Account,Symbol,Type,Quantity,Exp Date,DTE,Strike Price,Call/Put,Underlying Last Price
5W0,SPY   260515C00510000,OPTION,-3,"May 15, 2026",32d,510,Call,505.10
5W0,SPY   260515P00480500,OPTION,2,"May 15, 2026",32d,480.5,Put,505.10
5W0,SPY,STOCK,1200,,,0,,505.10
""",
    "tastytrade trades": """\
Type,Sub Type,Action,Symbol,Instrument Type,Quantity,Root Symbol,Underlying Symbol,Call or Put
Money Movement,Deposit,,,,0,,,
Money Movement,Dividend,,SPY,Equity,0,,,
Trade,Buy to Open,BUY_TO_OPEN,SPY,Equity,1500,,,
Trade,Sell to Close,SELL_TO_CLOSE,SPY,Equity,300,,,
Trade,Sell to Open,SELL_TO_OPEN,SPY   260515C00510000,Equity Option,3,SPY,SPY,CALL
Trade,Buy to Open,BUY_TO_OPEN,SPY   260515P00480500,Equity Option,2,SPY,SPY,PUT
""",
    "workstation": """\
Financial Instrument,Position,Last
SPY,1200,505.1
SPY May15'26 510 CALL,-3,6.1
SPY May15'26 480.5 PUT,2,3.4
USD Cash,900,
Total,1199,
""",
    "two columns": "Symbol,Qty\n.SPY260515C510,-3\n.SPY260515P480.5,+2\nSPY,1200\n",
    "two accounts": "Symbol,Qty\nSPY260515C510,-3\n\nSymbol,Qty\nSPY260515P480.5,2\nSPY,1200\n",
    "a spreadsheet": """\
underlying,type,strike,expiry,quantity
spy,call,510,2026-05-15,-3
SPY,put,480.5,2026-05-15,2
SPY,stock,,,1200
SPY Total,,,,1199
""",
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_every_layout_gives_the_same_book(read, layout):
    legs = read(EXPORTS[layout])
    assert legs == (
        th.DatedOption("call", 510, MAY, -3, 100, underlying="SPY"),
        th.DatedOption("put", 480.5, MAY, 2, 100, underlying="SPY"),
    )
    assert (legs.shares, legs.futures) == (1200, {})
    assert pickle.loads(pickle.dumps(legs)).shares == 1200


@pytest.mark.parametrize(
    "spelling", ["{}260515C00215000", "{} 15MAY26 215 C", "{} May26 215 Call", "{}", "{} US Equity"]
)
@pytest.mark.parametrize("names", [("AAPL", "TSLA"), ("GOOG", "GOOGL"), ("NET", "SPY")])
def test_several_underlyings_are_refused_unless_one_is_picked(read, spelling, names):
    rows = [f"{spelling.format(x)},call,215,2026-05-15,{-2 - n}\n" for n, x in enumerate(names)]
    text = "Symbol,Type,Strike,Expiry,Qty\n" + "".join(rows) + f"{names[1]},,,,50\n"
    with pytest.raises(th.InputError, match=rf"'{names[0]}', '{names[1]}'.*underlying = "):
        read(text)
    first, second = (read(text, underlying=name.lower()) for name in names)
    assert (held(first), first.shares) == ([("call", 215, -2)], None)
    assert (held(second), second.shares) == ([("call", 215, -3)], 50)
    assert second[0].underlying == names[1]
    with pytest.raises(th.InputError, match="no options on 'MSFT'"):
        read(text, underlying="MSFT")


def test_tickers_of_digits_are_underlyings_and_a_spot_is_not(read):
    text = "{},type,strike,expiry,qty\n2330,call,{k},2026-05-15,-2\n2317,put,{k},2026-05-15,1\n"
    for column in ("Symbol", "Underlying"):
        with pytest.raises(th.InputError, match="'2317', '2330'"):
            read(text.format(column, k=900))
    assert [leg.underlying for leg in read(text.format("Underlying", k=2300))] == [None, None]


def test_closing_codes_are_sides_and_a_currency_is_not(read):
    text = "Symbol,Qty,Code\nBTC-15MAY26-90000-C,{},BTC\nBTC-PERPETUAL,1,{}\n"
    for quantity, code, future in [(3, "STC", -1), (-3, "BTC", 1)]:
        legs = read(text.format(quantity, code))
        assert (legs[0].quantity, legs.futures) == (quantity, {"BTC-PERPETUAL": future})


def test_a_warrant_is_not_a_share(read):
    with pytest.raises(th.InputError, match="line 3"):
        read("Symbol,Qty,Asset Class\nSPY260515C00510000,-3,Option\nSPY,10,Warrant\n")


def test_symbols_are_found_under_any_name(read):
    with pytest.raises(th.InputError, match="'AAPL', 'TSLA'"):
        read("Wertpapier,Qty\nAAPL260515C00215000,1\nTSLA260515C00215000,1\n")


def test_another_company_s_shares_are_never_the_hedge(read):
    text = "Symbol,Qty\nAAPL260515C00215000,-2\nTSLA,100\n"
    with pytest.raises(th.InputError, match="'AAPL', 'TSLA'"):
        read(text)
    assert read(text, underlying="AAPL").shares is None


def test_futures_are_reported_with_the_options_that_they_hedge(read):
    text = "Symbol,Qty\nSPXW260515C05100000,-2\nSPX260515C05200000,1\n/ESM6,3\nMESM6,-1\n"
    assert read(text).futures == {"/ESM6": 3, "MESM6": -1}
    with pytest.raises(th.InputError, match="'CLM6', 'SPX'"):
        read(text + "/CLM6,4\n")
    assert read(text + "/CLM6,4\n", underlying="^SPX").futures == {"/ESM6": 3, "MESM6": -1}


def test_an_option_on_a_future_takes_no_multiplier_of_one(read):
    text = "Symbol,Qty,Multiplier\n./ESM6 EW3K6 260515C5100,-2,1\n/ESM6,1,\n"
    legs = read(text, multiplier=50)
    assert (legs[0].multiplier, legs[0].underlying, legs.futures) == (50, "ESM6", {"/ESM6": 1})
    with pytest.raises(th.InputError, match="line 2 has no multiplier"):
        read(text, multiplier=None)


def test_an_adjusted_contract_needs_its_own_multiplier(read):
    text = "Symbol,Qty,Mult\nXYZ260515C00050000,-2,100\nXYZ1260515C00033330,-1,{}\n"
    for options in ({}, {"underlying": "XYZ"}):
        with pytest.raises(th.InputError, match=r"line 3.*adjusted contract"):
            read(text.format(100), **options)
    assert [leg.multiplier for leg in read(text.format(150))] == [100, 150]
    assert held(read(text.format(100), underlying="XYZ1")) == [("call", 33.33, -1)]


ROW = """\
Symbol,Underlying,Call/Put,Strike,Expiry,Qty,Style,Status,Report Date,LevelOfDetail
SPXW  260605C05100000,SPX,C,5100,05/06/2026,-4,European,Filled,20260413,Summary
SPXW  260605C05100000,SPX,Call,5100.0,5/6/2026,-4,E,,20260413,Lot
"""


def test_a_symbol_settles_the_order_of_day_and_month(read):
    for text in (ROW, ROW.replace("05/06", "06/05").replace("5/6", "6/5")):
        (leg,) = read(text)
        assert (leg.expiry, leg.exercise, leg.quantity) == (dt.date(2026, 6, 5), "european", -4)
    assert read(ROW.replace("European", "AMERICAN"))[0].exercise == "american"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",C,", ",P,", "line 2.*has the type call, and 'Call/Put' says 'P'"),
        (",5100,", ",5150,", "line 2.*has the strike 5100"),
        ("05/06/2026", "19/06/2026", "line 2.*has the expiry 2026-06-05"),
        ("SPX,", "NDX,", "line 2.*not an option on 'NDX'"),
        ("European", "Bermudan", "line 2.*should be European or American"),
        ("Filled", "Cancelled", "line 2 is an order whose status"),
        ("20260413,Lot", "20260414,Summary", "positions of several days"),
        ("-4,E,", "-3,E,", "-4 in 'summary' rows and -3 in 'lot' rows"),
    ],
)
def test_a_file_at_odds_with_itself_is_refused(read, old, new, message):
    with pytest.raises(th.InputError, match=message):
        read(ROW.replace(old, new))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("SPY MAY26 520 C,-5\n", "line 3: 'SPY MAY26 520 C' does not state"),
        ("Qty,Symbol\n-5,SPY260515C00520000\n", "line 3 starts a second table"),
        ("Symbol,Qty,Mult\nSPY260515C00520000,-5,100\n", "options above its header"),
        ("SPY260515C00520000,\n", "line 3.*'Qty' should be a number"),
    ],
)
def test_a_row_that_may_be_a_leg_is_never_passed_over(read, rows, message):
    with pytest.raises(th.InputError, match=message):
        read("Symbol,Qty\nSPY260515C00510000,-3\n" + rows)


@pytest.mark.parametrize(
    ("layout", "old", "new"),
    [
        ("activity statement", ",Data,Summary,Equity", " , Data , Summary ,Equity"),
        ("flex query", "STK,SPY,,1,,,,1200,Long,LOT", "Total,,,402,1500,60781545,,7399,,"),
        (
            "flex query",
            "SPY   260515C00510000,SPY,100,510,20260515,C,-3",
            "?x,SPY,100,510,20260515,C,-3",
        ),
        ("a spreadsheet", "underlying,", "Open positions,,\nunderlying,"),
        ("a spreadsheet", "put,", "Put.,"),
    ],
)
def test_an_edited_export_gives_the_same_book(read, layout, old, new):
    assert old in EXPORTS[layout]
    assert read(EXPORTS[layout].replace(old, new)) == read(EXPORTS[layout])


def test_a_statement_s_lines_keep_their_numbers(read):
    with pytest.raises(th.InputError, match=r"line 310.*should be a number"):
        read(EXPORTS["activity statement"].replace(" P,2,", " P,x,"))


def test_a_name_is_never_taken_from_a_guessed_code_page(read):
    text = "name,type,strike,expiry,quantity\nŁódź,call,100,2026-05-15,-3\n"
    with pytest.raises(th.InputError, match="encoding = "):
        read(text, "cp1250")
    assert read(text, "cp1250", encoding="cp1250")[0].name == "Łódź"
    assert held(read(text.replace("name", "note"), "cp1250")) == [("call", 100, -3)]


@pytest.mark.parametrize("seed", range(20))
def test_positions_are_counted_once_whatever_the_detail_and_the_order(read, seed):
    draw, rows, wanted = random.Random(seed), [], {}
    for account in "AB":
        for strike in (500, 510, 520):
            lots = [draw.randint(-9, 9) for _ in range(draw.randint(1, 3))]
            wanted[strike] = wanted.get(strike, 0) + sum(lots)
            levels = {"SUMMARY": [sum(lots)], "LOT": lots}
            for level in draw.sample(list(levels), draw.randint(1, 2)):
                rows += [f"{account},SPY 15MAY26 {strike} C,{n},{level}" for n in levels[level]]
    draw.shuffle(rows)
    legs = read("\n".join(["Account,Symbol,Quantity,LevelOfDetail", *rows]))
    assert {k: sum(x.quantity for x in legs if x.strike == k) for k in wanted} == wanted


@pytest.mark.parametrize(
    ("name", "legs"),
    [
        ("summary-and-lots", [("call", 5100, -10)]),
        ("with-shares", [("call", 215, -2)]),
        ("trades-with-two-types", [("call", 510, -3), ("put", 480, 2)]),
        ("terms-in-symbol-ibkr", [("call", 5100, -3), ("put", 4800, 2)]),
        ("terms-in-symbol-schwab", [("call", 510, -3), ("put", 480, -2)]),
        ("other-underlying-american", [("put", 21000, -5)]),
    ],
)
def test_the_shared_cases(shared, name, legs):
    assert held(th.read_book(shared / f"cases/books/{name}.csv", multiplier=100)) == legs


@pytest.mark.parametrize("name", ["Stock", "Asset", "Security", "Und", "Underlying Asset"])
def test_tickers_under_a_name_that_may_head_other_things(read, name):
    text = name + ",type,strike,expiry,quantity\n{},call,215,2026-05-15,-1\n{},put,260,2026-05-15,2"
    with pytest.raises(th.InputError, match="positions in 'AAPL', 'TSLA'"):
        read(text.format("AAPL", "TSLA"))
    assert held(read(text.format("AAPL", "TSLA"), underlying="TSLA")) == [("put", 260, 2)]
    assert [leg.underlying for leg in read(text.format("Listed", "OTC desk"))] == [None, None]


def test_an_instrument_column_of_kinds_names_no_underlying(read):
    legs = read("instrument,type,strike,expiry,qty\nOption,call,215,2026-05-15,-1\nStock,,,,100\n")
    assert (held(legs), legs[0].underlying, legs.shares) == ([("call", 215, -1)], None, 100)


@pytest.mark.parametrize(
    ("name", "whole", "part"), [("Row Type", "Summary", "Lot"), ("Type", "Position", "Tax Lot")]
)
def test_lots_are_known_under_any_heading(read, name, whole, part):
    rows = zip((whole, part, part), (-10, -6, -4), strict=True)
    text = "".join(f"{level},SPXW  260515C05100000,{size}\n" for level, size in rows)
    assert held(read(f"{name},Symbol,Quantity\n{text}")) == [("call", 5100, -10)]


def test_a_multiplier_is_not_taken_for_a_ticker(read):
    with pytest.raises(th.InputError, match="does not state"):
        read("Instrument,Qty\nSPY260515C00510000,1\n100 15 MAY 26 215 CALL,-3\n")


def test_a_western_book_as_excel_saves_it(read):
    text = "name;type;strike;expiry;quantity;Gebühr €\nZürich;call;215,5;15.05.2026;-1;2\n"
    assert [(leg.name, leg.strike) for leg in read(text, "cp1252")] == [("Zürich", 215.5)]


def test_shares_with_a_faulty_quantity_are_not_passed_over(read):
    with pytest.raises(th.InputError, match=r"line 3: 'about 100' .* should be a number"):
        read("Symbol,Quantity\nSPY260515C00510000,-1\nSPY,about 100\n")
