"""Charts in one style. They are plain Plotly JSON, since importing Plotly takes half a second."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
lazy import plotly.graph_objects as go

Trace = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b7280")
BLUE, RED, GREEN, PURPLE, AMBER, SKY, GREY = PALETTE
COLOURS = {
    "learned": BLUE,
    "robust": SKY,
    "delta": RED,
    "rule": GREEN,
    "whalley_wilmott": PURPLE,
    "long": RED,
    "delta_vega": AMBER,
}
"""By a series' name. Any other is grey unless it is given a colour."""

_INK, _GRID = "#1f2937", "#e8eaed"
_PANEL_GAP = 84
"""Pixels between panels, for tick labels and titles."""
_WIDTH = 840


def line(
    name: str,
    x: ArrayLike,
    y: ArrayLike,
    colour: str | None = None,
    *,
    dash: str = "solid",
    steps: bool = False,
    markers: bool = False,
    width: float = 2.0,
) -> Trace:
    """`x` is numbers, labels or ISO dates. NaN leaves a gap; an empty name, no legend entry."""
    style = {"color": _colour(name, colour), "dash": dash, "width": width}
    return _trace("scatter", name, x, y) | {
        "mode": "lines+markers" if markers else "lines",
        "line": style | {"shape": "hv" if steps else "linear"},
    }


def bars(name: str, x: ArrayLike, y: ArrayLike, colour: str | None = None) -> Trace:
    return _trace("bar", name, x, y) | {"marker": {"color": _colour(name, colour)}}


def area(
    name: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str | None = None
) -> Trace:
    """The region between two curves, over the points at which both are known."""
    known = np.isfinite(np.asarray(low)) & np.isfinite(np.asarray(high))
    along, bottom, top = (np.asarray(values)[known] for values in (x, low, high))
    outline = np.concatenate([along, along[::-1]]), np.concatenate([bottom, top[::-1]])
    shade = _colour(name, colour)
    red, green, blue = bytes.fromhex(shade[1:])
    return _trace("scatter", name, *outline) | {
        "mode": "lines",
        "fill": "toself",
        "fillcolor": f"rgba({red},{green},{blue},0.2)",
        "line": {"color": shade, "width": 1},
        "hoveron": "points",
    }


