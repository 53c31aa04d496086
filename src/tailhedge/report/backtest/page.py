"""The report of a backtest."""

from tailhedge.backtesting.result import Backtest
from tailhedge.report.backtest.fits import fits_section
from tailhedge.report.backtest.time import time_section, years_section
from tailhedge.report.backtest.verdict import verdict_section
from tailhedge.report.backtest.worst import worst_section
from tailhedge.report.hedge.distribution import distribution_section
from tailhedge.report.hedge.record import record_section
from tailhedge.report.hedge.seeds import seeds_section
from tailhedge.report.page import Page


def backtest_report(result: Backtest) -> Page:
    """Made from the stored episodes, so it simulates nothing."""
    spec, history = result.spec, result.spec.history
    source = history.prices.name if history.prices else history.sample or "your prices"
    subtitle = (
        f"{source}, {spec.schedule.steps:,} steps, {len(spec.book)} "
        f"leg{'s' * (len(spec.book) != 1)}, judged by {spec.risk.label}"
    )
    sealing = (
        "Each episode was hedged by strategies that were fitted, tuned and chosen on bars before "
        f"its first. No training or validation episode runs past the bars of its own span. The "
        f"usable history runs from {result.line.iso(0)} to {result.line.iso(-1)}."
    )
    sealing = " ".join([sealing, *result.line.notes])
    sections = [
        verdict_section(result),
        *([seeds_section(result, result.seeds)] if result.seeds else []),
        time_section(result),
        years_section(result),
        worst_section(result),
        distribution_section(result, "episodes"),
        fits_section(result),
        record_section(spec, sealing, result.device, result.seconds, result.versions),
    ]
    return Page(spec.name or "Backtest report", subtitle, sections)
