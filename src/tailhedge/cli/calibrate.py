"""`tailhedge calibrate`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from tailhedge.cli.options import Json, Overwrite, Set
from tailhedge.cli.reading import with_reading_options
from tailhedge.cli.report import write_report
from tailhedge.cli.terminal import print_json
lazy import tailhedge
lazy from tailhedge.calibration.run import Options
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.report.page import Section
lazy from tailhedge.spec.overrides import override, parse_overrides
lazy from tailhedge.storage import claim_folder


def _day(text: str) -> Any:
    return typer.Option(metavar="YYYY-MM-DD", help=text)


def _column(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text, rich_help_panel="A chain's columns")


@with_reading_options
def calibrate(
    file: Annotated[Path, typer.Argument(help="Prices, or for heston an option chain.")],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="gbm, merton, garch, historical or heston.")
    ],
    date: Annotated[str | None, _day("A chain's quote date, if it lacks one or has many.")] = None,
    expiry: Annotated[str | None, _day("A chain's expiry, if it lacks one or has many.")] = None,
    start: Annotated[str | None, _day("The first day of prices to use.")] = None,
    end: Annotated[str | None, _day("The last day of prices to use.")] = None,
    rate: Annotated[
        float | None, typer.Option(help="The interest rate. Default: a chain's own, or 0.")
    ] = None,
    steps_per_year: Annotated[
        float | None, typer.Option(help="Bars in a year. Default: from the dates.")
    ] = None,
    keep_drift: Annotated[
        bool, typer.Option("--keep-drift", help="Keep the drift, which a hedge will then bet on.")
    ] = False,
    expiry_column: Annotated[str | None, _column("The expiries.")] = None,
    strike_column: Annotated[str | None, _column("The strikes.")] = None,
    type_column: Annotated[str | None, _column("Call or put.")] = None,
    contract_column: Annotated[str | None, _column("Symbols that state the terms.")] = None,
    bid_column: Annotated[str | None, _column("The bids.")] = None,
    ask_column: Annotated[str | None, _column("The asks.")] = None,
    call_bid_column: Annotated[str | None, _column("If a row has a call and a put.")] = None,
    call_ask_column: Annotated[str | None, _column("The same.")] = None,
    put_bid_column: Annotated[str | None, _column("The same.")] = None,
    put_ask_column: Annotated[str | None, _column("The same.")] = None,
    spot_column: Annotated[str | None, _column("The underlying's price.")] = None,
    settings: Set = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for market.toml and a report with charts.")
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
    **reading: Any,
) -> None:
    """Fit a market to prices or to an option chain, and print its [market] table."""
    options = {key: name for key, name in locals().items() if key.endswith("_column")}
    options |= {"date": date, "expiry": expiry, "start": start, "end": end, "rate": rate, **reading}
    options |= {"steps_per_year": steps_per_year, "keep_drift": keep_drift}
    folder = out and claim_folder(out, overwrite)
    enable_compile_cache()
    options = override(options, parse_overrides(settings))
    Options.from_table(options)  # or `--set model=...` would clash with the argument
    result = tailhedge.calibrate(file, model, **options)
    if folder:
        result.save(folder, overwrite)
    if json:
        print_json(result.summary())
    else:
        print(result.to_toml())
        print(_as_comments(tailhedge.calibration_report(result)["Fit"]))
    if folder:
        write_report(folder, lambda: tailhedge.calibration_report(result))


def _as_comments(section: Section) -> str:
    """So that all the output is TOML, and can start a spec."""
    lines = [line for text in section.text.splitlines() for line in textwrap.wrap(text, 88)]
    for table in section.tables:
        rows = [table.header, *table.cells]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines += ["", table.title]
        lines += [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=False)])
            for name, *rest in rows
        ]
    return "\n".join(f"# {line}".rstrip() for line in lines)
