"""The verdict: scores, paired differences, and what they say."""

from tailhedge.figures import percent, rounded
from tailhedge.report.hedge.advice import advice_texts, judged
from tailhedge.report.hedge.words import (
    Money,
    Scored,
    difference_column,
    interval,
    listed,
    money_for,
)
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.studies.intervals import Comparison, compare
from tailhedge.studies.run import Run

_LABELS = {
    "mean": "mean P&L",
    "std": "std",
    "var95": "VaR 95%",
    "cvar95": "CVaR 95%",
    "cvar99": "CVaR 99%",
    "cvar999": "CVaR 99.9%",
    "worst": "worst loss",
    "costs": "costs",
}
_BRIEF = {"mean": "mean", "cvar99": "99%", "cvar999": "99.9%", "worst": "worst"}
_NOTHING = "gives up nothing beyond noise"
FALLBACK = "The network did not beat the rule on validation paths, so `learned` is the rule."


def verdict_section(run: Run) -> Section:
    money, traded = money_for(run.scores), judged(run)
    comparisons = {
        name: compare(run.results, run.spec.risk, name)
        for name in dict.fromkeys(["learned", traded])
    }
    fallback = [Text(FALLBACK, "warning")] if run.fit.history.kept == "fallback" else []
    given_up = (_given_up(run, traded, comparisons[traded], x, money) for x in ("delta", "rule"))
    return Section(
        "Verdict",
        [
            _headline(run, comparisons["learned"]),
            *fallback,
            *advice_texts(run),
            Text(" ".join(line for line in (*given_up, price_line(run)) if line)),
            scores_table(run, highlight=run.advice.trade if run.advice else "learned"),
            *(_differences(run, name, each, money) for name, each in comparisons.items()),
        ],
    )


def scores_table(run: Scored, brief: bool = False, highlight: str = "learned") -> Table:
    """`brief` is narrower, for a terminal."""
    labels, money = _labels(run), money_for(run.scores)
    if brief:
        labels = {k: _BRIEF.get(k, label) for k, label in labels.items() if k != "var95"}
    formats = {"risk": money_for(run.scores, run.spec.risk.degree)}
    columns = [Column(label, formats.get(key, money)) for key, label in labels.items()]
    return Table(
        f"Mean P&L and tail loss on {run.spec.test_paths:,} test paths",
        [Column("strategy"), *columns, Column("trades", "{:.1f}".format)],
        [(name, *(getattr(s, key) for key in labels), s.trades) for name, s in run.scores.items()],
        "VaR, CVaR and worst are losses, so lower is better. Costs and trades are means per path. "
        "The rule is a shifted delta with a band; it and whalley_wilmott are tuned on training "
        "paths.",
        highlight=highlight,
    )


def price_line(run: Run) -> str:
    money, label = money_for(run.scores), run.spec.risk.label
    price = "" if run.price is None else f"; price at zero {label}: {money(run.price)}"
    error = run.fit.premium.error
    simulated = f" (simulated, standard error {rounded(error, 1)})" if error else ""
    return f"Premium: {money(run.premium)}{simulated}{price}."


def _labels(run: Scored) -> dict[str, str]:
    label = run.spec.risk.label
    return _LABELS if label in _LABELS.values() else _LABELS | {"risk": label}


def _headline(run: Run, comparison: Comparison) -> Text:
    money = money_for(run.scores, run.spec.risk.degree)
    risks = {name: score.risk for name, score in run.scores.items()}
    verdicts = {name: found["risk"].verdict for name, found in comparison.items()}
    best = min(comparison, key=risks.__getitem__)

    def against(name: str) -> str:
        share = risks["learned"] / risks[name] - 1 if min(risks[name], risks["learned"]) > 0 else 0
        relative = f", {percent(abs(share))} {'higher' if share > 0 else 'lower'}" if share else ""
        gap = comparison[name]["risk"]
        detail = "" if gap.margin is None else f" ({interval(gap, money)}{relative})"
        return f"{money(risks[name])} for {name}{detail}"

    def those(verdict: str) -> list[str]:
        return [name for name, found in verdicts.items() if found == verdict]

    shown = dict.fromkeys([best, *those("worse"), "delta"])
    figures = (
        f"Its {run.spec.risk.label} is {money(risks['learned'])}, "
        f"against {listed(map(against, shown))}."
    )
    if comparison[best]["risk"].margin is None:
        return Text(f"Too few test paths to judge the learned hedge. {figures}", "warning")
    if those("worse"):
        return Text(f"The learned hedge loses to {listed(those('worse'))}. {figures}", "bad")
    if those("inconclusive"):
        tied = listed(those("inconclusive"))
        return Text(f"The learned hedge is not shown to beat {tied}. {figures}", "warning")
    return Text(f"The learned hedge beats every baseline. {figures}", "good")


def _given_up(run: Run, name: str, comparison: Comparison, baseline: str, money: Money) -> str:
    own, other, found = run.scores[name], run.scores[baseline], comparison[baseline]
    # With two networks on the page, a pronoun could mean either.
    subject = f"the {name} hedge" if run.advice else "it"
    # The worst path and the costs have no interval, so any that shows is counted.
    worse = {
        label: f"{label} ({money(getattr(own, key))} against {money(getattr(other, key))})"
        for key, label in _LABELS.items()
        if money(getattr(own, key)) != money(getattr(other, key))
        and (
            found[key].verdict == "worse"
            if key in found
            else getattr(own, key) > getattr(other, key)
        )
    }
    if found["risk"].verdict != "better":
        return (
            f"{subject.capitalize()} does worse than {baseline} on {listed(worse)}."
            if worse
            else ""
        )
    given = f"accepts a worse {listed(worse.values())}" if worse else ""
    return f"To beat {baseline} on {run.spec.risk.label}, {subject} {given or _NOTHING}."


def _differences(run: Run, strategy: str, comparison: Comparison, money: Money) -> Table:
    baselines = sorted(comparison, key=lambda name: run.scores[name].risk)
    return Table(
        f"{strategy.capitalize()} minus each baseline, with 95% intervals",
        [Column("statistic"), *(difference_column(name, money) for name in baselines)],
        [
            (label, *(comparison[name][key] for name in baselines))
            for key, label in _labels(run).items()
            if key in comparison["delta"]
        ],
        "Paired: every strategy met the same paths. The intervals cover the luck of those paths, "
        "and neither the training seed nor an error in the market model.",
        highlight=run.spec.risk.label,
    )
