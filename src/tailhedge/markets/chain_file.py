"""The keys that say how to read an option chain, for calibration and backtests alike."""

import os
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from tailhedge.errors import SpecError
from tailhedge.history import Day, History


class ChainFile(History):
    """A file of option quotes, in `prices`. `time_column` names the column of quote dates."""

    expiry: Day | None = None
    """The expiry of a file that lacks one, or the one to keep of several."""
    expiry_column: str | None = None
    strike_column: str | None = None
    type_column: str | None = None
    """The column that says `call` or `put`."""
    contract_column: str | None = None
    """The column of options' symbols, which give any of the terms that have no column."""
    bid_column: str | None = None
    ask_column: str | None = None
    call_bid_column: str | None = None
    """This and the next three are for a file with a call and a put on each row."""
    call_ask_column: str | None = None
    put_bid_column: str | None = None
    put_ask_column: str | None = None
    spot_column: str | None = None
    """The column of the underlying's price."""


def _as_table(value: object) -> object:
    """A file's name is short for a table with that one key, and an empty name for none."""
    if isinstance(value, str | os.PathLike):
        return {"prices": value} if value else None
    if isinstance(value, History) and not isinstance(value, ChainFile):
        return value.to_table()
    if not isinstance(value, Mapping | History | None):
        raise ValueError("should be a file's name, or a table with the key `prices`")
    return value


def _unadjusted(table: ChainFile | None) -> ChainFile | None:
    for key in ("splits", "real_moves", "bad_ticks"):
        if getattr(table, key, None):
            raise SpecError(key, "quotes are never adjusted; this key goes beside history.prices")
    return table


Chains = Annotated[ChainFile | None, BeforeValidator(_as_table), AfterValidator(_unadjusted)]
