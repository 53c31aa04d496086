"""A run: fit, then score every strategy once on the same unseen test paths."""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from tailhedge import storage
from tailhedge.checkpoints import Folder
from tailhedge.compute.devices import on_device
from tailhedge.compute.streams import Stream
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.scoring import Score, Totals
from tailhedge.studies import saved
from tailhedge.studies.advice import Advice, advise
from tailhedge.studies.fit import Fit, Progress, fit, quiet
from tailhedge.studies.spec import Spec


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """The frozen strategies, and how each did on the test paths."""

    fit: Fit
    results: dict[str, Totals]
    seconds: dict[str, float]
    device: str
    versions: dict[str, str]
    seeds: dict[str, Any] | None = None
    """The spread across training seeds, if the run was repeated."""
    advice: Advice | None = None
    """Which of `learned` and `robust` to trade, if the run has both."""

    @property
    def spec(self) -> Spec:
        return self.fit.spec

    @property
    def premium(self) -> float:
        """The book's fair value, received at the start; negative if the book is bought."""
        return self.fit.premium.value

    @functools.cached_property
    def scores(self) -> dict[str, Score]:
        return {name: Score.of(result, self.spec.risk) for name, result in self.results.items()}

    @property
    def price(self) -> float | None:
        """The charge today at which the learned hedge's risk is zero."""
        if not self.spec.risk.cash_invariant:
            return None
        discount = math.exp(-self.spec.market.rate * self.spec.schedule.horizon)
        return self.premium + discount * self.scores["learned"].risk

    def positions(self, paths: Any, strategy: str = "learned") -> np.ndarray:
        """Positions of shape (paths, steps, hedge instruments) on your own paths."""
        return self.fit.positions(paths, strategy)

    def at(self, values: Mapping[str, float], device: str = "auto") -> Run:
        """A policy trained over ranges, scored at another point: `{"book.0.strike": 95}`."""
        return scored(lambda: self.fit.at(values), device, quiet)

    def table(self) -> pd.DataFrame:
        """One row of scores for each strategy."""

        return pd.DataFrame.from_dict(self.summary()["strategies"], orient="index")

    def summary(self) -> dict[str, Any]:
        """What `tailhedge run --json` prints."""
        return {
            "premium": self.premium,
            "price": self.price,
            "strategies": {name: dataclasses.asdict(s) for name, s in self.scores.items()},
            "test_paths": self.spec.test_paths,
            "seed": self.spec.seed,
            **self.fit.summary(),
            "advice": self.advice and self.advice.summary(),
            "seconds": self.seconds,
            "device": self.device,
            "versions": self.versions,
        } | ({"seeds": self.seeds} if self.seeds else {})

    def save(self, out: str | os.PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Save to a folder, by default a new one under `runs/`, and give its path."""
        folder = storage.claim_folder(out, overwrite)
        saved.write(folder, self.fit, self.results, self.summary(), overwrite)
        return folder

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **own: Any) -> Self:
        """Open a saved run. Hand over any objects of your own that it used: `market=...`."""
        fitted, results, summary = saved.read(folder, own)
        recorded = (summary[key] for key in ("seconds", "device", "versions"))
        advice = summary.get("advice") and Advice.from_risks(summary["advice"]["risks"])
        return dataclasses.replace(
            cls(fitted, results, *recorded), seeds=summary.get("seeds"), advice=advice
        )

    def __repr__(self) -> str:
        risks = ", ".join(f"{name} {score.risk:.4g}" for name, score in self.scores.items())
        return f"<Run: {self.spec.risk.label} of {risks}>"


load = Run.load


def run(
    problem: Problem,
    *,
    device: str = "auto",
    checkpoints: Folder = None,
    progress: Progress = quiet,
    **keys: Any,
) -> Run:
    """Train and score a problem or a spec.

    `keys` replace top-level spec keys: `seed`, `policy`, `training`, `evaluation` and so on.
    Training is saved to the folder `checkpoints` as it goes, and a later call goes on from there.
    """
    spec = Spec.of(problem, **keys)
    return scored(lambda: fit(spec, progress, checkpoints=checkpoints), device, progress)


def scored(
    fitting: Callable[[], Fit], device: str, progress: Progress, stream: Stream = Stream.TEST
) -> Run:
    began = time.perf_counter()
    with on_device(device) as platform:
        fitted = fitting()
        advice = advise(fitted)
        results = fitted.simulate(stream, fitted.spec.test_paths, progress)
    seconds = fitted.seconds | {"total": time.perf_counter() - began}
    return Run(fitted, results, seconds, platform, storage.versions(), advice=advice)
