"""The audit of a reward that is known only by what its terms paid, step by step."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from tailhedge.agent.alerts import Alert, distinct, status_alerts
from tailhedge.audit import CONDITIONAL, DOMINANT, NEGLIGIBLE, Status


@dataclass(frozen=True)
class Tally:
    """What one term paid over some steps. The steps on which it paid nothing add nothing."""

    firings: int = 0
    total: float = 0.0
    size: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf
    not_finite: int = 0

    @classmethod
    def of(cls, amounts: np.ndarray) -> Self:
        finite = np.isfinite(amounts)
        paid = amounts[finite & (amounts != 0)]
        sums = paid.sum(), np.abs(paid).sum(), paid.min(initial=np.inf), paid.max(initial=-np.inf)
        total, size, lowest, highest = map(float, sums)
        return cls(len(paid), total, size, lowest, highest, int((~finite).sum()))

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.firings + other.firings,
            self.total + other.total,
            self.size + other.size,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            self.not_finite + other.not_finite,
        )

    def status(self, steps: int) -> Status:
        """Judge the term by itself. One that is nearly always paid is sound if it varies."""
        status = CONDITIONAL.status(self.firings / steps)
        if status != "saturated":
            return status
        if self.highest - self.lowest > 1e-6 * max(abs(self.highest), abs(self.lowest)):
            return "ok"
        return "constant" if self.firings == steps else status


@dataclass(frozen=True)
class EnvTerm:
    status: Status
    activation: float
    """The share of steps on which it was paid."""
    firings: int
    mean: float
    size: float
    """The mean of its absolute value."""
    share: float
    """Of the absolute amounts that all terms paid or charged."""
    dominant: bool


@dataclass(frozen=True, repr=False)
class EnvAudit:
    steps: int
    terms: dict[str, EnvTerm]
    mismatches: int
    """The steps on which the terms did not add up to the reward."""
    history: dict[int, dict[str, float]]
    """Each term's activation, by the step that ends each stretch."""
    alerts: list[Alert]

    @classmethod
    def of(
        cls,
        tallies: Mapping[str, Tally],
        steps: int,
        mismatch: Tally,
        history: dict[int, dict[str, float]],
        objective: str | None,
    ) -> Self:
        """`mismatch` tallies the reward less its terms."""
        statuses = {name: tally.status(steps) for name, tally in tallies.items()}
        sizes = {name: tally.size / steps for name, tally in tallies.items()}
        live = {name: sizes[name] for name in sizes if statuses[name] not in ("dead", "constant")}
        constants = sum(sizes[name] for name in sizes.keys() - live.keys())
        reference = sizes[objective] if objective else _reference(live.values(), constants)
        terms = {}
        for name, tally in tallies.items():
            tiny = name in live and tally.size < NEGLIGIBLE * reference * tally.firings
            terms[name] = EnvTerm(
                status="negligible" if tiny else statuses[name],
                activation=tally.firings / steps,
                firings=tally.firings,
                mean=tally.total / steps,
                size=sizes[name],
                share=sizes[name] / (sum(sizes.values()) or 1),
                dominant=name in live and sizes[name] > DOMINANT * reference > 0,
            )
        alerts = [
            *_mismatch_alerts(mismatch, steps),
            *(a for n, t in terms.items() for a in _alerts(n, t, tallies[n], reference, objective)),
        ]
        return cls(steps, terms, mismatch.firings, history, distinct(alerts))

    @property
    def dead(self) -> list[str]:
        return [name for name, term in self.terms.items() if term.status == "dead"]

    @property
    def failed(self) -> bool:
        """This tells whether a term is dead or not finite, or the terms miss the reward."""
        return any(alert.kind in ("dead", "not_finite", "mismatch") for alert in self.alerts)

    def summary(self) -> dict[str, Any]:
        """Give what `tailhedge agent audit --env ID --json` prints."""
        return dataclasses.asdict(self)

    def table(self) -> pd.DataFrame:
        """Give one row for each term."""
        return pd.DataFrame.from_dict(self.summary()["terms"], orient="index")

    def __repr__(self) -> str:
        terms = (f"{n} {t.status}{' and dominant' * t.dominant}" for n, t in self.terms.items())
        return f"<EnvAudit of {self.steps:,} steps: {', '.join(terms)}>"


def _reference(sizes: Iterable[float], constants: float) -> float:
    """Give the size of the objective, where none is named. `sizes` are of the terms that vary.

    It is the largest, unless that is over ten times all the rest together: then it is the next.
    """
    *others, largest = sorted(sizes) or [0.0]
    if _is_slip(largest, constants):
        return constants
    rest = sum(others)
    if largest <= DOMINANT * (rest + constants):
        return largest
    if rest and not _is_slip(rest, largest):
        return others[-1]
    # Only a constant, such as a bonus for staying alive, is left to be the objective.
    return constants if constants * largest > 1 else largest


def _is_slip(small: float, large: float) -> bool:
    """Of two sizes this far apart, either could be the mistake. The one nearer to 1 is meant."""
    return small < NEGLIGIBLE * large and small * large < 1


def _mismatch_alerts(mismatch: Tally, steps: int) -> Iterator[Alert]:
    if wrong := mismatch.firings + mismatch.not_finite:
        message = f"The terms do not add up to the reward on {wrong:,} of {steps:,} steps"
        if mismatch.firings:
            message += f", by up to {max(mismatch.highest, -mismatch.lowest):.3g}"
        advice = "A term is missing, or the reward is scaled or clipped after they are added."
        yield Alert("mismatch", "", "critical", f"{message}. {advice}")


def _alerts(
    name: str, term: EnvTerm, tally: Tally, reference: float, objective: str | None
) -> Iterator[Alert]:
    if tally.not_finite:
        message = f"{name} is NaN or infinite on {tally.not_finite:,} steps."
        yield Alert("not_finite", name, "critical", message)
    for alert in status_alerts(name, term.status, term.activation, "steps taken"):
        caveat = " It matters only if actions can end an episode." * (term.status == "constant")
        yield dataclasses.replace(alert, message=alert.message + caveat)
    if term.dominant:
        message = (
            f"{name} is dominant: it is {term.size / reference:,.0f} times the size of "
            f"{objective or 'the next term'}, so it is what a learner will learn."
        )
        advice = "" if objective else " If that is meant, name it as the objective."
        yield Alert("dominant", name, "warning", message + advice)