@dataclass(frozen=True)
class Panel:
    """One pair of axes, named by `x` and `y`."""

    x: str
    y: str
    traces: Sequence[Trace]
    title: str = ""
    log_y: bool = False
    levels: Sequence[tuple[float, str]] = ()
    """Labelled horizontal lines."""
    marks: Sequence[tuple[float, str]] = ()
    """Labelled vertical lines."""
    x_axis: dict[str, Any] = field(default_factory=dict)
    """More of Plotly's axis settings, such as `range`, `tickformat` or `type`."""
    y_axis: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Chart:
    """Panels in a grid under one legend. `alt` says what it shows to one who cannot see it."""

    template: ClassVar[str] = "chart.html"

    title: str
    alt: str
    panels: Sequence[Panel]
    columns: int = 1
    panel_height: int = 240

    @property
    def height(self) -> int:
        return self._top - 32 + self._rows * (self.panel_height + _PANEL_GAP)

    @property
    def _top(self) -> int:
        """Room for the legend and for the titles of panels."""
        named = any(trace["name"] for panel in self.panels for trace in panel.traces)
        return 12 + 26 * named + 24 * any(panel.title for panel in self.panels)

    @property
    def _rows(self) -> int:
        return math.ceil(len(self.panels) / self.columns)

    def to_dict(self) -> dict[str, Any]:
        """Plotly's `data` and `layout`."""
        data: list[Trace] = []
        layout, named = self._layout(), {""}
        for index, panel in enumerate(self.panels):
            n = str(index + 1) if index else ""
            across, down = self._domains(index)
            layout[f"xaxis{n}"] = _axis(panel.x, across, f"y{n}") | panel.x_axis
            scale = {"type": "log"} if panel.log_y else {}
            if any(isinstance(y, float) and abs(y) >= 1e4 for t in panel.traces for y in t["y"]):
                scale["exponentformat"] = "B"  # 1.2M, which fits the margin
            layout[f"yaxis{n}"] = _axis(panel.y, down, f"x{n}") | scale | panel.y_axis
            _annotate(layout, panel, f"x{n}", f"y{n}")
            for trace in panel.traces:
                first = trace["name"] not in named
                data.append(trace | {"xaxis": f"x{n}", "yaxis": f"y{n}", "showlegend": first})
                named.add(trace["name"])
        return {"data": data, "layout": layout}

    def figure(self) -> go.Figure:
        """A Plotly figure, to restyle or export."""

        return go.Figure(self.to_dict()).update_layout(template="none")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.figure()._repr_mimebundle_(**options)

    def _layout(self) -> dict[str, Any]:
        return {
            "height": self.height,
            "margin": {"l": 66, "r": 14, "t": self._top, "b": _PANEL_GAP - 32},
            "font": {
                "family": "system-ui, Helvetica, Arial, sans-serif",
                "size": 13,
                "color": _INK,
            },
            "legend": {"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "hoverlabel": {"namelength": -1},
            "annotations": [],
            "shapes": [],
        }

    def _domains(self, index: int) -> tuple[list[float], list[float]]:
        def span(place: int, count: int, gap: float) -> list[float]:
            size = (1 - gap * (count - 1)) / count
            return [place * (size + gap), min(place * (size + gap) + size, 1)]

        row, column = divmod(index, self.columns)
        tall = self._rows * (self.panel_height + _PANEL_GAP) - _PANEL_GAP
        return (
            span(column, self.columns, _PANEL_GAP / _WIDTH),
            span(self._rows - 1 - row, self._rows, _PANEL_GAP / tall),
        )


def _axis(title: str, domain: list[float], anchor: str) -> dict[str, Any]:
    return {
        "title": {"text": _text(title), "standoff": 8, "font": {"size": 13}},
        "domain": domain,
        "anchor": anchor,
        "gridcolor": _GRID,
        "zerolinecolor": "#c4c8cf",
        "showline": True,
        "automargin": True,
        "linecolor": GREY,
        "exponentformat": "e",
        "minorloglabels": "complete",
    }


def _annotate(layout: dict[str, Any], panel: Panel, x: str, y: str) -> None:
    def label(text: str, **place: Any) -> None:
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1}
        style = {"showarrow": False, "xanchor": "left", "yanchor": "bottom"}
        layout["annotations"].append(corner | style | place | {"text": text})

    dotted = {"type": "line", "line": {"color": _INK, "width": 1, "dash": "dot"}}
    small = {"font": {"size": 12}, "bgcolor": "rgba(255,255,255,0.7)"}
    if panel.title:
        label(f"<b>{_text(panel.title)}</b>", yshift=3)
    for level, text in panel.levels:
        ends = {"xref": f"{x} domain", "x0": 0, "x1": 1, "yref": y, "y0": level, "y1": level}
        layout["shapes"].append(dotted | ends)
        label(_text(text), yref=y, y=math.log10(level) if panel.log_y else level, xshift=4, **small)
    for mark, text in panel.marks:
        ends = {"yref": f"{y} domain", "y0": 0, "y1": 1, "xref": x, "x0": mark, "x1": mark}
        layout["shapes"].append(dotted | ends)
        label(_text(text), xref=x, x=mark, yanchor="top", xshift=2, **small)


def _trace(kind: str, name: str, x: ArrayLike, y: ArrayLike) -> Trace:
    label = _text(name)
    return {"type": kind, "name": label, "legendgroup": label, "x": _values(x), "y": _values(y)}


def _colour(name: str, colour: str | None) -> str:
    return colour or COLOURS.get(name, GREY)


def _values(values: ArrayLike) -> list[Any]:
    array = np.asarray(values)
    if array.dtype.kind in "fiub":
        return [float(f"{v:.7g}") if math.isfinite(v) else None for v in array.tolist()]
    return [None if value is None else _text(str(value)) for value in array]


def _text(text: str) -> str:
    """Plotly reads tags and links in its labels."""
    return html.escape(text, quote=False).replace("\n", "<br>")
