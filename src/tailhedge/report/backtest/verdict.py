"""The verdict of a backtest, and how much evidence stands behind it."""

import dataclasses

from tailhedge.backtesting.evidence import BLOCK_EPISODES, Gap
from tailhedge.backtesting.result import Backtest
from tailhedge.figures import percent
from tailhedge.report.hedge.verdict import scores_table
from tailhedge.report.hedge.words import TONES, Money, money_for
from tailhedge.report.page import Section, Text
from tailhedge.report.table import Column, Table, Tone

_BASES = {
    "implied": "the implied volatility in the history, one for every strike and expiry",
    "forecast": "a volatility forecast from past returns. No one quoted those premiums",
}


def verdict_section(result: Backtest) -> Section:
    findings = [_against(result, baseline) for baseline in result.gaps]
    findings += _better_baseline(result)
    remarks = [Text(remark(result)) for remark in (_means, _evidence, _choice, _marks)]
    return Section("Verdict", [*findings, *remarks, episode_scores(result), _differences(result)])


def episode_scores(result: Backtest, brief: bool = False) -> Table:
    first, last = result.line.iso(result.episodes.starts[[0, -1]])
    return dataclasses.replace(
        scores_table(result, brief),
        title=f"Mean P&L and tail loss in {len(result.episodes.starts):,} episodes, starting "
        f"{first} to {last}",
        note=f"Each episode is rescaled to start at {result.spec.market.spot:g}. VaR, CVaR and "
        "worst are losses, so lower is better. Costs and trades are means per episode. The rule "
        "and whalley_wilmott are tuned on earlier prices alone.",
    )


def _against(result: Backtest, baseline: str) -> Text:
    gap, risk = result.gaps[baseline]["risk"], result.spec.risk
    own, other = result.scores["learned"].risk, result.scores[baseline].risk
    money, name = money_for(result.scores, risk.degree), baseline.replace("rule", "the rule")
    figures = f"{risk.label} is {money(own)} against {money(other)}"
    if (result.results["learned"].pnl == result.results[baseline].pnl).all():
        figures = "Their P&L is the same in every episode"
    else:
        if min(own, other) > 0:
            figures += f", {percent(abs(own / other - 1))} {'higher' if own > other else 'lower'}"
        figures += f"; the difference is {_span(gap, money)}"
    tone: Tone = TONES[gap.verdict] or "warning"
    return Text(f"Learned against {name}: {gap.verdict}. {figures}.", tone)


def _better_baseline(result: Backtest) -> list[Text]:
    """The verdict is against delta and the rule, and must not hide a simple hedge that won."""
    risks, risk = {name: score.risk for name, score in result.scores.items()}, result.spec.risk
    best, money = min(risks, key=risks.__getitem__), money_for(result.scores, risk.degree)
    if best in result.gaps or money(risks[best]) == money(risks["learned"]):
        return []
    figures = f"{money(risks[best])} against the learned hedge's {money(risks['learned'])}"
    return [Text(f"The lowest {risk.label} is that of {best}: {figures}.", "warning")]


def _span(gap: Gap, money: Money) -> str:
    if gap.interval is None:
        return f"{money(gap.estimate)} (too few episodes for an interval)"
    return "{} ({} to {})".format(*map(money, (gap.estimate, *gap.interval)))


def _means(result: Backtest) -> str:
    """A thinner tail is often paid for."""
    own, *others = (
        money_for(result.scores)(result.scores[name].mean) for name in ("learned", *result.gaps)
    )
    return "Its mean P&L is {}, against {} for delta and {} for the rule.".format(own, *others)


def _evidence(result: Backtest) -> str:
    counts = result.independent
    text = (
        f"The {len(result.episodes.starts):,} episodes overlap, and amount to "
        f"{counts['episodes']:,} independent ones."
    )
    if result.spec.risk.tail_share == 1:
        return text
    return (
        f"{text} Behind the learned hedge's tail of {counts['tail_episodes']:,} stand "
        f"{counts['in_tail']:,} with no step in common."
    )


def _choice(result: Backtest) -> str:
    fits = list(result.fits.values())
    used = sum(bool(each.trust) for each in fits)
    if fits[0].trust is None:
        return "This policy is not built on the rule, so it was tested as it is, unvalidated."
    if len(fits) > 1:
        return (
            f"The network passed validation in {used} of {len(fits)} fits. Wherever it did not, "
            "the learned hedge is the rule."
        )
    if used:
        return (
            f"The network passed validation, and {percent(fits[0].trust)} of its correction to "
            "the rule is applied."
        )
    cause = "The network did not steadily beat the rule on the validation span"
    if not fits[0].validation:
        cause = "The past is too short to validate a network on"
    return f"{cause}, so the learned hedge is the rule."


def _marks(result: Backtest) -> str:
    counts = result.episodes.marks
    if not counts["quoted"]:
        return f"Premiums and marks are a model's: Black-Scholes at {_BASES[result.line.basis]}."
    lengths = result.episodes.ends - result.episodes.starts
    return (
        "Each episode deals the nearest listed options, selling at the bid and buying at the ask, "
        f"and lasts {lengths.min()} to {lengths.max()} steps. {counts['quoted']:,} marks are the "
        f"middle of a quote. Those with no bid, {counts['model']:,} in all, are a model's: "
        "Black-Scholes at the option's last implied volatility."
    )


def _differences(result: Backtest) -> Table:
    risk = result.spec.risk
    labels = {"risk": risk.label, "cvar99": "CVaR 99%", "std": "std", "mean_loss": "mean loss"}

    def show(cell: tuple[Gap, int]) -> str:
        gap, degree = cell
        word = "" if gap.verdict == "inconclusive" else f"{gap.verdict}: "
        return word + _span(gap, money_for(result.scores, degree))

    columns = [Column(name, show, lambda cell: TONES[cell[0].verdict]) for name in result.gaps]
    return Table(
        "Learned minus each baseline, with 95% intervals",
        [Column("statistic"), *columns],
        [
            (
                label,
                *(
                    (gaps[key], risk.degree if key == "risk" else 1)
                    for gaps in result.gaps.values()
                ),
            )
            for key, label in labels.items()
            if key == "risk" or label != risk.label
        ],
        f"A paired block bootstrap: every strategy is resampled on the same runs of start dates, "
        f"each {BLOCK_EPISODES} episodes long, so overlapping episodes move together. It cannot "
        "cover a kind of market that the test span never saw.",
        highlight=risk.label,
    )
