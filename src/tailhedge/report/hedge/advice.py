"""In words: which hedge to trade, and over what volatilities each network beats the rule."""

from tailhedge.report.hedge.words import money_for
from tailhedge.report.page import Text
from tailhedge.studies.advice import FACTORS, Advice
from tailhedge.studies.intervals import NETWORKS
from tailhedge.studies.run import Run


def judged(run: Run) -> str:
    """The network whose drawbacks matter: `robust` if the advice is to trade it."""
    return "robust" if run.advice and run.advice.trade == "robust" else "learned"


def advice_texts(run: Run) -> list[Text]:
    """The choice, and then the figures behind it. There are none if the run has no advice."""
    if (advice := run.advice) is None:
        return []
    money, label = money_for(run.scores, run.spec.risk.degree), run.spec.risk.label
    factor, place = advice.worst_factor, FACTORS.index(advice.worst_factor)
    doubt = f"volatility is {abs(factor - 1):.0%} {'higher' if factor > 1 else 'lower'} than stated"
    harsher = {name: money(risks[place]) for name, risks in advice.risks.items()}
    stated = {name: money(run.scores[name].risk) for name in advice.risks}
    figures = "{learned} for learned, {robust} for robust and {rule} for the rule"
    reasons = [
        f"In the stated market, {label} is {figures.format(**stated)}.",
        f"If {doubt}, it is {figures.format(**harsher)}.",
        *(_range(run, name, advice.beats_rule[name]) for name in NETWORKS),
    ]
    tone = "good" if advice.safe else "warning"
    return [Text(_choice(run, advice), tone), Text(" ".join(reasons))]


def _choice(run: Run, advice: Advice) -> str:
    harsher = "if the stated volatility is somewhat wrong in a way that adds risk"
    if advice.trade == "rule":
        choice = f"Trade the rule: neither network can be counted on to beat it {harsher}."
    elif advice.safe:
        choice = f"Trade the {advice.trade} hedge: it beats the rule as stated, and also {harsher}."
    else:
        choice = (
            "Trade the robust hedge: it does not always beat the rule, but on average it has less "
            f"risk {harsher}."
        )
    if advice.trade != "learned" and _has_least_stated_risk(run, advice):
        return f"{choice} If you are sure of the market model, trade the learned hedge."
    return choice


def _has_least_stated_risk(run: Run, advice: Advice) -> bool:
    best = min(advice.risks, key=lambda name: run.scores[name].risk)
    return best == "learned" and advice.beats_rule["learned"] is not None


def _range(run: Run, name: str, span: tuple[float, float] | None) -> str:
    if name == "robust" and run.fit.robust and run.fit.robust.kept == "fallback":
        return "The robust network did not beat the rule on validation markets, so it is the rule."
    if span is None:
        return f"The {name} hedge beats the rule at no volatility that was tried."
    if span == (FACTORS[0], FACTORS[-1]):
        where = f"at every volatility that was tried, from {span[0]:g} to {span[1]:g} times the"
    else:
        low = f"{span[0]:.2f}" + " or less" * (span[0] == FACTORS[0])
        high = "at least " * (span[1] == FACTORS[-1]) + f"{span[1]:.2f}"
        where = f"from {low} to {high} times the"
    return f"The {name} hedge beats the rule {where} stated volatility."
