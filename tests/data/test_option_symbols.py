import datetime as dt
import random

import pytest

from tailhedge.data.option_symbols import OptionSymbol, parse_option_symbol
from tailhedge.data.tickers import underlying_of

SPELLINGS = [
    "{root:<6}{day:%y%m%d}{c}{occ}",
    "{root}{day:%y%m%d}{c}{occ}",
    "O:{root}{day:%y%m%d}{c}{occ}",
    "{root:-<6}{day:%y%m%d}{c}{occ}",
    ".{root}{day:%y%m%d}{c}{strike:g}",
    " -{root}{day:%y%m%d}{c}{strike:g}",
    "OPRA:{root}{day:%y%m%d}{c}{strike:.1f}",
    "US.{root}{day:%y%m%d}{c}{thousandths}",
    "{root} {day:%y%m%d}{c}{strike:g}",
    "{root} {day:%y%m%d} {c} {strike:.2f}",
    "{root}_{day:%m%d%y}{c}{strike:g}",
    "{root}|{day:%Y%m%d}|{strike:.2f}{c}",
    "{root} {day:%d%b%y} {strike:g} {c}",
    "{root} {day:%b%d}'{day:%y} {strike:g} {call} @CBOE",
    "{root} {day:%b%Y} {strike:g} {c} [{root:<6}{day:%y%m%d}{c}{occ} 100]",
    "{root} {day:%m/%d/%Y} {strike:.2f} {c}",
    "{root} 100 (Weeklys) {day.day} {day:%b %y} {strike:g} {call}",
    "{root} 100 {day.day} {day:%b %y} [AM] {strike:g} {call}",
    "{root} {day:%b %d} '{day:%y} ${strike:g} {call}",
    "{root}:{day.year}:{day.month}:{day.day}:{call}:{strike:g}",
    "{root} {day.month}/{day.day}/{day.year} {call} ${strike:,.2f}",
    "{root} ${strike:,g} {call} {day:%m/%d/%y}",
    "{root} US {day:%m/%d/%y} {c}{strike:g} Equity",
    "{root} {day:%m/%d/%y} {c}{strike:g} Index",
    "{root} {day} {strike:g} {call}",
    "{root}-{day.day}{day:%b%y}-{strike:g}-{c}",
    "{root}-{day:%y%m%d}-{strike:g}-{c}",
    "{root} {day:%d%b%y} {strike:g} {c}E",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_option_is_read_back_from_each_spelling(spelling):
    draw = random.Random(0)
    for _ in range(200):
        root = draw.choice(["SPXW", "C", "P", "F", "MAR", "AAPL1", "SX5E", "GOOGL", "US"])
        day = dt.date(2010, 1, 1) + dt.timedelta(draw.randrange(8000))
        kind, strike = draw.choice(["call", "put"]), draw.choice([0.5, 7, 100, 512.5, 2026, 21000])
        thousandths = round(strike * 1000)
        text = spelling.format(
            root=root,
            day=day,
            c=kind[0].upper(),
            call=kind.title(),
            strike=strike,
            occ=f"{thousandths:08}",
            thousandths=thousandths,
        )
        assert parse_option_symbol(text) == OptionSymbol(root, day, kind, strike), text


@pytest.mark.parametrize(
    ("text", "underlying", "strike"),
    [
        ("spxw  260515c05100000", "SPX", 5100),
        ("BRK B 15MAY26 500 C", "BRKB", 500),
        ("BRK/B 05/15/2026 500.00 C", "BRKB", 500),
        ("XRP_USDC-15MAY26-0d625-C", "XRP", 0.625),
        ("BTC-USD-260515-100000-C", "BTC", 100_000),
        ("BTC-15MAY26-100000-C-USDT", "BTC", 100_000),
        ("./ESM6 EW3K6 260515C5100", "ESM6", 5100),
        ("SPY15May26C510.00", "SPY", 510),
    ],
)
def test_roots_and_strikes_of_other_shapes(text, underlying, strike):
    symbol = parse_option_symbol(text)
    assert (symbol.underlying, symbol.strike) == (underlying, strike)
    assert (symbol.expiry, symbol.type) == (dt.date(2026, 5, 15), "call")


@pytest.mark.parametrize(
    "text",
    [
        *["", "AAPL", "Total", "ESM6 P4800", "BTC-27MAR26", "NIFTY25MAR22000CE", "SPY MAY26 510 C"],
        *["SPY260231C00510000", "SPY260515C00000000", "NDX260515C21000", "SPY 15/05/2026 510 C"],
    ],
)
def test_what_does_not_state_all_the_terms_is_no_symbol(text):
    assert parse_option_symbol(text) is None


def test_an_underlying_has_one_name():
    names = ["spx", "SPXW", "^SPX", "$SPX.X", ".SPX", "^GSPC", "SPX Index", "CBOE:SPX", "I:SPX"]
    assert set(map(underlying_of, names)) == {"SPX"}
    assert set(map(underlying_of, ["BRK.B", "BRK B", "BRK-B", "BRK/B US Equity"])) == {"BRKB"}
    apart = ["SPX", "SPXL", "SPY", "XSP", "GOOG", "GOOGL", "AAPL", "AAPL1"]
    assert list(map(underlying_of, apart)) == apart
