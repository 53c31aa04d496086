"""A table that keeps its numbers, and shows as HTML, terminal text or a data frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

lazy import pandas as pd

from tailhedge.report.render import render

Tone = Literal["", "good", "warning", "bad"]

EMPTY = "\N{EN DASH}"


class Column(NamedTuple):
    label: str
    format: Callable[[Any], str] | None = None
    """Writes a figure, which is set to the right. Without it the column is text."""
    tone: Callable[[Any], Tone] = lambda value: ""

    def show(self, value: Any) -> str:
        return EMPTY if value is None else (self.format or str)(value)


@dataclass(frozen=True)
class Table:
    """Rows of plain values, each row labelled by its first. `None` is an empty cell."""

    template: ClassVar[str] = "table.html"

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    highlight: str = "learned"
    """The label of the rows to stress."""

    @property
    def header(self) -> list[str]:
        return [column.label for column in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        return [[c.show(v) for c, v in zip(self.columns, row, strict=True)] for row in self.rows]

    def frame(self) -> pd.DataFrame:
        """The unrounded values."""

        return pd.DataFrame(list(self.rows), columns=self.header).set_index(self.header[0])

    def _repr_html_(self) -> str:
        return render(self.template, block=self)
