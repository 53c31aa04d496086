"""Alerts, figures and curves, shown one way in every section."""

import itertools
import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from tailhedge.agent.alerts import Alert, Level
from tailhedge.report.chart import GREY, PALETTE, Trace, line
from tailhedge.report.page import Text
from tailhedge.report.table import Column, Tone

_TONES: dict[Level, Tone] = {"note": "", "warning": "warning", "critical": "bad"}
_PREFIXES: dict[Level, str] = {"note": "Note", "warning": "Warning", "critical": "CRITICAL"}

log_return = "{:z.4f}".format
count = "{:,}".format
SHARPE = Column("Sharpe", "{:z.2f}".format)
SHARE_AXIS = {"tickformat": ".0%", "range": [-0.03, 1.03]}


def figure(value: float) -> str:
    """Three significant digits, with no exponent at the sizes of returns."""
    if 0 < abs(value) < 1e-8:
        return f"{value:.3g}"
    return np.format_float_positional(value + 0.0, precision=3, fractional=False, trim="-")


def gain(net_return: float) -> str:
    """Write the log of an equity as the percentage that the account made."""
    return f"{math.expm1(net_return):+z,.2%}" if net_return < 20 else f"e^{net_return:.1f}"


def return_column(compounded: bool, label: str = "return") -> Column:
    """An old sum of position times move is never shown as a return."""
    return Column(label, gain) if compounded else Column(f"{label}, old score", log_return)


def drawdown_column(compounded: bool) -> Column:
    return Column("drawdown", "{:z.2%}".format if compounded else log_return)


def moment(iso: object) -> str:
    """A bar's time, for reading."""
    return str(iso).replace("T", " ").removesuffix(":00")


def lines(x: ArrayLike, series: Mapping[str, ArrayLike]) -> list[Trace]:
    """Each has its own dash as well as colour, since shares often coincide."""
    styles = zip(itertools.cycle(PALETTE), itertools.cycle(("solid", "dash", "dot")))
    return [
        line(name, x, y, colour if name else GREY, dash=dash, markers=True)
        for (name, y), (colour, dash) in zip(series.items(), styles, strict=False)
    ]


def sentence(alert: Alert) -> str:
    return f"{_PREFIXES[alert.level]}: {alert.message}"


def findings(alerts: Iterable[Alert]) -> list[Text]:
    return [Text(sentence(alert), _TONES[alert.level]) for alert in alerts]
