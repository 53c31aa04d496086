"""In words: which hedge to trade, and over what volatilities each network beats the rule."""

from tailhedge.report.hedge.words import money_for
from tailhedge.report.page import Text
from tailhedge.studies.advice import FACTORS, Advice
from tailhedge.studies.intervals import NETWORKS
from tailhedge.studies.run import Run


def advice_text(run: Run, advice: Advice) -> Text:
    money, label = money_for(run.scores, run.spec.risk.degree), run.spec.risk.label
    factor, place = advice.worst_factor, FACTORS.index(advice.worst_factor)
    doubt = f"volatility is {abs(factor - 1):.0%} {'higher' if factor > 1 else 'lower'} than stated"
    harsher = {name: money(risks[place]) for name, risks in advice.risks.items()}
    stated = {name: money(run.scores[name].risk) for name in advice.risks}
    choice = {
        "learned": f"Trade `learned`: it still beats the rule if {doubt}.",
        "robust": "Trade `robust`, unless you are sure of the market model.",
        "rule": "Trade `rule`, unless you are sure of the market model: neither network keeps "
        "its lead.",
    }[advice.trade]
    figures = "{learned} for learned, {robust} for robust and {rule} for the rule"
    why = (
        f"{label} is {figures.format(**stated)} in the stated market, and "
        f"{figures.format(**harsher)} if {doubt}."
    )
    ranges = " ".join(_range(name, advice.beats_rule[name]) for name in NETWORKS)
    fallback = run.fit.robust is not None and run.fit.robust.kept == "fallback"
    note = " `robust` did not beat the rule on validation markets, so it is the rule." * fallback
    return Text(f"{choice} {why} {ranges}{note}", "warning" if advice.trade == "rule" else "good")


def _range(name: str, span: tuple[float, float] | None) -> str:
    if span is None:
        return f"`{name}` beats the rule at no volatility that was tried."
    low, high = (f"{factor:.2f}" for factor in span)
    low += " or less" * (span[0] == FACTORS[0])
    high += " or more" * (span[1] == FACTORS[-1])
    return f"`{name}` beats the rule from {low} to {high} times the stated volatility."
