"""Training in epochs, with metrics and alerts, and without touching a test bar."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from tailhedge.agent.alerts import Alert, activation_alerts, drift_alerts, takeover_alerts
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.dqn import DQN, Experience, Loop, Updates, run_rounds
from tailhedge.agent.metrics import Epoch, histogram_edges
from tailhedge.agent.network import QNetwork
from tailhedge.agent.play import Play, play
from tailhedge.compute.devices import Workers, ahead
from tailhedge.errors import TrainingError

Watcher = Callable[[Epoch], None]
"""Given each epoch's metrics as training goes."""

_EXACT_STEPS = 2**18
"""Per call of the compiled loop: its float32 counts stay exact, and an interrupt is soon heard."""


def unwatched(epoch: Epoch) -> None:
    """Keep training to itself."""


@dataclasses.dataclass(frozen=True, repr=False)
class Trained:
    """The weights of the epoch with the highest reward on the validation span."""

    network: QNetwork
    kept: Epoch
    validation: Play
    epochs: list[Epoch]
    seconds: dict[str, float]

    @property
    def steps(self) -> int:
        return self.epochs[-1].steps

    @property
    def alerts(self) -> list[Alert]:
        """Those of the epoch kept, and any drift in the others."""
        every = (alert for epoch in self.epochs for alert in epoch.alerts)
        return [*self.kept.alerts, *(alert for alert in every if alert.kind == "drift")]


def train(data: Dataset, audit: AgentAudit, seed: int, watch: Watcher = unwatched) -> Trained:
    began, agent, env, spans = time.perf_counter(), data.spec.agent, data.environment, data.spans
    edges = histogram_edges(data.moves[spans.training.rows])
    dqn = DQN.of(agent, env, spans.training, audit.reward_scale, edges, seed)
    loop = dqn.start(agent, seed)
    with Workers(1) as background:
        compiling = background.submit(play, loop.network, env, spans.validation)
        loop = jax.block_until_ready(run_rounds(dqn, loop, np.int32(0), np.int32(0)))[0]
        compiling.result()
    compiled = time.perf_counter()

    def validate(ended: tuple[int, int, QNetwork, Experience, Updates]) -> Any:
        number, rounds, network, met, made = ended
        greedy = play(network, env, spans.validation)
        if not np.isfinite([made.loss, made.norm, greedy.largest.max()]).all():
            raise TrainingError(
                f"training stopped in epoch {number}, where the loss, the gradient or Q became NaN "
                "or infinite; lower agent.learning_rate, and check any reward term of your own"
            )
        epoch = Epoch.of(dqn, number, rounds, met, made, greedy)
        due = number % agent.histogram_every == 0 or rounds == dqn.rounds
        alerts = list(_alerts(epoch, data, audit))
        histogram = epoch.histogram if due else None
        return network, dataclasses.replace(epoch, histogram=histogram, alerts=alerts), greedy

    epochs: list[Epoch] = []
    best: Any = None
    # Each epoch is validated while the next one trains.
    for network, epoch, greedy in ahead(validate, _epochs(dqn, loop, agent.epochs), threads=1):
        epochs.append(epoch)
        watch(epoch)
        if best is None or epoch.validation_reward >= best[1].validation_reward:
            best = network, epoch, greedy
    seconds = {"compile": compiled - began, "train": time.perf_counter() - compiled}
    return Trained(jax.device_get(best[0]), best[1], best[2], epochs, seconds)


def _epochs(dqn: DQN, loop: Loop, count: int) -> Iterator[tuple[int, int, QNetwork, Any, Any]]:
    rounds, stride = int(dqn.rounds), _EXACT_STEPS // dqn.round_steps
    count = min(count, rounds)
    bounds = itertools.pairwise(rounds * index // count for index in range(count + 1))
    for number, (first, stop) in enumerate(bounds, 1):
        parts = []
        for start in range(first, stop, stride):
            end = min(start + stride, stop)
            loop, *sums = run_rounds(dqn, loop, np.int32(start), np.int32(end))
            parts.append(jax.device_get(sums))
        met, made = jax.tree.map(lambda *values: np.sum(values, axis=0, dtype=float), *parts)
        yield number, stop, loop.network, met, made


def _alerts(epoch: Epoch, data: Dataset, audit: AgentAudit) -> Iterator[Alert]:
    for term in data.environment.terms:
        yield from activation_alerts(term, epoch.terms[term.name].activation, "training steps")
    yield from takeover_alerts(epoch.greedy_actions)
    yield from drift_alerts(epoch.q_max, audit.largest_reward, data.spec.agent.discount)
