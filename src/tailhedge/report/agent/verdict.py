"""How the agent did on the test span."""

import math

import numpy as np

from tailhedge.agent.deflation import CONFIDENCE
from tailhedge.agent.inputs import is_input_fault
from tailhedge.agent.run import AgentRun
from tailhedge.agent.scoring import AgentScore
from tailhedge.data.wording import count as count_of
from tailhedge.figures import percent
from tailhedge.report.agent.findings import (
    SHARPE,
    count,
    drawdown_column,
    figure,
    findings,
    gain,
    log_return,
    moment,
    return_column,
)
from tailhedge.report.audit import STATUS
from tailhedge.report.chart import Chart, Panel, line
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table

_POINTS = 2000


def verdict_section(run: AgentRun) -> Section:
    grave = [alert for alert in run.alerts if alert.level == "critical"]
    blocks: list[Block] = [*findings(grave), _verdict(run), _scores(run)]
    if len(run.folds) > 1:
        blocks.append(_folds(run))
    if run.seeds:
        blocks += _seeds(run.seeds, run.compounded)
    shares = ", ".join(f"{name.upper()} {percent(share)}" for name, share in run.actions.items())
    blocks += [
        *_terms(run),
        Text(f"Greedy test actions: {shares}. Q-spread: {figure(run.q_spread)}."),
        *findings(alert for alert in run.alerts if alert not in grave),
        _equity(run),
    ]
    return Section("Verdict", blocks)


def _interval(ends: tuple[float, float]) -> str:
    return " to ".join(map(log_return, ends))


def _verdict(run: AgentRun) -> Text:
    if not run.trials:
        return Text("No edge is shown.", "warning")
    if ruin := run.strategies["learned"].ruined:
        return Text(f"No edge is shown: the account was wiped out on {moment(ruin)}.", "bad")
    trials = count_of(run.trials.count, "trial")
    if faulty := [alert.subject for alert in run.alerts if is_input_fault(alert)]:
        headline = f"No edge is claimed, since these inputs fail the audit: {', '.join(faulty)}."
    elif run.edge:
        after = "with no costs" if run.spec.costs.free else "after costs"
        headline = f"The agent beats flat and long {after}, beyond noise and {trials}."
    elif all(lead.verdict == "better" for lead in run.against.values()):
        headline = f"No edge is shown: the best of {trials} could lead as far by luck."
    else:
        headline = "No edge is shown."
    leads = [
        f"Against {name}: {lead.verdict}, {lead.difference:+z.4f} ({_interval(lead.interval)})."
        for name, lead in run.against.items()
    ]
    deflated = (
        f"With {trials} on these test bars, the deflated Sharpe ratio is "
        f"{math.floor(1000 * run.trials.deflated_sharpe) / 1000:.3f}; an edge needs {CONFIDENCE}."
    )
    free = ["This run has no costs, so it flatters every trade."] * run.spec.costs.free
    return Text(" ".join([headline, *free, *leads, deflated]), "good" if run.edge else "warning")


def _terms(run: AgentRun) -> list[Table]:
    columns = [Column("term"), STATUS, Column("could fire", percent), Column("fired", percent)]
    columns += [Column("mean payment", figure), Column("share of the reward", percent)]
    rows = [
        (name, term.status, *vars(term.training).values())
        for name, term in run.terms.items()
        if term.training
    ]
    return [Table("Reward terms, as measured in training", columns, rows)] if rows else []


def _scores(run: AgentRun) -> Table:
    columns = [
        Column("strategy"),
        Column("return", str),
        Column("log return" if run.compounded else "position times move", log_return),
        Column("95% interval", _interval),
        SHARPE,
        drawdown_column(run.compounded),
        Column("costs", figure),
        Column("trades", count),
    ]

    labels = {"buy_and_hold": "buy-and-hold"}
    if "buy_and_hold" not in run.strategies:
        labels["long"] = "long (buy-and-hold)"

    def made(score: AgentScore) -> str | None:
        if not run.compounded:
            return None
        return "ruined" if score.ruined else gain(score.net_return)

    rows = [
        (
            labels.get(name, name),
            made(s),
            s.net_return,
            s.interval,
            s.sharpe,
            s.max_drawdown,
            s.costs,
            s.trades,
        )
        for name, s in run.strategies.items()
    ]
    first, last = run.folds[0].spans["test"]["first"], run.folds[-1].spans["test"]["last"]
    note = "Net of costs, with no shaping. Long buys the largest position and holds its units."
    title = f"{len(run.bars):,} test bars, {moment(first)} to {moment(last)}"
    return Table(title, columns, rows, note)


def _folds(run: AgentRun) -> Table:
    columns = [Column("tested from"), Column("training bars", count)]
    columns += [return_column(run.compounded, name) for name in run.strategies]
    rows = [
        (moment(f.spans["test"]["first"]), f.spans["training"]["bars"], *f.net_return.values())
        for f in run.folds
    ]
    return Table("Net return by walk-forward fold", columns, rows)


def _seeds(seeds: dict, compounded: bool) -> list[Block]:
    columns = [Column("seed"), return_column(compounded), Column("trades", count)]
    scores = {row["seed"]: row["strategies"]["learned"] for row in seeds["rows"]}
    rows = [(seed, score["net_return"], score["trades"]) for seed, score in scores.items()]
    measure = "log return" if compounded else "old score"
    text = (
        "Across seeds the {measure} is {mean:z.4f} on average, from {min:z.4f} to {max:z.4f}, "
        "with a standard deviation of {std:.4f}. The agent kept is the first seed's."
    )
    summary = Text(text.format(measure=measure, **seeds["spread"]["learned"]["net_return"]))
    return [Table("By training seed", columns, rows), summary]


def _equity(run: AgentRun) -> Chart:
    shown = np.unique(np.linspace(0, len(run.bars) - 1, _POINTS).astype(int))
    times = [time.isoformat() for time in run.bars["end"].iloc[shown]]
    # The agent is drawn last, on top of a baseline that it may equal.
    sums = {name: run.bars[name].cumsum().iloc[shown] for name in reversed(run.strategies)}
    curves = [line(name, times, values, steps=True, width=1.5) for name, values in sums.items()]
    if not run.compounded:
        alt = "The running sum of position times move, which is no account's return."
        return Chart("Old score over the test span", alt, [Panel("time", "old score", curves)])
    return Chart(
        "Net return over the test span",
        "The log of each strategy's equity, which starts at 1.",
        [Panel("time", "log of equity", curves)],
    )
