"""Training in epochs, with metrics and alerts, and without touching a test bar."""

import bisect
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from tailhedge.agent.alerts import Alert, distinct, drift_alerts, takeover_alerts
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.dqn import DQN, WIDTH, Experience, Loop, Updates, run_rounds
from tailhedge.agent.metrics import Epoch, histogram_edges, read_epochs
from tailhedge.agent.network import QNetwork
from tailhedge.agent.play import Play, play, total_reward
from tailhedge.agent.terms import TermAudit, as_trained, term_alerts
from tailhedge.checkpoints import Folder, Slot
from tailhedge.compute.devices import Workers, ahead
from tailhedge.compute.progress import Progress, quiet
from tailhedge.errors import TrainingError
from tailhedge.figures import percent
from tailhedge.spec.files import to_toml

Watcher = Callable[[Epoch], None]
"""Given each epoch's metrics as training goes."""

_EXACT_STEPS = 2**18
"""Per call of the compiled loop, so that its float32 counts stay exact."""
_WORK = 2**34
"""Weights times steps learned from, per call: a second, so that an interrupt is soon heard."""
_NO_SUMS = Experience._make([0] * len(Experience._fields)), Updates(0, 0, 0, 0)


def unwatched(epoch: Epoch) -> None:
    """Keep training to itself."""


class Stretch(NamedTuple):
    """Where one call of the compiled loop left off."""

    loop: Loop
    rounds: Any
    sums: tuple[Experience, Updates]
    """Over the epoch so far."""


class Course(NamedTuple):
    """How far training has got: all that it needs to go on."""

    stretch: Stretch
    best: QNetwork
    log: Any
    """The bytes of the finished epochs' metrics."""
    seconds: Any


@dataclasses.dataclass(frozen=True, repr=False)
class Trained:
    """The weights of the epoch with the highest reward on the validation span."""

    course: Course
    validation: Play
    epochs: list[Epoch]
    seconds: dict[str, float]

    @property
    def network(self) -> QNetwork:
        return self.course.best

    @property
    def kept(self) -> Epoch:
        return _best(self.epochs)

    @property
    def steps(self) -> int:
        return self.epochs[-1].steps

    @property
    def alerts(self) -> list[Alert]:
        """These are any takeover in the epoch kept, and any drift in the others too."""
        every = (alert for epoch in self.epochs for alert in epoch.alerts)
        kept = (alert for alert in self.kept.alerts if alert.kind != "quiet")
        return [*kept, *(alert for alert in every if alert.kind == "drift")]

    def judge(self, data: Dataset, audit: AgentAudit) -> tuple[dict[str, TermAudit], list[Alert]]:
        """Give the terms as training met them, and the alerts that agree with them."""
        terms = as_trained(data.environment.terms, audit.terms, self.epochs)
        measured = (a for n, t in terms.items() if t.follows_state for a in term_alerts(n, t))
        return terms, distinct([*audit.settled_alerts, *measured, *self.alerts])


def slot_for(checkpoints: Folder, data: Dataset, audit: AgentAudit, seed: int) -> Slot:
    """Named by the bars and by what each term pays too, which a spec's text does not settle."""
    reward = repr((audit.terms, audit.reward_scale))
    tape = data.environment.tape
    return Slot.within(checkpoints, to_toml(data.spec), seed, data.spans, tape, reward)


def train(
    data: Dataset,
    audit: AgentAudit,
    seed: int,
    watch: Watcher = unwatched,
    progress: Progress = quiet,
    slot: Slot | None = None,
) -> Trained:
    """Go on from whatever `slot` holds, and leave the finished training there."""
    began, agent, env, spans = time.perf_counter(), data.spec.agent, data.environment, data.spans
    edges = histogram_edges(data.moves[spans.training.rows])
    dqn, slot = DQN.of(agent, env, spans.training, audit.reward_scale, edges, seed), slot or Slot()
    loop = dqn.start(agent, seed)
    stretch, best, log, spent = slot.latest(
        Course(Stretch(loop, 0, _NO_SUMS), loop.network, b"", 0)
    )
    log, ends = bytearray(log), _epoch_ends(int(dqn.rounds), agent.epochs)
    with Workers(1) as background:
        compiling = background.submit(_validate, best, data)
        if stretch.rounds < dqn.rounds:
            loop = jax.block_until_ready(run_rounds(dqn, stretch.loop, *np.zeros(2, np.int32)))[0]
            stretch = stretch._replace(loop=loop)
        validation, _ = compiling.result()
    epochs = read_epochs(bytes(log))
    for epoch in epochs:
        watch(epoch)
    compiled, highest = time.perf_counter(), _best(epochs).validation_reward if epochs else -np.inf

    def seconds() -> float:
        return float(spent) + time.perf_counter() - compiled

    # Each stretch is reviewed while the next one trains, so the loop never waits for Python.
    review, stretches = _Review(dqn, data, audit, ends, stretch), _stretches(dqn, stretch, ends)
    for stretch, ended in ahead(review, stretches, threads=1):
        if ended:
            epoch, greedy = ended
            epochs.append(epoch)
            log += epoch.line()
            if epoch.validation_reward >= highest:
                best, validation, highest = stretch.loop.network, greedy, epoch.validation_reward
            watch(epoch)
        slot.offer(Course(stretch, best, log, seconds()))
        progress("Training", stretch.rounds / int(dqn.rounds))
    # Nothing more is learned from the replay, which is nearly all of a checkpoint.
    stretch = stretch._replace(loop=stretch.loop._replace(replay=np.zeros(0, np.float32)))
    course = jax.device_get(Course(stretch, best, log, seconds()))
    slot.keep(course)
    return Trained(course, validation, epochs, {"compile": compiled - began, "train": seconds()})


