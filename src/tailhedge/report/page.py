"""A page: sections of text, tables and charts, in one HTML file that needs no network."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tailhedge.files import replacing
from tailhedge.report.chart import Chart
from tailhedge.report.render import render
from tailhedge.report.table import Table, Tone


@dataclass(frozen=True)
class Text:
    """A paragraph. With a tone it is a finding, and stands out."""

    template: ClassVar[str] = "text.html"

    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Code:
    """Text whose lines and spaces are kept."""

    template: ClassVar[str] = "code.html"

    text: str


Block = Text | Code | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    @property
    def charts(self) -> list[Chart]:
        return [block for block in self.blocks if isinstance(block, Chart)]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if isinstance(block, Text | Code))

    def _repr_html_(self) -> str:
        return Page("", "", [self])._repr_html_()


@dataclass(frozen=True, repr=False)
class Page:
    """`page["Verdict"]` is a section; `charts` and `tables` hold those by title."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    alarms: Sequence[str] = ()
    """What the terminal should announce too."""

    def __getitem__(self, title: str) -> Section:
        return {section.title: section for section in self.sections}[title]

    @property
    def charts(self) -> dict[str, Chart]:
        return {chart.title: chart for section in self.sections for chart in section.charts}

    @property
    def tables(self) -> dict[str, Table]:
        return {table.title: table for section in self.sections for table in section.tables}

    def html(self) -> str:
        return render("page.html", page=self, plotly=_plotly_script() if self.charts else "")

    def save(self, path: str | os.PathLike[str]) -> Path:
        content = self.html().encode(errors="replace")
        with replacing(Path(path)) as file:
            file.write(content)
        return Path(path)

    def _repr_html_(self) -> str:
        return render("frame.html", page=self)

    def __repr__(self) -> str:
        return f"<Page: {', '.join(section.title for section in self.sections)}>"


def _plotly_script() -> str:
    package: Any = importlib.util.find_spec("plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
