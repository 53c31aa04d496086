"""What is recorded after each epoch of training."""

import json
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from tailhedge.agent.alerts import Alert
from tailhedge.agent.dqn import DQN, Experience, Updates
from tailhedge.agent.play import Play, action_shares

_BINS = 20


@dataclass(frozen=True)
class TermMetrics:
    activation: float
    """The share of steps on which some allowed action would have set it off, as in the audit."""
    fired: float
    """The share of steps on which the action taken did."""
    mean: float
    share: float
    """Of the absolute amounts that all terms paid or charged."""


@dataclass(frozen=True)
class Histogram:
    """Absolute moves from each edge up to the next; the last bin is open."""

    edges: list[float]
    counts: list[int]


@dataclass(frozen=True)
class Epoch:
    """Values of Q are in units of reward, over the greedy policy's states on validation bars."""

    epoch: int
    steps: int
    epsilon: float
    terms: dict[str, TermMetrics]
    actions: dict[str, float]
    """Of the training steps, exploration included."""
    greedy_actions: dict[str, float]
    validation_reward: float
    q_spread: float
    q_mean: float
    q_max: float
    td_loss: float
    gradient_norm: float
    clip_rate: float
    histogram: Histogram | None
    alerts: list[Alert]

    @classmethod
    def of(
        cls,
        dqn: DQN,
        number: int,
        rounds: int,
        met: Experience,
        made: Updates,
        greedy: Play,
        reward: float,
    ) -> Self:
        """`rounds` counts those done so far; `met` and `made` are this epoch's."""
        steps, scale = float(met.actions.sum()), dqn.bellman.scale
        total = float(met.size.sum()) or 1.0
        by_term = np.array(
            [met.active / steps, met.fired / steps, met.paid / steps, met.size / total]
        )
        loss, norm, clipped = (float(x / made.count) for x in made[1:])
        counts, actions = -np.diff(met.reached, append=0), dqn.env.sizing.actions
        return cls(
            epoch=number,
            steps=rounds * dqn.round_steps,
            epsilon=float(dqn.epsilon(np.float64(rounds - 1))),
            terms={
                n: TermMetrics(*x) for n, x in zip(dqn.env.names, by_term.T.tolist(), strict=True)
            },
            actions=dict(zip(actions, (met.actions / steps).tolist(), strict=True)),
            greedy_actions=action_shares(greedy.action, actions),
            validation_reward=reward,
            q_spread=scale * float(greedy.spread.mean(dtype=float)),
            q_mean=scale * float(greedy.mean_size.mean(dtype=float)),
            q_max=scale * float(greedy.largest.max()),
            td_loss=loss,
            gradient_norm=norm,
            clip_rate=clipped,
            histogram=Histogram(dqn.edges.tolist(), counts.astype(int).tolist()),
            alerts=[],
        )

    def line(self, **labels: int) -> bytes:
        """One of JSON Lines."""
        return json.dumps(labels | asdict(self), allow_nan=False).encode() + b"\n"


def read_epochs(lines: bytes) -> list[Epoch]:
    return list(map(TypeAdapter(Epoch).validate_json, lines.splitlines())) if lines else []


def histogram_edges(moves: np.ndarray) -> np.ndarray:
    return np.linspace(0, np.quantile(np.abs(moves), 0.99), _BINS)