def _validate(network: QNetwork, data: Dataset) -> tuple[Play, float]:
    greedy = play(network, data.environment, data.spans.validation)
    return greedy, total_reward(data.environment, data.spans.validation, greedy)


def _best(epochs: list[Epoch]) -> Epoch:
    return max(epochs, key=lambda epoch: (epoch.validation_reward, epoch.epoch))


def _epoch_ends(rounds: int, epochs: int) -> list[int]:
    count = min(epochs, rounds)
    return [rounds * number // count for number in range(1, count + 1)]


def _stretches(dqn: DQN, after: Stretch, ends: list[int]) -> Iterator[Stretch]:
    """Each has its own sums alone, and may still be running."""
    loop, done, _ = after
    work = WIDTH * dqn.batch * optax.tree.size(loop.network)
    longest = max(min(_EXACT_STEPS // dqn.round_steps, _WORK // work), 1)
    for stop in ends:
        while done < stop:
            end = min(int(done) + longest, stop)
            loop, met, made = run_rounds(dqn, loop, np.int32(done), np.int32(end))
            done = end
            yield Stretch(loop, done, (met, made))


@dataclasses.dataclass
class _Review:
    """Given the stretches in order, adds up their sums and validates each epoch that ends."""

    dqn: DQN
    data: Dataset
    audit: AgentAudit
    ends: list[int]
    last: Stretch

    def __call__(self, stretch: Stretch) -> tuple[Stretch, tuple[Epoch, Play] | None]:
        data, number = self.data, bisect.bisect_left(self.ends, stretch.rounds) + 1
        so_far = _NO_SUMS if self.last.rounds in self.ends else self.last.sums
        met, made = jax.tree.map(lambda a, b: a + np.asarray(b, float), so_far, stretch.sums)
        _require_finite(number, made.loss, made.norm)
        stretch = self.last = stretch._replace(sums=(met, made))
        if stretch.rounds < self.ends[number - 1]:
            return stretch, None
        greedy, reward = _validate(stretch.loop.network, data)
        _require_finite(number, greedy.largest.max(), reward)
        epoch = Epoch.of(self.dqn, number, stretch.rounds, met, made, greedy, reward)
        due = number % data.spec.agent.histogram_every == 0 or number == len(self.ends)
        alerts = list(_alerts(epoch, data, self.audit))
        histogram = epoch.histogram if due else None
        return stretch, (dataclasses.replace(epoch, histogram=histogram, alerts=alerts), greedy)


def _require_finite(epoch: int, *figures: Any) -> None:
    if not np.isfinite(figures).all():
        raise TrainingError(
            f"training stopped in epoch {epoch}, where the loss, the gradient or Q became NaN "
            "or infinite; lower agent.learning_rate, and check any reward term of your own"
        )


def _alerts(epoch: Epoch, data: Dataset, audit: AgentAudit) -> Iterator[Alert]:
    for term in data.environment.terms:
        rate = epoch.terms[term.name].activation
        if audit.terms[term.name].follows_state and term.healthy.status(rate) in ("dead", "rare"):
            message = f"In epoch {epoch.epoch}, {term.name} could fire on {percent(rate)} of steps."
            yield Alert("quiet", term.name, "warning", message)
    yield from takeover_alerts(epoch.greedy_actions)
    yield from drift_alerts(epoch.q_max, audit.largest_reward, data.spec.agent.discount)
