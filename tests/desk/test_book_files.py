import datetime as dt

import pandas as pd
import pytest
import xlsxwriter

import tailhedge as th
from tailhedge.cli.init import EXAMPLES

BOOK = (
    th.DatedOption("call", 5100.5, dt.date(2026, 5, 15), -1500, 100),
    th.DatedOption("put", 4800, dt.date(2026, 6, 18), 30, 100, volatility=0.21),
)
HEADER = "type,strike,expiry,quantity,multiplier,volatility\n"
CLEAN = HEADER + "call,5100.5,2026-05-15,-1500,100,\nput,4800,2026-06-18,30,100,0.21\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "book.csv").write_text(text)
        return th.read_book(tmp_path / "book.csv", **options)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Options on 13 April\n\n" + CLEAN.replace("\nput", "\n,,,,,\nput") + "Total,,,-1470,,\n",
        "C/P;Strike Price;Expiration;Qty;Mult;IV\nC;5.100,50;15.05.2026;-1.500;100;\n"
        "P;4.800,00;18.06.2026;30;100;21%\n",
        "Action,Type,Strike,Expiry,Contracts,Multiplier,IV (%),Note\n"
        'Sell,CALL,"$5,100.50",15 May 2026,"1,500",100,,x\nBuy,Put,4800,18 Jun 2026,30,100,21,y\n',
    ],
)
def test_a_book_as_people_save_it(read, text):
    assert read(text) == BOOK


SIDED = "How,type,strike,expiry,qty\n{},call,5100,2026-05-15,50\n{},put,4800,2026-06-18,30\n"


@pytest.mark.parametrize("footer", ["", "Total,,9900,,80\n", "Prices are delayed,,,,\n"])
@pytest.mark.parametrize(
    "sides", [("S", "B"), ("SLD", "BOT"), ("Sell to Open", "Buy to Close"), ("Verkauf", "Kauf")]
)
def test_a_sale_is_short_however_it_is_marked(read, sides, footer):
    legs = read(SIDED.format(*sides) + footer, multiplier=100)
    assert [leg.quantity for leg in legs] == [-50, 30]


@pytest.mark.parametrize("remarks", [("Short call", "Long put"), ("Sold", "Assigned")])
def test_a_sale_in_other_words_is_never_read_as_long(read, remarks):
    text = SIDED.format(*remarks)
    with pytest.raises(th.InputError, match=r"line 2 says .* no quantity is negative"):
        read(text, multiplier=100)
    assert [leg.quantity for leg in read(text.replace(",50", ",-50"), multiplier=100)] == [-50, 30]


@pytest.mark.parametrize(
    ("text", "quantities"),
    [
        (SIDED.replace("How", "Underlying").format("S", "S"), [50, 30]),
        (SIDED.replace("How", "Ticker").format("BOT", "BOT").replace(",50", ",-50"), [-50, 30]),
        (SIDED.replace("How", "Series").format("S", "S").replace(",50", ",-50"), [-50, 30]),
        (SIDED.replace("How", "Series,Side").format("S,Sell", "S,Buy"), [-50, 30]),
    ],
)
def test_a_ticker_or_a_code_is_no_side(read, text, quantities):
    assert [leg.quantity for leg in read(text, multiplier=100)] == quantities


