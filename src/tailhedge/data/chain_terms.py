"""The option that each row of a chain quotes: from columns of its terms, or from its symbol."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailhedge.data.chain_layout import ChainLayout
from tailhedge.data.option_symbols import parse_option_symbol
from tailhedge.data.table import Table
from tailhedge.data.tickers import underlying_of
from tailhedge.data.vocabulary import CALL_OR_PUT

_TERMS = {"expiry": "M8[us]", "strike": float, "sign": float, "underlying": "category"}


def texts(table: Table, column: int) -> pd.Series:
    """Give a column as categories, so that each distinct text is worked on once."""
    return table.columns[column].cast(pa.string()).dictionary_encode().to_pandas()


def signs(table: Table, column: int) -> np.ndarray:
    names = texts(table, column)
    return names.map(lambda x: CALL_OR_PUT.get(x.casefold()), na_action="ignore").to_numpy(float)


def symbol_terms(table: Table, column: int | None) -> pd.DataFrame:
    """Give each row's `expiry`, `strike`, `sign` and `underlying`, where its symbol states them."""
    codes, found = np.full(len(table), -1), {}
    if column is not None:
        symbols = texts(table, column).cat
        codes = symbols.codes.to_numpy()
        for code, terms in enumerate(map(parse_option_symbol, symbols.categories)):
            if terms:
                found[code] = terms.expiry, terms.strike, CALL_OR_PUT[terms.type], terms.underlying
    distinct = pd.DataFrame(list(found.values()), list(found), list(_TERMS)).astype(_TERMS)
    return distinct.reindex(codes).reset_index(drop=True)


def underlyings(table: Table, layout: ChainLayout, terms: pd.DataFrame) -> pd.Series:
    """Give each row's underlying, with one name for all the series on it, such as SPX and SPXW."""
    if layout.symbol is None:
        return terms["underlying"]
    names = texts(table, layout.symbol)
    # A column of this name may hold a vendor's own code for each option.
    if terms["strike"].groupby(names).nunique().max() == 1 < terms["strike"].nunique():
        return terms["underlying"]
    return names.map(underlying_of, na_action="ignore").astype("category")
