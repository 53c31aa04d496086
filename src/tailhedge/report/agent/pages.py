"""Whole pages."""

import dataclasses

from tailhedge.agent.run import AgentRun
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.sweep_results import AgentSweep
from tailhedge.report.agent.audit import audit_section
from tailhedge.report.agent.findings import sentence
from tailhedge.report.agent.sweep import sweep_section
from tailhedge.report.agent.training import training_section
from tailhedge.report.agent.verdict import verdict_section
from tailhedge.report.page import Code, Page, Section
from tailhedge.spec.files import to_toml


def agent_report(run: AgentRun) -> Page:
    """The report of a run, fresh or loaded. It needs no prices."""
    # The audit is shown as training left it, so that no part of the page contradicts another.
    subjects = {*run.terms, *run.audit.inputs, *run.spec.agent.features}
    found = [
        alert for alert in run.alerts if alert.subject in subjects and alert.kind != "takeover"
    ]
    audit = dataclasses.replace(run.audit, terms=run.terms, alerts=found)
    sections = [verdict_section(run), audit_section(audit), training_section(run)]
    alarms = [sentence(alert) for alert in run.alerts if alert.level == "critical"]
    return _page("Trading agent", run.spec, sections, alarms)


def agent_sweep_report(sweep: AgentSweep) -> Page:
    return _page("Sweep of a trading agent", sweep.spec, [sweep_section(sweep)], [])


def _page(title: str, spec: AgentSpec, sections: list[Section], alarms: list[str]) -> Page:
    history = spec.history
    source = history.prices.name if history.prices else history.sample or "bars from Python"
    settings = Section("Spec", [Code(to_toml(spec))])
    return Page(spec.name or title, f"{source}, seed {spec.seed}", [*sections, settings], alarms)
