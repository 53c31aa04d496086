"""What vendors call the columns of a price file, and the two kinds of option."""

import re
from functools import lru_cache

from tailhedge.data.cells import words

CALL_OR_PUT = {"call": 1, "calls": 1, "c": 1, "ce": 1, "put": -1, "puts": -1, "p": -1, "pe": -1}
# Names are compared without case, accents, spaces or punctuation. Earlier ones are preferred.
_NAMES = {
    "time": """datetime tsevent opentime timeopen gmttime localtime date tradedate
        tradingdate observationdate pricedate quotedate asofdate datum fecha data dato дата 日期
        日付 날짜 일자 dates timestamp time day dt unix unixtimestamp epoch ts t
        month week period""",
    "clock": "time hour uhrzeit zeit heure hora ora czas время 时间 時刻 timestamp",
    "symbol": "symbol ticker tic symbols instrument pair asset name code isin",
    "open": """open opening pxopen erster eroffnung eroffnungskurs ouverture ouv apertura abertura
        otwarcie открытие откр 开盘 开盘价 始値 시가 o""",
    "high": """high pxhigh hoch tageshoch plushaut haut maximo maxima massimo najwyzszy максимум
        макс 最高 最高价 高値 고가 max h""",
    "low": """low pxlow tief tagestief plusbas bas minimo minima najnizszy минимум мин 最低 最低价
        安値 저가 min l""",
    "close": """close closelast closing schlusskurs schluss cloture cierre fechamento chiusura
        zamkniecie slot закрытие 收盘 收盘价 終値 종가 pxlast last lasttrade settle settlement
        zuletzt letzter dernier ultimo price kurs cours precio preco prezzo цена c""",
    "adj_close": """adjclose adjustedclose closeadj closeadjusted adjclosing adjustedclosing
        adjusted""",
    "volume": """volume vol pxvolume totalvolume sharestraded stuecke stucke volumen volumi wolumen
        объем 成交量 出来高 거래량 v realvolume tickvol tickvolume""",
    "strike": "strike",
}
_RANKS = {
    role: {"".join(words(name)): rank for rank, name in enumerate(names.split())}
    for role, names in _NAMES.items()
}
# A role's word with a ticker or unit beside it, as in "AAPL.Close", ranks after the plain names.
_QUALIFIED = 1000
_STEMS = {
    "open": {"open"},
    "high": {"high"},
    "low": {"low"},
    "close": {"close"},
    "adj_close": {"adjusted"},
    "volume": {"volume"},
}
_OTHER_MEANINGS = {
    *("prev", "previous", "prior", "next", "time", "date", "interest", "int", "change", "chg"),
    *("%", "pct", "return", "ret", "log", "diff", "adj", "avg", "mean", "ma", "sma", "ema"),
    *("ratio", "lag", "open", "high", "low", "close", "volume", "adjusted"),
}


@lru_cache(maxsize=4096)
def _parts(name: str) -> tuple[str, ...]:
    """A name's words without a unit in brackets, a number in front or a needless "price"."""
    parts = words(re.sub(r"^\d\w?\. |\([^%]*\)|\[[^%]*\]", "", name))
    return tuple([part for part in parts if part != "price"] if len(parts) > 1 else parts)


def rank(name: str, role: str) -> int | None:
    """How well a column's name fits a role, lower being better, or None if it does not."""
    parts = _parts(name)
    exact = _RANKS[role].get("".join(words(name)), _RANKS[role].get("".join(parts)))
    if exact is not None or role not in _STEMS:
        return exact
    text = re.sub(r"\badj(?:usted)? close\b", "adjusted", " ".join(parts))
    parts = tuple(text.split())
    rest = set(parts) - _STEMS[role]
    fits = len(parts) == 2 and len(rest) == 1 and not rest & _OTHER_MEANINGS
    return _QUALIFIED if fits else None


def is_column_name(cell: str) -> bool:
    return any(c.isalpha() for c in cell) and any(rank(cell, role) is not None for role in _NAMES)


def is_move(name: str) -> bool:
    """Whether a column is named as returns or changes, which must not pass for prices."""
    parts = set(words(name))
    return bool(parts & {"return", "returns", "ret", "change", "chg"}) and "total" not in parts


def candidates(names: list[str], role: str) -> list[tuple[int, int]]:
    """The rank and position of each column that could have a role, best first."""
    ranks = ((rank(name, role), column) for column, name in enumerate(names))
    return sorted((found, column) for found, column in ranks if found is not None)
