"""The flags that settle an ambiguous file, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer


def _setting(text: str, metavar: str | None = None, *flags: str) -> Any:
    return typer.Option(
        *flags, help=text, metavar=metavar, rich_help_panel="When the file is ambiguous"
    )


def _declaration(text: str, metavar: str) -> Any:
    return typer.Option(help=f"{text} Repeatable.", metavar=metavar, rich_help_panel="Bad bars")


def _options(
    *,
    duplicates: Annotated[
        Literal["first", "last"] | None, _setting("Which row to keep of a time given twice.")
    ] = None,
    day_first: Annotated[
        bool | None,
        _setting("Whether 01/02/2024 is in February.", None, "--day-first/--no-day-first"),
    ] = None,
    date_format: Annotated[str | None, _setting("The dates' strptime format.", "FORMAT")] = None,
    decimal: Annotated[Literal[".", ","] | None, _setting("The decimal mark.")] = None,
    time_column: Annotated[str | None, _setting("The column of dates.", "NAME")] = None,
    close_column: Annotated[str | None, _setting("The column of closes.", "NAME")] = None,
    adjusted: Annotated[bool, _setting("Take returns from the adjusted close, if any.")] = True,
    symbol: Annotated[
        str | None, _setting("The instrument to read, or * for every row.", "NAME")
    ] = None,
    symbol_column: Annotated[str | None, _setting("The column of symbols.", "NAME")] = None,
    sheet: Annotated[str | None, _setting("The workbook's sheet.", "NAME")] = None,
    separator: Annotated[str | None, _setting("What separates cells, or tab.", "CHAR")] = None,
    encoding: Annotated[str | None, _setting("The text's encoding.", "NAME")] = None,
    splits: Annotated[
        list[str] | None, _declaration("A split: new shares to old.", "DATE=2:1")
    ] = None,
    real_moves: Annotated[
        list[str] | None, _declaration("A move that looks like bad data but is real.", "DATE|all")
    ] = None,
    bad_ticks: Annotated[list[str] | None, _declaration("A bar to leave out.", "DATE")] = None,
) -> None:
    """These are the keys of `[history]` that say how to read its file."""


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these flags, in place of its last parameter, `**reading`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_options).parameters.values()

    @functools.wraps(command)
    def with_those_given(**arguments: Any) -> None:
        # A flag that was left out must leave room for `--set splits.2024-04-09=2:1`.
        unset = {each.name for each in shared if arguments.get(each.name) is None}
        command(**{name: value for name, value in arguments.items() if name not in unset})

    with_those_given.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return with_those_given
