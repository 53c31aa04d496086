"""The trainings of a sweep, in this process or on a cluster, none of them done twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tailhedge.agent.alerts import Alert
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.metrics import Epoch
from tailhedge.agent.scoring import AgentScore, Record
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.terms import TermAudit
from tailhedge.agent.training import Course, train
from tailhedge.checkpoints import Slot
from tailhedge.compute.devices import on_device
from tailhedge.compute.progress import Progress
from tailhedge.data import Prices
from tailhedge.jobs import side_by_side


@dataclass(frozen=True, repr=False)
class Job:
    """One seed at one point. It carries its bars, so that a worker needs no file."""

    spec: AgentSpec
    prices: Prices
    audit: AgentAudit
    seed: int
    device: str
    slot: Slot


class Solved(NamedTuple):
    kept: Epoch
    terms: dict[str, TermAudit]
    alerts: list[Alert]
    scores: dict[str, AgentScore]
    """On the validation span."""
    course: Course


def solve_all(jobs: Sequence[Job], cluster: str | None, progress: Progress) -> list[Solved]:
    """In order. Only this process touches checkpoints, so it takes the jobs that have one."""
    away = [index for index, job in enumerate(jobs) if cluster and not job.slot.filled]
    here = sorted(set(range(len(jobs))) - set(away))

    def keep(place: int, solved: Solved) -> None:
        jobs[away[place]].slot.keep(solved.course)

    sent = [replace(jobs[index], slot=Slot()) for index in away]
    solved = side_by_side(_solve, sent, "Sweeping", progress, cluster, keep)
    solved += side_by_side(_solve, [jobs[index] for index in here], "Sweeping", progress)
    by_index = dict(zip(away + here, solved, strict=True))
    return [by_index[index] for index in range(len(jobs))]


def _solve(job: Job, progress: Progress) -> Solved:
    with on_device(job.device):
        data = Dataset.of(job.spec, job.prices)
        # A new slot, so that time spent in the queue does not count as work to be saved.
        trained = train(data, job.audit, job.seed, progress=progress, slot=Slot(job.slot.file))
        record = Record.of(data, data.spans.validation, trained.validation.position)
        return Solved(
            trained.kept, *trained.judge(data, job.audit), record.scores(), trained.course
        )
