"""Labels and phrases that the hedger's sections share."""

from collections.abc import Callable, Iterable, Mapping

from tailhedge.figures import money_format
from tailhedge.hedging.scoring import Score
from tailhedge.report.table import Column, Tone
from tailhedge.studies.intervals import Comparison, Difference

Money = Callable[[float], str]

TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "inconclusive": ""}


def money_for(scores: Mapping[str, Score]) -> Money:
    """Enough decimals to tell hedges apart, even where delta leaves no spread."""
    spread = min(scores["delta"].std, scores["rule"].std)
    return money_format(max(spread, scores["none"].std / 100))


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def interval(difference: Difference, money: Money) -> str:
    if difference.margin and money(difference.margin) == money(0):
        money = money_format(100 * difference.margin)
    change = f"{'+' if difference.estimate > 0 else ''}{money(difference.estimate)}"
    if difference.margin is None:
        return f"{change} (too few paths)"
    return f"{change} ± {money(difference.margin)}"


def difference_column(label: str, money: Money) -> Column:
    def show(difference: Difference) -> str:
        word = "" if difference.verdict == "inconclusive" else f"{difference.verdict}: "
        return word + interval(difference, money)

    return Column(label, show, lambda difference: TONES[difference.verdict])


def losses_to(comparisons: Mapping[str, Comparison]) -> list[str]:
    """To whom, and in which cases, the learned hedge loses on risk beyond noise."""
    cases: dict[str, list[str]] = {}
    for case, comparison in comparisons.items():
        for name, found in comparison.items():
            if found["risk"].verdict == "worse":
                cases.setdefault(name, []).append(case)
    winners: dict[str, list[str]] = {}
    for name, lost in cases.items():
        winners.setdefault(listed(lost), []).append(name)
    return [f"to {listed(names)} at {lost}" for lost, names in winners.items()]
