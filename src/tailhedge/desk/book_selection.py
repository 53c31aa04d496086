"""Narrowing a book file's rows to one underlying, and to one account of each position."""

import math
import re
from collections import defaultdict
from typing import Any

from tailhedge.data.cells import words
from tailhedge.data.table import Table
from tailhedge.data.tickers import tracked_index, underlying_of
from tailhedge.data.wording import listing, option, quote
from tailhedge.desk.book_columns import TERMS
from tailhedge.desk.book_rows import Holding
from tailhedge.errors import InputError

_ADJUSTED_ROOT = re.compile(r"([A-Z]+)\d")
_LEVELS = [
    *("summary", "position", "", "execution", "trade", "order", "symbolsummary"),
    *("lot", "lots", "taxlot"),
]
"""A broker can list a position at several of these levels. The first is read."""
_NO_POSITION = {"closedlot", "washsale", "assetsummary", "total", "subtotal"}


def on_one_underlying(
    table: Table, holdings: list[Holding], wanted: str | None
) -> tuple[list[Holding], str | None]:
    """Return the rows on the `wanted` underlying, or on the file's only one, and its name."""
    wanted = underlying_of(wanted) if wanted else None
    names = [table.require_certain(_name(table, each, wanted)) for each in holdings]
    options = {name for name, each in zip(names, holdings, strict=True) if each.kind == "option"}
    for n, each in enumerate(holdings):
        if each.kind == "future":
            # A future belongs with the options that it hedges.
            hedged = (name for name in sorted(options) if _hedges(names[n], name))
            names[n] = next(hedged, names[n]) if names[n] not in options else names[n]
    found = sorted(set(names) - {""})
    if wanted is None and len(found) > 1:
        raise InputError(
            f"{table.source} has positions in {listing(found)}, and a desk hedges one underlying. "
            f"Choose one, such as {option('underlying', min(options - {''}, default=found[0]))}."
        )
    if wanted and "" not in options and wanted not in options:
        raise InputError(
            f"{table.source} has no options on {quote(wanted)}. It holds {listing(found)}."
        )
    chosen = wanted or (found[0] if options - {""} else None)
    if "" in options and set(found) - {chosen} and wanted:
        unnamed = next(
            x for x, name in zip(holdings, names, strict=True) if not name and x.kind == "option"
        )
        raise InputError(
            f"{table.where(unnamed.row)} does not say which underlying it is on, and the file "
            f"holds {listing(found)}. Name it in a column 'underlying'."
        )
    kept = [x for x, name in zip(holdings, names, strict=True) if name in ("", chosen or name)]
    for each in kept:
        _refuse_adjusted(table, each, chosen)
    return kept, chosen


def _name(table: Table, holding: Holding, wanted: str | None) -> str:
    stated = holding.underlying
    if holding.symbol is None:
        return stated
    root = holding.symbol.underlying
    if base := _adjusted_from(holding):
        return root if root == wanted else base
    # A series that is not known here still has its underlying's name in it, as ODAX has.
    related = root in stated or stated in root or _on_a_future(holding)
    if root.isalpha() and stated.isalpha() and not related:
        raise InputError(
            f"{table.where(holding.row)}: {quote(holding.label)} is not an option on "
            f"{quote(stated)}, as its row says. Correct one of them."
        )
    return stated


def _hedges(future: str, underlying: str) -> bool:
    return tracked_index(future) == tracked_index(underlying)


def _on_a_future(holding: Holding) -> bool:
    said = set(words(holding.cells.get("asset", "")))
    return holding.label.startswith("./") or bool(said & {"future", "futures", "fop"})


def _adjusted_from(holding: Holding) -> str | None:
    """After a merger, a spin-off or an odd split, an option's root gains a digit."""
    match = holding.symbol and _ADJUSTED_ROOT.fullmatch(holding.symbol.root)
    if not match or _on_a_future(holding):
        return None
    stated = underlying_of(holding.cells.get("underlying", ""))
    return underlying_of(match[1]) if stated in ("", match[0]) else stated


def _refuse_adjusted(table: Table, holding: Holding, chosen: str | None) -> None:
    # A multiplier other than the standard one says what the contract now delivers.
    standard = holding.cells.get("multiplier", "") in ("", "100", "100.0", "100.00")
    if holding.symbol and _adjusted_from(holding) and standard and holding.symbol.root != chosen:
        raise InputError(
            f"{table.where(holding.row)}: {quote(holding.label)} is an adjusted contract, which "
            f"does not deliver the usual shares of {quote(chosen)}. In place of its symbol, give "
            "its type and expiry, and its strike and multiplier in today's shares."
        )


def at_one_level(table: Table, holdings: list[Holding], values: dict[str, list[Any]]) -> list[int]:
    """Return the places of the holdings that count: a summary, or else its lots, never both."""
    groups: dict[object, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for n, each in enumerate(holdings):
        terms: object = each.label if each.kind == "future" else None
        if each.kind == "option":
            terms = tuple(getattr(each.symbol, x) if each.symbol else values[x][n] for x in TERMS)
        groups[each.cells.get("account"), each.kind, terms][_level(each)].append(n)
    kept = []
    for levels in groups.values():
        if len(levels) > 1:
            totals = {
                name: sum(values["quantity"][n] for n in rows) for name, rows in levels.items()
            }
            if not math.isclose(min(totals.values()), max(totals.values()), abs_tol=1e-6):
                first = holdings[min(min(rows) for rows in levels.values())]
                said = " and ".join(f"{x:g} in {quote(name)} rows" for name, x in totals.items())
                raise InputError(
                    f"{table.where(first.row)}: this position comes to {said}. Export it again."
                )
        elif (name := next(iter(levels))) not in _LEVELS:
            raise InputError(
                f"{table.where(holdings[levels[name][0]].row)} has the level of detail "
                f"{quote(name)}, which is not known. Export summaries or lots alone."
            )
        kept += levels[next((name for name in _LEVELS if name in levels), min(levels))]
    return sorted(kept)


def _level(holding: Holding) -> str:
    return "".join(words(holding.cells.get("level", "")))


def is_position(holding: Holding) -> bool:
    return _level(holding) not in _NO_POSITION
