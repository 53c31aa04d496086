"""Printing: results to standard output, progress and notes to standard error."""

import contextlib
import json
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

lazy from rich import box
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
lazy from rich.table import Table

lazy from tailhedge.report.page import Section


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Labels in the first column, figures in the rest. Text is never read as markup."""

    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    # A figure cut short to fit a narrow terminal would be a wrong figure.
    natural = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.width = max(console.width, natural)
    console.print(table)


def print_section(section: Section) -> None:
    """A report's section without its charts: the tables, then the text."""
    for table in section.tables:
        print_table(table.title, table.header, table.cells)
    print(section.text)


@contextlib.contextmanager
def progress_bar() -> Generator[Callable[[str, float], None]]:
    """Give a callback that takes a stage's name and the share of it that is done."""

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done: bar.update(
            task, description=stage, total=1.0, completed=min(done, 0.999)
        )
