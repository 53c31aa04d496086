"""What a sweep of the agent found, in memory and on disk."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import TypeAdapter

from tailhedge import storage
from tailhedge.agent import migrations
from tailhedge.agent.alerts import Alert
from tailhedge.agent.scoring import AgentScore
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.terms import TermAudit
from tailhedge.agent.trends import SeedNoise, Trend, find_trends
from tailhedge.agent.trial_log import Entry, TrialLog
from tailhedge.spec.files import to_toml

KIND = "agent-sweep"
FORMAT = 2


@dataclasses.dataclass(frozen=True)
class Trial:
    """One point of the grid, from the first seed."""

    value: Any
    """With several keys, a value for each."""
    strategies: dict[str, AgentScore]
    actions: dict[str, float]
    terms: dict[str, TermAudit]
    q_spread: float
    means: dict[str, float | None]
    """Over all the seeds: the penalty's activation, the HOLD share, Q-spread and the scores."""
    seeds: dict[str, Any] | None
    alerts: list[Alert]


@dataclasses.dataclass(frozen=True, repr=False)
class AgentSweep:
    spec: AgentSpec
    keys: list[str]
    rows: list[Trial]
    seconds: dict[str, float]
    device: str
    versions: dict[str, str]
    compounded: bool = True
    """Whether the scores are an account's. Those saved up to 0.2.0 sum position times move."""
    seed_noise: SeedNoise | None = None
    tried: Sequence[Entry] = ()
    """What saving the sweep adds to the trials on record."""

    @property
    def points(self) -> list[dict[str, Any]]:
        """Each row's value of each key."""
        return [row.value if len(self.keys) > 1 else {self.keys[0]: row.value} for row in self.rows]

    @property
    def trends(self) -> dict[str, dict[str, Trend]]:
        """For each key of two or more numbers, tell how each figure moves as that key rises."""
        seeds = min(len(row.seeds["rows"]) if row.seeds else 1 for row in self.rows)
        return find_trends(self.points, [row.means for row in self.rows], self.seed_noise, seeds)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.points).join(pd.DataFrame([row.means for row in self.rows]))

    def summary(self) -> dict[str, Any]:
        """What `tailhedge agent sweep --json` prints."""
        return {
            "keys": self.keys,
            "rows": [dataclasses.asdict(row) for row in self.rows],
            "compounded": self.compounded,
            "trends": self.trends,
            "seed_noise": self.seed_noise and dataclasses.asdict(self.seed_noise),
            "seed": self.spec.seed,
            "seconds": self.seconds,
            "device": self.device,
            "versions": self.versions,
        }

    def save(self, out: str | os.PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Save the spec and the summary, by default under `runs/`, and give the folder."""
        claimed = storage.claim_folder(out, overwrite)
        for entry in self.tried:
            TrialLog(claimed.parent).add(entry)
        with storage.writing(claimed, KIND, FORMAT, overwrite) as folder:
            (folder / "spec.toml").write_bytes(to_toml(self.spec).encode())
            storage.write_json(folder / "summary.json", self.summary())
        return claimed

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a saved sweep. It needs no prices."""
        saved = storage.SavedFolder(folder, KIND, FORMAT)
        spec = AgentSpec.from_table(saved.toml("spec.toml"))
        summary = saved.json("summary.json")
        if saved.format == 1:
            summary = migrations.upgrade_sweep(summary)
        rows = TypeAdapter(list[Trial]).validate_python(summary["rows"])
        names = "keys", "seconds", "device", "versions", "compounded"
        plain = {name: summary[name] for name in names}
        noise = summary["seed_noise"] and SeedNoise(**summary["seed_noise"])
        return cls(spec=spec, rows=rows, seed_noise=noise, **plain)

    def __repr__(self) -> str:
        return f"<AgentSweep of {len(self.rows)} trials over {', '.join(self.keys)}>"


load_agent_sweep = AgentSweep.load
