"""What a run of the agent found, as plain values."""

from dataclasses import dataclass
from typing import Any

from tailhedge.agent.alerts import Alert
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.deflation import Trials
from tailhedge.agent.metrics import Epoch
from tailhedge.agent.scoring import AgentScore
from tailhedge.agent.terms import TermAudit
from tailhedge.agent.trader import Trader
from tailhedge.bootstrap import Lead


@dataclass(frozen=True)
class Fold:
    """One part of the test span, and the agent that was trained just before it."""

    spans: dict[str, dict[str, int | str]]
    net_return: dict[str, float]
    """By strategy."""


@dataclass(frozen=True, repr=False)
class FoldAgent:
    """The agent that one fold trained, with its audit and its training."""

    trader: Trader
    audit: AgentAudit
    epochs: list[Epoch]


@dataclass(frozen=True, repr=False)
class Results:
    """Of the first seed, on the test span. No figure here chose anything."""

    strategies: dict[str, AgentScore]
    compounded: bool
    """Whether the scores are an account's. Those saved up to 0.2.0 sum position times move."""
    actions: dict[str, float]
    against: dict[str, Lead]
    edge: bool
    """Whether the agent beat every baseline by more than noise and its trials, on sound inputs."""
    trials: Trials | None
    """Runs saved up to 0.2.0 did not count them."""
    terms: dict[str, TermAudit]
    """As the last fold's training met them."""
    q_spread: float
    seeds: dict[str, Any] | None
    """The spread across training seeds, if there were several."""
    folds: list[Fold]
    alerts: list[Alert]
    kept_epoch: int
    steps: int
    steps_per_second: float
    seconds: dict[str, float]
    device: str
    versions: dict[str, str]
