"""Findings in words, from the audit and from training."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from tailhedge.audit import NEGLIGIBLE, Status
from tailhedge.figures import percent

Level = Literal["note", "warning", "critical"]

TAKEOVER = 0.95
DRIFT_MARGIN = 1.25
"""An agent that earns the largest reward on every bar is at the bound, give or take noise."""

STATUSES: dict[Status, tuple[Level, str]] = {
    "dead": ("critical", "{rate}, so no weight can make it teach anything"),
    "rare": ("critical", "{rate}, which is too seldom to learn from"),
    "low": ("warning", "{rate}, which is a weak signal"),
    "saturated": ("warning", "{rate}, so it hardly tells one step from another"),
    "negligible": ("warning", f"it pays under {NEGLIGIBLE:.2%} of what the objective does"),
    "constant": ("warning", "it pays every action alike, so it cannot favour one"),
}


@dataclass(frozen=True)
class Alert:
    kind: str
    subject: str
    """The term, input or action concerned, if any."""
    level: Level
    message: str

    @property
    def topic(self) -> tuple[str, str]:
        """The same for alerts that differ only in their figures."""
        return self.kind, self.subject


def distinct(alerts: Iterable[Alert]) -> list[Alert]:
    """The first on each topic, with the gravest in front."""
    firsts: dict[tuple[str, str], Alert] = {}
    for alert in alerts:
        firsts.setdefault(alert.topic, alert)
    return sorted(firsts.values(), key=lambda alert: -get_args(Level).index(alert.level))


def status_alerts(name: str, status: Status, activation: float, of: str) -> Iterator[Alert]:
    """`of` names what `activation` is a share of."""
    if status in STATUSES:
        level, meaning = STATUSES[status]
        rate = f"it fires on {percent(activation)} of" if activation else "0 firings in the"
        reason = meaning.format(rate=f"{rate} {of}")
        yield Alert(status, name, level, f"{name} is {status}: {reason}.")


def takeover_alerts(shares: Mapping[str, float]) -> Iterator[Alert]:
    """Masking makes BUY and SELL take turns, so an agent that always trades counts as one too."""
    hold = shares["hold"]
    for action, share in (("HOLD", hold), ("Trading", 1 - hold)):
        if share >= TAKEOVER:
            message = f"{action} has taken over: {share:.1%} of greedy actions on validation bars."
            yield Alert("takeover", action.lower(), "warning", message)


def drift_alerts(largest_q: float, largest_reward: float, discount: float) -> Iterator[Alert]:
    bound = largest_reward / (1 - discount)
    if largest_q > DRIFT_MARGIN * bound > 0:
        message = (
            f"|Q| has drifted to {largest_q:.3g}, past the {bound:.3g} that the rewards can sum "
            "to. Lower agent.learning_rate or agent.discount, or set agent.double."
        )
        yield Alert("drift", "", "critical", message)
