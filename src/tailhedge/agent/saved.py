"""The files of a saved agent."""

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
from tailhedge.agent.metrics import Epoch, read_epochs
from tailhedge.agent.network import QNetwork
from tailhedge.agent.results import Results
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.trader import Trader
from tailhedge.checkpoints import METRICS
from tailhedge.spec.files import to_toml

KIND = "agent"
FORMAT = 2


def write(
    out: Path,
    trader: Trader,
    summary: Mapping[str, Any],
    epochs: Sequence[Epoch],
    bars: pd.DataFrame,
    overwrite: bool,
) -> None:
    scales = trader.scaling._asdict() | {"reward": trader.reward_scale, "spacing": trader.spacing}
    with storage.writing(out, KIND, FORMAT, overwrite) as folder:
        (folder / "spec.toml").write_bytes(to_toml(trader.spec).encode())
        (folder / METRICS).write_bytes(b"".join(epoch.line() for epoch in epochs))
        storage.write_json(folder / "summary.json", summary)
        storage.write_arrays(folder / "weights.safetensors", storage.named_arrays(trader.network))
        storage.write_arrays(folder / "scaling.safetensors", scales)
        bars.to_parquet(folder / "test.parquet")


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of an `AgentRun`."""
    folder = storage.SavedFolder(path, KIND, FORMAT)
    spec = AgentSpec.from_table(folder.toml("spec.toml"))
    summary, scales = folder.json("summary.json"), folder.arrays("scaling.safetensors")
    bars = pd.read_parquet(folder.file("test.parquet"))
    if folder.format == 1:
        summary = migrations.upgrade_summary(summary, spec, bars)
        bars = migrations.upgrade_bars(bars, summary, spec)
    inputs = len(scales["mean"]) + count_own_inputs(spec.agent.position_rule, spec.reward.memory)
    skeleton = QNetwork.of(spec.agent, inputs, np.random.default_rng(0))
    network = storage.restore_arrays(skeleton, folder.arrays("weights.safetensors"))
    scaling = Scaling(scales["mean"], scales["std"])
    return vars(TypeAdapter(Results).validate_python(summary)) | {
        "trader": Trader(spec, network, scaling, float(scales["reward"]), float(scales["spacing"])),
        "audit": TypeAdapter(AgentAudit).validate_python(summary["audit"]),
        "epochs": read_epochs(folder.file(METRICS).read_bytes()),
        "bars": bars,
    }
