"""A finished backtest: its fits, and how each strategy did in each episode."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tailhedge import storage
from tailhedge.backtesting.evidence import Gap, disjoint, gaps, tail_of
from tailhedge.backtesting.learning import Candidate, Learned, Validation
from tailhedge.backtesting.periods import Period
from tailhedge.backtesting.replay import WATCHED, Episodes
from tailhedge.backtesting.rule import Shrinkage
from tailhedge.backtesting.spec import BacktestSpec
from tailhedge.compute.streams import Stream
from tailhedge.hedging.scoring import Score, Totals
from tailhedge.markets.timeline import Timeline
from tailhedge.spec.files import to_toml
from tailhedge.spec.part import check_same
from tailhedge.studies import saved
from tailhedge.studies.fit import Fit
from tailhedge.studies.old_specs import upgraded

KIND = "backtest"
FORMAT = 2


@dataclasses.dataclass(frozen=True, repr=False)
class Backtest:
    spec: BacktestSpec
    line: Timeline
    fits: dict[Period, Learned]
    episodes: Episodes
    results: dict[str, Totals]
    held: dict[str, np.ndarray]
    """The positions of delta, the rule and the learned hedge: (episodes, steps, instruments)."""
    seconds: dict[str, float]
    device: str
    versions: dict[str, str]
    seeds: dict[str, Any] | None = None
    """The spread across training seeds, if there were several."""

    @property
    def fit(self) -> Fit:
        """The latest."""
        return self.fits[max(self.fits)].fit

    @functools.cached_property
    def scores(self) -> dict[str, Score]:
        return {name: Score.of(result, self.spec.risk) for name, result in self.results.items()}

    @functools.cached_property
    def gaps(self) -> dict[str, dict[str, Gap]]:
        """The learned hedge less each baseline, by statistic."""
        losses = {name: -self.results[name].pnl for name in WATCHED}
        # One seed for all, so that a verdict changes only if the P&L does.
        generator = Stream.STUDY.generator(0)
        return gaps(losses, self.spec.risk, self.episodes.starts, self.episodes.ends, generator)

    @property
    def verdict(self) -> dict[str, str]:
        return {name: found["risk"].verdict for name, found in self.gaps.items()}

    @property
    def independent(self) -> dict[str, int]:
        """How many episodes, and of the learned hedge's tail, have no step in common."""
        starts, ends = self.episodes.starts, self.episodes.ends
        tail = tail_of(-self.results["learned"].pnl, self.spec.risk.tail_share)
        return {
            "episodes": disjoint(starts, ends),
            "tail_episodes": len(tail),
            "in_tail": disjoint(starts[tail], ends[tail]),
        }

    @property
    def dates(self) -> dict[str, np.ndarray]:
        """The `start` and `end` of each episode."""
        times = self.line.times.astype("M8[D]" if self.line.daily else "M8[us]")
        return {"start": times[self.episodes.starts], "end": times[self.episodes.ends]}

    def table(self) -> pd.DataFrame:
        """One row of scores for each strategy."""
        return pd.DataFrame.from_dict(self.figures(), orient="index")

    def figures(self) -> dict[str, dict[str, float]]:
        return {name: dataclasses.asdict(score) for name, score in self.scores.items()}

    def positions(self, paths: Any, strategy: str = "learned") -> np.ndarray:
        """The latest fit's positions on your own paths of `spot` and `volatility`."""
        return self.fit.positions(paths, strategy)

    def summary(self) -> dict[str, Any]:
        """What `tailhedge backtest --json` prints."""
        first, last = self.line.iso(self.episodes.starts[[0, -1]])
        return {
            "episodes": len(self.episodes.starts),
            "first_episode": first,
            "last_episode": last,
            "strategies": self.figures(),
            "verdict": self.verdict,
            "differences": {
                baseline: {name: dataclasses.asdict(gap) for name, gap in found.items()}
                for baseline, found in self.gaps.items()
            },
            "independent": self.independent,
            "volatility": self.line.basis,
            "marks": self.episodes.marks,
            "fits": [self._describe(period, learned) for period, learned in self.fits.items()],
            "notes": list(self.line.notes),
            "seed": self.spec.seed,
            "seconds": self.seconds,
            "device": self.device,
            "versions": self.versions,
        } | ({"seeds": self.seeds} if self.seeds else {})

    def _describe(self, period: Period, learned: Learned) -> dict[str, Any]:
        validation = learned.validation
        return {
            "period": period._asdict(),
            "last_date": self.line.iso(period.first - 1),
            "shrinkage": learned.shrinkage._asdict(),
            "trust": learned.trust,
            "validation": validation
            and {
                "first": validation.first,
                "first_date": self.line.iso(validation.first),
                "candidates": [candidate._asdict() for candidate in validation.candidates],
            },
            **learned.fit.summary(),
        }

    def save(self, out: str | os.PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Save to a folder, by default a new one under `runs/`, and give its path.

        The folder holds the prices that were used, so it opens without the files.
        """
        out, line, episodes = storage.claim_folder(out, overwrite), self.line, self.episodes
        arrays = {
            "line": {
                "times": line.times.view(np.int64),
                "price": line.price,
                "volatility": line.volatility,
            },
            "episodes": {"starts": episodes.starts, "ends": episodes.ends},
            "pnl": {name: result.pnl for name, result in self.results.items()},
            "held": self.held,
        }
        weights = {
            str(period.first): storage.named_arrays(each.fit.policy)
            for period, each in self.fits.items()
        }
        with storage.writing(out, KIND, FORMAT, overwrite) as folder:
            (folder / "spec.toml").write_bytes(to_toml(self.spec).encode())
            storage.write_json(folder / "summary.json", self.summary())
            storage.write_arrays(folder / "weights.safetensors", storage.named_arrays(weights))
            storage.write_arrays(folder / "episodes.safetensors", storage.named_arrays(arrays))
        return out

    @classmethod
    def load(cls, path: str | os.PathLike[str], **own: Any) -> Self:
        """Open a saved backtest. Hand over any objects of your own that it used: `book=...`."""
        folder = storage.SavedFolder(path, KIND, FORMAT)
        summary = folder.json("summary.json")
        table = upgraded(folder.toml("spec.toml"), summary["versions"])
        spec = BacktestSpec.from_table({**table, **own})
        for key in own.keys() & {"book", "hedges", "costs", "risk", "limits", "schedule"}:
            check_same(key, getattr(spec, key), table.get(key))
        arrays, weights = (folder.arrays(f"{x}.safetensors") for x in ("episodes", "weights"))
        bars = storage.arrays_under("line", arrays)
        bars["times"] = bars["times"].view("M8[us]")
        line = Timeline(**bars, basis=summary["volatility"], notes=tuple(summary["notes"]))

        def restore(record: dict[str, Any]) -> Learned:
            first = record["period"]["first"]
            run, validation = spec.on(line[:first], len(line)), record["validation"]
            run = run.replace(policy=run.policy.resolved(run))
            own = storage.arrays_under(str(first), weights)
            return Learned(
                saved.restore(run, record | {"seconds": summary["seconds"]}, own),
                Shrinkage(**record["shrinkage"]),
                record["trust"],
                validation
                and Validation(
                    validation["first"], tuple(Candidate(**x) for x in validation["candidates"])
                ),
            )

        return cls(
            spec,
            line,
            {Period(**record["period"]): restore(record) for record in summary["fits"]},
            Episodes(**storage.arrays_under("episodes", arrays), marks=summary["marks"]),
            saved.totals(storage.arrays_under("pnl", arrays), summary),
            storage.arrays_under("held", arrays),
            *map(summary.get, ("seconds", "device", "versions", "seeds")),
        )

    def __repr__(self) -> str:
        risks = ", ".join(f"{name} {score.risk:.4g}" for name, score in self.scores.items())
        return f"<Backtest: {self.spec.risk.label} of {risks}>"


load_backtest = Backtest.load
