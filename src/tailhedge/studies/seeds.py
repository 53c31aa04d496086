"""The spread across training seeds, which intervals over paths do not cover."""

import dataclasses
import time

from tailhedge.compute.devices import on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.hedging.scoring import Score
from tailhedge.jobs import side_by_side
from tailhedge.spread import Figures, seeds_from, spread
from tailhedge.studies.fit import fit
from tailhedge.studies.run import Run


def repeat(run: Run, seeds: int, *, progress: Progress = quiet) -> Run:
    """The same run, with the spread over its own seed and those that follow it.

    Every seed is scored on the run's test paths, so the spread is that of training alone. The
    policy stays the first seed's: picking the best would be choosing on test paths.
    """
    spec, began = run.spec, time.perf_counter()
    others = seeds_from(spec.seed, seeds, fewest=2)[1:]

    def score(seed: int, progress: Progress) -> Figures:
        fitted = dataclasses.replace(fit(spec.replace(seed=seed), progress), spec=spec)
        results = fitted.simulate(Stream.TEST, spec.test_paths, progress)
        return {name: dataclasses.asdict(Score.of(r, spec.risk)) for name, r in results.items()}

    with on_device(run.device):
        figures = side_by_side(score, others, "Other seeds", progress)
    by_seed = {spec.seed: run.summary()["strategies"], **dict(zip(others, figures, strict=True))}
    seconds = run.seconds | {"total": run.seconds["total"] + time.perf_counter() - began}
    return dataclasses.replace(run, seeds=spread(by_seed), seconds=seconds)
