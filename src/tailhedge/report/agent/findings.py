"""Alerts and figures, written one way in every section."""

from collections.abc import Iterable

from tailhedge.agent.alerts import Alert, Level
from tailhedge.report.page import Text
from tailhedge.report.table import Tone

_TONES: dict[Level, Tone] = {"note": "", "warning": "warning", "critical": "bad"}
_PREFIXES: dict[Level, str] = {"note": "Note", "warning": "Warning", "critical": "CRITICAL"}

figure = "{:z.3g}".format
log_return = "{:z.4f}".format
count = "{:,}".format


def sentence(alert: Alert) -> str:
    return f"{_PREFIXES[alert.level]}: {alert.message}"


def findings(alerts: Iterable[Alert]) -> list[Text]:
    return [Text(sentence(alert), _TONES[alert.level]) for alert in alerts]
