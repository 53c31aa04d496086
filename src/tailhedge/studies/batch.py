"""Many runs at once, in this process or on a cluster, none of them done twice."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tailhedge.checkpoints import Folder, fingerprint
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.errors import TrainingError
from tailhedge.hedging.problem import Problem
from tailhedge.jobs import side_by_side
from tailhedge.spec.files import to_toml
from tailhedge.storage import HEADER
from tailhedge.studies.fit import fit
from tailhedge.studies.run import Run, scored
from tailhedge.studies.spec import Spec


def batch(
    problems: Sequence[Problem],
    *,
    device: str = "auto",
    cluster: str | None = None,
    checkpoints: Folder = None,
    progress: Progress = quiet,
    stream: Stream = Stream.TEST,
) -> list[Run]:
    """`run` for each problem or spec, in order.

    `cluster` is a Dask scheduler's address. Runs are kept in `checkpoints` as they finish, and a
    later call with that folder opens them in place of training again.
    """
    specs = [Spec.of(problem).resolved() for problem in problems]
    # A spec's text does not tell apart two objects of a user's class, but their places do.
    names = [fingerprint(to_toml(spec), index, stream.name) for index, spec in enumerate(specs)]
    kept = [Path(checkpoints) / name for name in names] if checkpoints else []
    runs = {
        index: Run.load(folder, **{f.name: getattr(spec, f.name) for f in dataclasses.fields(spec)})
        for index, (spec, folder) in enumerate(zip(specs, kept, strict=False))
        if (folder / HEADER).exists()
    }
    left = [index for index in range(len(specs)) if index not in runs]
    local = None if cluster else checkpoints

    def solve(job: tuple[str, Spec], progress: Progress) -> Run:
        label, spec = job
        try:
            return scored(lambda: fit(spec, progress, checkpoints=local), device, progress, stream)
        except TrainingError as error:
            raise TrainingError(f"{label}: {error}") from None

    def keep(place: int, run: Run) -> None:
        runs[left[place]] = run
        if kept:
            run.save(kept[left[place]])

    jobs = [(f"run {index + 1} of {len(specs)}", specs[index]) for index in left]
    side_by_side(solve, jobs, "Training", progress, cluster, keep)
    return [runs[index] for index in range(len(specs))]
