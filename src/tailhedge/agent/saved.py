"""The files of a saved agent. Those of a fold before the last have its number in front."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from tailhedge import storage
from tailhedge.agent import migrations
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.environment import count_own_inputs
from tailhedge.agent.features import Scaling
from tailhedge.agent.metrics import read_epochs
from tailhedge.agent.network import QNetwork
from tailhedge.agent.results import FoldAgent, Results
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.trader import Trader
from tailhedge.checkpoints import METRICS
from tailhedge.spec.files import to_toml

KIND = "agent"
FORMAT = 2


def write(
    out: Path,
    agents: Sequence[FoldAgent],
    summary: Mapping[str, Any],
    bars: pd.DataFrame,
    overwrite: bool,
) -> None:
    *earlier, last = agents
    with storage.writing(out, KIND, FORMAT, overwrite) as folder:
        (folder / "spec.toml").write_bytes(to_toml(last.trader.spec).encode())
        storage.write_json(folder / "summary.json", summary)
        bars.to_parquet(folder / "test.parquet")
        _write_agent(folder, "", last)
        for number, agent in enumerate(earlier, 1):
            storage.write_json(folder / f"fold-{number}-audit.json", agent.audit.summary())
            _write_agent(folder, f"fold-{number}-", agent)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Give the fields of an `AgentRun`."""
    folder = storage.SavedFolder(path, KIND, FORMAT)
    spec = AgentSpec.from_table(folder.toml("spec.toml"))
    summary, bars = folder.json("summary.json"), pd.read_parquet(folder.file("test.parquet"))
    if folder.format == 1:
        summary = migrations.upgrade_summary(summary, spec, bars)
        bars = migrations.upgrade_bars(bars, summary, spec)
    prefixes = [f"fold-{number}-" for number in range(1, summary["folds_kept"])]
    agents = [_read_agent(folder, p, spec, folder.json(f"{p}audit.json")) for p in prefixes]
    agents.append(_read_agent(folder, "", spec, summary["audit"]))
    return vars(TypeAdapter(Results).validate_python(summary)) | {"agents": agents, "bars": bars}


def _write_agent(folder: Path, prefix: str, agent: FoldAgent) -> None:
    trader = agent.trader
    scales = trader.scaling._asdict() | {"reward": trader.reward_scale, "spacing": trader.spacing}
    weights = storage.named_arrays(trader.network)
    (folder / f"{prefix}{METRICS}").write_bytes(b"".join(epoch.line() for epoch in agent.epochs))
    storage.write_arrays(folder / f"{prefix}weights.safetensors", weights)
    storage.write_arrays(folder / f"{prefix}scaling.safetensors", scales)


def _read_agent(
    folder: storage.SavedFolder, prefix: str, spec: AgentSpec, audited: Mapping[str, Any]
) -> FoldAgent:
    audit = TypeAdapter(AgentAudit).validate_python(audited)
    scales = folder.arrays(f"{prefix}scaling.safetensors")
    inputs = len(scales["mean"]) + count_own_inputs(spec.agent.position_rule, spec.reward.memory)
    skeleton = QNetwork.of(spec.agent, inputs, np.random.default_rng(0))
    trader = Trader(
        spec=spec,
        network=storage.restore_arrays(skeleton, folder.arrays(f"{prefix}weights.safetensors")),
        scaling=Scaling(scales["mean"], scales["std"]),
        reward_scale=float(scales["reward"]),
        spacing=float(scales["spacing"]),
        cadences=audit.cadences,
    )
    return FoldAgent(trader, audit, read_epochs(folder.file(f"{prefix}{METRICS}").read_bytes()))
