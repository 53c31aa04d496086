"""A run of the agent: audit, train, and score once on the later test span."""

import dataclasses
import functools
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tailhedge import storage
from tailhedge.agent import saved
from tailhedge.agent.alerts import Alert, distinct
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.deflation import CONFIDENCE, Trials
from tailhedge.agent.holding import holding_alerts
from tailhedge.agent.inputs import is_input_fault, leak_alerts
from tailhedge.agent.live import LiveLog
from tailhedge.agent.metrics import Epoch
from tailhedge.agent.play import Play, action_shares, play
from tailhedge.agent.results import Fold, FoldAgent, Results
from tailhedge.agent.scoring import Record, seed_spread
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.tape import Span
from tailhedge.agent.trader import Decision, Trader
from tailhedge.agent.training import Trained, Watcher, slot_for, train, unwatched
from tailhedge.agent.trial_log import TrialLog, agent_id
from tailhedge.checkpoints import Folder
from tailhedge.compute.devices import on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.errors import InputError
from tailhedge.jobs import side_by_side


@dataclasses.dataclass(frozen=True, repr=False)
class AgentRun(Results):
    """The results, with each fold's agent. `trader`, `audit` and `epochs` are the last fold's."""

    agents: list[FoldAgent]
    bars: pd.DataFrame
    """By time of decision: the action, position and move, its end, and each net return."""
    tried: Sequence[str] = ()
    """The agents that `trials` counts. A run that was loaded has none, and is not counted again."""

    @property
    def trader(self) -> Trader:
        return self.agents[-1].trader

    @property
    def audit(self) -> AgentAudit:
        return self.agents[-1].audit

    @property
    def epochs(self) -> list[Epoch]:
        return self.agents[-1].epochs

    @property
    def spec(self) -> AgentSpec:
        return self.trader.spec

    def act(self, prices: Any, position: float, recent: Sequence[str] | None = None) -> Decision:
        """The greedy action after the last bar of a file or a frame; see `Trader.act`."""
        return self.trader.act(prices, position, recent)

    def fold(self, number: int) -> FoldAgent:
        """Give the agent of a fold, counting from 1."""
        kept = range(len(self.folds) - len(self.agents) + 1, len(self.folds) + 1)
        if number not in kept:
            raise InputError(
                f"this run has the agents of folds {kept[0]} to {kept[-1]}, not {number}"
            )
        return self.agents[kept.index(number)]

    def counted_in(self, log: TrialLog) -> Self:
        """Record this run's trials, and judge its edge against all those on the same bars."""
        if not (self.trials and self.tried):
            return self
        tried = log.tally(self.tried, self.bars.set_index("end")["move"])
        trials, alerts = Trials.of(self.trials.leads, len(tried)), self.alerts
        if not log.writable:
            message = f"{log.file} cannot be written, so later runs will not count this one."
            alerts = distinct([*alerts, Alert("uncounted", "", "warning", message)])
        edge = self.edge and trials.deflated_sharpe >= CONFIDENCE
        return dataclasses.replace(self, tried=tried, trials=trials, edge=edge, alerts=alerts)

    def table(self) -> pd.DataFrame:
        """One row of test scores for each strategy."""
        return pd.DataFrame.from_dict(self.summary()["strategies"], orient="index")

    def summary(self) -> dict[str, Any]:
        """What `tailhedge agent train --json` prints."""
        results = Results(*(getattr(self, field.name) for field in dataclasses.fields(Results)))
        kept = {"folds_kept": len(self.agents), "audit": self.audit.summary()}
        return dataclasses.asdict(results) | kept

    def save(self, out: str | os.PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Save to a folder, by default a new one under `runs/`, and give its path.

        From then on the verdict also counts the trials on record beside that folder.
        """
        folder = storage.claim_folder(out, overwrite)
        vars(self).update(vars(self.counted_in(TrialLog(folder.parent))))
        saved.write(folder, self.agents, self.summary(), self.bars, overwrite)
        return folder

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a saved agent. It needs neither its prices nor any reward term of your own."""
        return cls(**saved.read(folder))

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {s.net_return:.4g}" for name, s in self.strategies.items())
        alerts = "".join(f"; {' '.join(a.topic).strip()}" for a in self.alerts if a.level != "note")
        measure = "net return" if self.compounded else "position times move"
        return f"<AgentRun: {measure} of {scores}; {'an' if self.edge else 'no'} edge{alerts}>"


load_agent = AgentRun.load


def train_agent(
    spec: AgentSpec | None = None,
    *,
    prices: Any = None,
    force: bool = False,
    device: str = "auto",
    checkpoints: Folder = None,
    trials: Folder = None,
    tensorboard: Folder = None,
    progress: Progress = quiet,
    watch: Watcher = unwatched,
    alert: Callable[[Alert], None] = lambda alert: None,
    **keys: Any,
) -> AgentRun:
    """Audit, train and score. `prices`, a path or a frame, stands in for the spec's file.

    A dead reward term raises `DeadTermError` unless `force`. `watch` is given each epoch's
    metrics, and `alert` each kind of alert as soon as it is first raised. The folder `checkpoints`
    gets the metrics as they come, and all that a later call needs to go on to the same result.
    `trials` is a folder of runs whose trials count against an edge; without it, those of this
    process do. `tensorboard` is a folder for TensorBoard's events.
    `keys` set top-level spec keys: `costs`, `reward`, `agent`, `seed` and so on.
    """
    began, spec = time.perf_counter(), AgentSpec.of(spec, prices, **keys)
    bars, folds = spec.history.read(prices), spec.evaluation.folds
    plays: dict[int, list[Play]] = {seed: [] for seed in spec.seeds}
    tests, kept, faults, seconds, steps = [], [], [], np.zeros(2), 0
    raised, log, trial_log = set(), LiveLog(checkpoints, tensorboard, folds), TrialLog(trials)
    # A damaged log is refused before the work, and not after it.
    trial_log.entries()
    spacing = pd.Timedelta(bars.spacing).total_seconds() if bars.spacing else 0.0

    def announce(alerts: list[Alert]) -> None:
        for each in alerts:
            if each.topic not in raised:
                raised.add(each.topic)
                alert(each)

    def report(fold: int, epoch: Epoch) -> None:
        log.add(fold, epoch)
        watch(epoch)
        announce(epoch.alerts)

    def advance(fold: int, stage: str, done: float) -> None:
        progress(stage, (fold + done) / folds)

    with on_device(device) as platform, log.open():
        for fold in range(folds):
            data = Dataset.of(spec, bars, fold)
            audit = AgentAudit.of(data, candidates=spec.reward.judges_holds)
            audit.require_trainable(force)
            announce(audit.settled_alerts)
            progress("Training" if fold else "Compiling", fold / folds)
            told = functools.partial(report, fold), functools.partial(advance, fold)
            agents = _train_seeds(data, audit, *told, checkpoints)
            for trained, earlier in zip(agents, plays.values(), strict=True):
                so_far = _join(earlier) if earlier else None
                earlier.append(play(trained.network, data.environment, data.spans.test, so_far))
            first = agents[0]
            tests.append(data.spans.test)
            scales = data.scaling, audit.reward_scale, spacing
            trader = Trader(spec, first.network, *scales, audit.cadences)
            kept.append(FoldAgent(trader, audit, first.epochs))
            faults += [*filter(is_input_fault, audit.alerts), *leak_alerts(data)]
            seconds, steps = seconds + list(first.seconds.values()), steps + first.steps
        progress("Scoring", 1.0)
        span = Span(tests[0].start, tests[-1].stop)
        records = {seed: Record.of(data, span, _join(p).position) for seed, p in plays.items()}
        terms, alerts = first.judge(data, audit)
        announce([*alerts, *faults])
        alerts += [*faults, *holding_alerts(data, first.validation)]

    record, greedy = records[spec.seed], _join(plays[spec.seed])
    table = record.table(greedy.action)
    net = table[list(record.accounts)]
    parts = (net.iloc[t.start - span.start : t.stop - span.start] for t in tests)
    scores = {seed: each.scores() for seed, each in records.items()}
    described = (agent.audit.spans for agent in kept)
    run = AgentRun(
        strategies=scores[spec.seed],
        compounded=True,
        actions=action_shares(table["action"].to_numpy(), spec.agent.actions),
        against=record.leads(),
        edge=record.has_edge() and not faults,
        trials=Trials.of(record.sharpe_tests(), 1),
        terms=terms,
        q_spread=audit.reward_scale * float(greedy.spread.mean(dtype=float)),
        seeds=seed_spread(scores),
        folds=[Fold(s, part.sum().to_dict()) for s, part in zip(described, parts, strict=True)],
        alerts=distinct(alerts),
        kept_epoch=first.kept.epoch,
        steps=first.steps,
        steps_per_second=steps / float(seconds[1]),
        seconds=dict(zip(first.seconds, seconds.tolist(), strict=True))
        | {"total": time.perf_counter() - began},
        device=platform,
        versions=storage.versions(),
        agents=kept,
        bars=table,
        tried=[agent_id(trained.network) for trained in agents],
    )
    return run.counted_in(trial_log)


def _train_seeds(
    data: Dataset, audit: AgentAudit, watch: Watcher, progress: Progress, checkpoints: Folder
) -> list[Trained]:
    """The first seed trains alone, so that it is watched and timed; the rest share the cores."""

    def one(seed: int, progress: Progress, watch: Watcher = unwatched) -> Trained:
        return train(data, audit, seed, watch, progress, slot_for(checkpoints, data, audit, seed))

    first, *others = data.spec.seeds
    trained = one(first, progress, watch)
    return [trained, *side_by_side(one, others, "Other seeds", progress)]


def _join(plays: list[Play]) -> Play:
    return Play(*map(np.concatenate, zip(*plays, strict=True)))