def test_a_workbook_and_a_frame(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yy"}) as file:
        sheet = file.add_worksheet()
        sheet.write_row("B3", HEADER.strip().split(","))
        for row, leg in enumerate(BOOK):
            sheet.write_row(3 + row, 1, [getattr(leg, key) for key in HEADER.strip().split(",")])
    assert th.read_book(tmp_path / "book.xlsx") == BOOK
    frame = pd.DataFrame([leg.to_table() for leg in BOOK]).drop(columns="multiplier")
    assert th.read_book(frame, multiplier=100) == BOOK


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("multiplier", "x", "no multiplier column"),
        ("strike", "x", "no column for strike"),
        ("volatility", "position", "could each be the quantity"),
        ("put,", "future,", "line 3.*call or put"),
        ("put,4800,2026-06-18", "swap,,", "line 3.*call or put"),
        ("4800", "", "line 3.*'strike' should be a number"),
        (",30,", ",,", "line 3.*'quantity' should be a number"),
        ("4800", "-4800", "line 3: strike"),
        ("0.21", "21", "line 3: volatility.*0.20 for 20%"),
        ("2026-06-18", "Jun 2026", "line 3.*should be a date"),
        ("2026-06-18", "soon", "line 3.*should be a date"),
        ("2026-06-18", "06/07/2026", "day or the month first"),
    ],
)
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(th.InputError, match=message):
        read(CLEAN.replace(old, new))


def test_too_many_legs_and_two_underlyings(read):
    with pytest.raises(th.InputError, match="1,002 legs"):
        read(HEADER + 501 * CLEAN.removeprefix(HEADER))
    with pytest.raises(th.InputError, match="'NDX', 'SPX'"):
        read("underlying," + CLEAN.replace("\ncall", "\nSPX,call").replace("\nput", "\nNDX,put"))


def test_tickers_tell_underlyings_apart_but_not_series(read):
    def on(first, second):
        rows = CLEAN.replace("\ncall", f"\n{first},call").replace("\nput", f"\n{second},put")
        return read("Symbol," + rows)

    assert on("SPXW", "SPX") == tuple(leg.replace(underlying="SPX") for leg in BOOK)
    assert on("EW3K6 C5100", "ESM6 P4800") == BOOK
    with pytest.raises(th.InputError, match="'SPX', 'SPY'"):
        on("SPX", "SPY")


def test_a_spec_names_its_book_beside_itself(tmp_path):
    (tmp_path / "legs.csv").write_text(CLEAN.replace("multiplier", "x"))
    (tmp_path / "desk.toml").write_text('book = "legs.csv"\n[market]\nvolatility = 0.2\n')
    spec = th.load_desk_spec(tmp_path / "desk.toml", {"book.multiplier": 100})
    assert spec.read_legs() == BOOK


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"book.0.expiry": 21}, "book.0.expiry: should be a valid date"),
        ({"history.test_start": 0}, "history.test_start: should be a valid date"),
        ({"book.1.expiry": "2026-06-19"}, "book.1.expiry: XNYS is closed.*2026-06-18"),
        ({"book.0.expiry": "2026-04-13"}, "book.0.expiry: 2026-04-13 has closed"),
        ({"book.0.type": "barrier"}, "book.0.type"),
        ({"book.0.name": "1"}, "book.1.name: another leg"),
        ({"book": []}, "book:"),
        ({"hedges": [{"type": "future"}]}, "hedges.0.expiry"),
        ({"hedges.1.type": "spot"}, "one instrument"),
        ({"limits.stoploss": 1}, "did you mean 'stop_loss'"),
        ({"limits.daily_loss": -1}, "limits.daily_loss"),
        ({"policy.features": ["pnl"]}, "no 'pnl'"),
        ({"policy.type": "gru"}, "policy.type"),
    ],
)
def test_a_bad_spec_writes_nothing(tmp_path, keys, message):
    with pytest.raises(th.InputError, match=message):
        th.Desk.open(tmp_path / "desk", th.load_desk_spec(EXAMPLES["desk"], keys), "2026-04-13")
    assert not any(tmp_path.iterdir())


def test_a_short_file_with_a_minus_sign_is_a_short_position(tmp_path):
    text = "type,strike,expiry,quantity\ncall,5000,2026-05-15,\N{MINUS SIGN}40\n"
    (tmp_path / "legs.csv").write_text(text, encoding="utf-8")
    assert [leg.quantity for leg in th.read_book(tmp_path / "legs.csv", multiplier=100)] == [-40]
