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
_TRACKED = {
    **dict.fromkeys(["ES", "MES", "SPY", "XSP"], "SPX"),
    **dict.fromkeys(["NQ", "MNQ", "QQQ", "XND"], "NDX"),
    **dict.fromkeys(["RTY", "M2K", "IWM", "MRUT"], "RUT"),
    **dict.fromkeys(["YM", "MYM", "DIA"], "DJX"),
    **dict.fromkeys(["VX", "VXM"], "VIX"),
}
_CONTRACT = re.compile(r"(\w+?)[FGHJKMNQUVXZ]\d\d?")
_DECORATION = re.compile(
    r"^(?:[A-Z]+:|US\.)|:X[A-Z]{3}$|\.(?:X|US)$"
    r"|(?: [A-Z]{2})? (?:EQUITY|INDEX|COMDTY)$| US$|[_/-]USD[CT]?$"
)


def underlying_of(ticker: str) -> str:
    """Normalise a ticker or an option's root: SPXW, ^SPX and "SPX Index" are all SPX."""
    name = _DECORATION.sub("", " ".join(ticker.upper().split()))
    name = re.sub(r"[^\w&]", "", name) or name
    return _SAME.get(name, name)


def tracked_index(name: str) -> str:
    """Name what a future or a fund follows: ESM6, ES and SPY give SPX, and CLM6 gives CL."""
    root = contract[1] if (contract := _CONTRACT.fullmatch(name)) else name
    return _TRACKED.get(root, root)
