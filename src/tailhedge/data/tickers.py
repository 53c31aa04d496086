"""One name for an underlying, however a broker or a vendor spells it."""

import re

# An index's weekly and afternoon series have roots of their own, and Yahoo has its own names.
_SAME = {
    **dict.fromkeys(["SPXW", "SPXPM", "SPXQ", "GSPC", "INX"], "SPX"),
    **dict.fromkeys(["RUTW", "RUTQ"], "RUT"),
    **dict.fromkeys(["NDXP", "NDXW"], "NDX"),
    "VIXW": "VIX",
    "DJXW": "DJX",
    "XSPW": "XSP",
    "XSPAM": "XSP",
}
_DECORATION = re.compile(
    r"^(?:[A-Z]+:|US\.)|\.(?:X|US)$|(?: [A-Z]{2})? (?:EQUITY|INDEX|COMDTY)$| US$|[_/-]USD[CT]?$"
)


def underlying_of(ticker: str) -> str:
    """Normalise a ticker or an option's root: SPXW, ^SPX and "SPX Index" are all SPX."""
    name = _DECORATION.sub("", " ".join(ticker.upper().split()))
    name = re.sub(r"[^\w&]", "", name) or name
    return _SAME.get(name, name)
