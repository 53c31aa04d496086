"""An option's terms from its symbol, as exchanges, brokers and vendors spell it."""

import datetime
import re
from dataclasses import dataclass
from typing import Literal

from tailhedge.data.tickers import underlying_of

_MONTHS: str = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_MONTH = rf"(?P<month>{_MONTHS.replace(' ', '|')})"
_GAP = r"[ _:|-]"
# Under each ticker's own row, thinkorswim starts a symbol with its multiplier and no root.
_ROOT = r"(?!100 )(?P<root>[A-Z0-9][A-Z0-9&]{0,11}?(?:[./ -][A-Z])??|[A-Z]+[_-]USD[CT]?)"
_TYPE = r"(?P<type>CALL|PUT|[CP]E?)"
_STRIKE = r"\$?(?P<strike>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,9}(?:[.D]\d+)?|\.\d+)"
_YEAR = r"(?P<year>(?:20)?\d\d)"
_SLASHED = rf"(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}"
_DATES = [
    # TD Ameritrade alone puts the month first, and alone has an underscore before the date.
    r"_(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d\d)",
    rf"[ :|-]*{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_GAP}(?P<year>20\d\d)[:-](?P<month>\d\d?)[:-](?P<day>\d\d?)",
    rf" {_SLASHED}",
    rf"{_GAP}*(?P<day>\d\d?)[ -]?{_MONTH}[ -]?{_YEAR}",
    rf" {_MONTH} ?(?P<day>\d\d?)(?:,? '?|'){_YEAR}",
]
_TERMS = [rf"{_GAP}?{_TYPE}{_GAP}?{_STRIKE}", rf"{_GAP}{_STRIKE}{_GAP}?{_TYPE}"]
_SPELLINGS = [
    *(re.compile(_ROOT + date + terms) for date in _DATES for terms in _TERMS),
    re.compile(rf"{_ROOT} {_STRIKE} {_TYPE} {_SLASHED}"),
]
_PREFIX = re.compile(r"(?:O|OPRA|DERIBIT):|US\.|[-+.^$]")
_DECORATION = re.compile(
    r" ?\([A-Z0-9 ]*\)| \[[AP]M\]| @\w+$| (?:EQUITY|INDEX|COMDTY)$|\.US$|(?<=-[CP])-USD[CT]$"
    # Bloomberg's exchange code, and the multiplier that thinkorswim puts before the date.
    r"|(?<=\w) [A-Z]{2}(?= \d\d?/)| 100(?= (?:\(|\d\d? [A-Z]{3} ))"
)
_IN_BRACKETS = re.compile(r"\[(\w+ *\d{6}[CP]\d{8})(?: \d+)?\]$")
_ON_A_FUTURE = re.compile(r"^\./(\w+?[FGHJKMNQUVXZ]\d\d?) ?\w+ (?=\d{6}[CP])")
_LONGEST = 80


@dataclass(frozen=True)
class OptionSymbol:
    """The terms that a symbol states."""

    root: str
    """The root is as written, in capitals: SPXW stays SPXW."""
    expiry: datetime.date
    type: Literal["call", "put"]
    strike: float

    @property
    def underlying(self) -> str:
        """The underlying is the same for every series on it: SPXW gives SPX."""
        return underlying_of(self.root)


def parse_option_symbol(text: str) -> OptionSymbol | None:
    """Read an option's symbol, or return None for text that does not state all four terms."""
    text = " ".join(text.upper().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    if len(text) > _LONGEST:
        return None
    if bracketed := _IN_BRACKETS.search(text):
        text = bracketed[1]
    futu = text.startswith("US.") or text.endswith(".US")
    text = _ON_A_FUTURE.sub(r"\1 ", text)
    prefix = _PREFIX.match(text)
    text = _DECORATION.sub("", text[prefix.end() if prefix else 0 :])
    for spelling in _SPELLINGS:
        if (match := spelling.fullmatch(text)) and (expiry := _expiry(match)):
            strike = _strike(match, prefixed=bool(prefix), thousandths=futu)
            kind = "call" if match["type"].startswith("C") else "put"
            return OptionSymbol(match["root"], expiry, kind, strike) if strike else None
    return None


def _expiry(match: re.Match[str]) -> datetime.date | None:
    month = match["month"]
    number = int(month) if month.isdigit() else _MONTHS.split().index(month) + 1
    year = int(match["year"])
    if year < 100:
        # Listed options date from 1973.
        year += 2000 if year < 73 else 1900
    try:
        return datetime.date(year, number, int(match["day"]))
    except ValueError:
        return None


def _strike(match: re.Match[str], *, prefixed: bool, thousandths: bool) -> float | None:
    digits = match["strike"]
    strike = float(digits.replace(",", "").replace("D", "."))
    if not digits.isdigit():
        return strike
    if thousandths or (len(digits) == 8 and match.end("type") == match.start("strike")):
        return strike / 1000
    # Futu leaves the zeros off OCC's thousandths, so a bare C21000 could be 21 or 21,000.
    run_together = re.fullmatch(r"[A-Z]+\d{6}[CP]\d{5,}", match[0])
    return None if run_together and not prefixed else strike
