"""Labels and phrases that the hedger's sections share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from tailhedge.figures import money_format
from tailhedge.hedging.scoring import Score, Totals
from tailhedge.report.table import Column, Tone
from tailhedge.studies.intervals import Comparison, Difference
from tailhedge.studies.spec import Spec

Money = Callable[[float], str]

TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "inconclusive": ""}
MOST_INSTRUMENTS = 6
"""That get charts of their own, which bounds the size of the file."""


class Scored(Protocol):
    """A run or a backtest."""

    @property
    def spec(self) -> Spec: ...
    @property
    def results(self) -> Mapping[str, Totals]: ...
    @property
    def scores(self) -> Mapping[str, Score]: ...


def money_for(scores: Mapping[str, Score], degree: int = 1) -> Money:
    """Enough decimals to tell hedges apart, even where delta leaves no spread.

    `degree` is a risk measure's: the power of money in which the figures are.
    """
    spread = min(scores["delta"].std, scores["rule"].std)
    return money_format(max(spread, scores["none"].std / 100) ** degree)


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
        everywhere = len(lost) == len(comparisons) > 2
        winners.setdefault("in every case" if everywhere else f"at {listed(lost)}", []).append(name)
    return [f"to {listed(names)} {lost}" for lost, names in winners.items()]


def against_best(comparison: Comparison) -> Difference:
    """The learned hedge's risk minus that of whichever baseline has the lowest."""
    return max((found["risk"] for found in comparison.values()), key=lambda gap: gap.estimate)
