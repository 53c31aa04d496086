"""`tailhedge inspect`: how a price file was read, and the distribution of its moves."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich.console import Console
lazy from rich.table import Table

from tailhedge.cli.options import Json
from tailhedge.cli.reading import with_reading_options
from tailhedge.cli.terminal import print_json
from tailhedge.figures import duration
lazy from tailhedge.data import Prices, describe_moves, read_prices
lazy from tailhedge.data.corrections import corrected, undeclared
lazy from tailhedge.data.declarations import parse_bad_ticks, parse_real_moves, parse_splits

_LISTED = 5


@with_reading_options
def inspect(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet or xlsx file of prices.")],
    json: Json = False,
    **reading: Any,
) -> None:
    """Show how a price file was read, and the distribution of its moves."""
    declared = (
        parse_splits(reading.pop("splits", ())),
        parse_bad_ticks(reading.pop("bad_ticks", ())),
        parse_real_moves(reading.pop("real_moves", ())),
    )
    prices = corrected(read_prices(file, **reading), *declared)
    summary = _summarise(prices)
    if json:
        print_json(summary)
    else:
        _show(summary)


def _summarise(prices: Prices) -> dict[str, Any]:
    close, gaps, spacing = prices.frame["close"], prices.gaps(), prices.spacing
    moves = describe_moves(prices)
    return {
        "source": prices.source,
        "symbol": prices.symbol,
        "rows": len(prices),
        "first_date": prices.iso(close.index[0]),
        "last_date": prices.iso(close.index[-1]),
        "first_close": float(close.iloc[0]),
        "last_close": float(close.iloc[-1]),
        "utc": prices.utc,
        "spacing_seconds": None if spacing is None else spacing.total_seconds(),
        "columns": prices.columns,
        "other_columns": prices.other_columns,
        "returns_from": prices.price.name,
        "gaps": {
            "count": len(gaps),
            "longest": [
                {
                    "from": prices.iso(end - gap),
                    "to": prices.iso(end),
                    "seconds": gap.total_seconds(),
                }
                for end, gap in gaps.nlargest(_LISTED).items()
            ],
        },
        "dropped": [
            {"reason": rows.reason, "count": len(rows.lines), "lines": rows.lines[:_LISTED]}
            for rows in prices.dropped
        ],
        "suspects": [asdict(each) | {"text": each.describe()} for each in undeclared(prices)],
        "notes": prices.notes,
        "moves": None if moves is None else asdict(moves),
    }


def _show(summary: dict[str, Any]) -> None:
    # Names in the file are the user's text, and never markup.
    console = Console(markup=False, emoji=False, highlight=False)
    tables = [_reading(summary)]
    if summary["moves"]:
        block = "#" if console.options.ascii_only else "█"
        tables += [_quantiles(summary["moves"]), _histogram(summary["moves"], block)]
    for table in tables:
        console.print(table)
        console.print()


def _table(title: str, *headings: str) -> Table:
    table = Table(
        title=title, title_justify="left", title_style="bold", box=None, show_header=any(headings)
    )
    for heading in headings:
        table.add_column(heading, justify="right" if heading else "left", overflow="fold")
    return table


def _reading(summary: dict[str, Any]) -> Table:
    zone = " UTC" if summary["utc"] and "T" in summary["first_date"] else ""
    rows = [("File", summary["source"]), ("Symbol", summary["symbol"])]
    rows.append(("Bars", f"{summary['rows']:,}"))
    for end in ("first", "last"):
        when, close = summary[f"{end}_date"], summary[f"{end}_close"]
        rows.append((end.title(), f"{when}{zone}, close {close:,.10g}"))
    if summary["spacing_seconds"]:
        rows.append(("Spacing", duration(summary["spacing_seconds"])))
    rows += [
        ("Columns", ", ".join(f"{role} = {name}" for role, name in summary["columns"].items())),
        ("Other columns", ", ".join(summary["other_columns"])),
        ("Moves from", summary["columns"][summary["returns_from"]]),
        ("Gaps", f"{summary['gaps']['count']:,}" if summary["gaps"]["count"] else "none"),
    ]
    for gap in summary["gaps"]["longest"]:
        rows.append(("", f"{duration(gap['seconds'])} from {gap['from']} to {gap['to']}"))
    for dropped in summary["dropped"]:
        lines = ", ".join(map(str, dropped["lines"])) + (", ..." * (dropped["count"] > _LISTED))
        rows.append(("Dropped", f"{dropped['count']:,}: {dropped['reason']} (line {lines})"))
    rows += [("Suspect", suspect["text"]) for suspect in summary["suspects"][:_LISTED]]
    if (unlisted := len(summary["suspects"]) - _LISTED) > 0:
        rows.append(("", f"and {unlisted:,} more, which --json lists"))
    rows += [("Note", note) for note in summary["notes"]]
    table = _table("How the file was read", "", "")
    for label, text in rows:
        if text:
            table.add_row(label, "".join(c if c.isprintable() else " " for c in text))
    return table


def _quantiles(moves: dict[str, Any]) -> Table:
    kind = "Log returns" if moves["kind"] == "log_return" else "Price changes"
    table = _table(f"{kind} ({moves['count']:,})", "", "move", "absolute", "")
    table.add_row("Minimum", _move(moves, moves["min"]), "", moves["min_date"])
    for level, value in moves["quantiles"].items():
        size = moves["absolute_quantiles"][level]
        table.add_row(f"{level[1:]}% quantile", _move(moves, value), _move(moves, size))
    table.add_row("Maximum", _move(moves, moves["max"]), "", moves["max_date"])
    table.add_row("Mean", _move(moves, moves["mean"]), _move(moves, moves["absolute_mean"]))
    table.add_row("Standard deviation", _move(moves, moves["std"]))
    return table


def _histogram(moves: dict[str, Any], block: str) -> Table:
    edges, counts = moves["histogram"]["edges"], moves["histogram"]["counts"]
    table = _table("Histogram", "from", "to", "moves", "")
    for low, high, count in zip(edges, edges[1:], counts, strict=False):
        bar = block * round(40 * count / max(counts))
        table.add_row(_move(moves, low), _move(moves, high), f"{count:,}", bar)
    return table


def _move(moves: dict[str, Any], value: float) -> str:
    return f"{value:.4%}" if moves["kind"] == "log_return" else f"{value:,.4f}"
