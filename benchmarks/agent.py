"""The agent: its speed beside stable-baselines3's DQN, sweeps, memory, and what it learns."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command, parser, peer, row, table
from scipy.signal import lfilter

import tailhedge as th
from tailhedge.agent.dataset import Dataset
from tailhedge.data.wording import count
from tailhedge.spec.files import to_toml
from tailhedge.spec.overrides import parse_overrides

COST = 0.00002
PEER_STEPS = 6_000
SEEDS = 10


def ar1_bars(size: int, coefficient: float = 0.3, seed: int = 0) -> pd.DataFrame:
    shocks = np.random.default_rng(seed).normal(0, 0.001, size)
    close = 100 * np.exp(lfilter([1], [1, -coefficient], shocks).cumsum())
    times = pd.date_range("2020-01-01", periods=size, freq="min", name="time")
    return pd.DataFrame({"close": close}, times)


def saved(spec: th.AgentSpec, bars: pd.DataFrame, folder: Path) -> list[object]:
    """The arguments of a command that reads this spec and these bars from files."""
    bars.to_csv(folder / "bars.csv")
    (folder / "spec.toml").write_text(to_toml(spec.changed({"history.prices": "bars.csv"})))
    return [folder / "spec.toml", f"--out={folder / 'run'}", "--overwrite"]


def speed(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    """At the same network, batch and updates per step. The peer has its best count of threads."""
    bars = ar1_bars(60_000)
    runs = [th.train_agent(spec, prices=bars, seed=seed) for seed in range(3)]
    ours = statistics.median(run.steps_per_second for run in runs)
    data = Dataset.of(spec, spec.history.read(bars))
    rows, tape = data.spans.training.rows, folder / "tape.npz"
    np.savez(tape, features=data.environment.tape.features[rows], moves=data.moves[rows])
    job = {
        "tape": str(tape),
        "agent": spec.agent.to_table(),
        "cost": spec.costs.proportional,
        "reward_scale": runs[0].audit.reward_scale,
        "steps": PEER_STEPS,
    }
    rival = peer(peers, "sb3_dqn.py", job).json
    table("", "steps a second", "tailhedge's lead")
    row(f"tailhedge, after {runs[0].seconds['compile']:.1f} s of compiling", f"{ours:,.0f}", "")
    for width, theirs in rival["steps_per_second"].items():
        name = f"stable-baselines3 {rival['version']}, {count(int(width), 'environment')}"
        row(name, f"{theirs:,.0f}", f"{ours / theirs:.1f}x")


def sweep(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    bars, costs = ar1_bars(60_000), [COST * (1 + index) for index in range(16)]
    files = saved(spec, bars, folder)

    def in_python(values: list[float]) -> float:
        began = time.perf_counter()
        th.sweep_agent(spec, {"costs.proportional": values}, prices=bars)
        return time.perf_counter() - began

    def as_command(values: list[float]) -> float:
        over = f"--over=costs.proportional={','.join(map(str, values))}"
        return command("agent", "sweep", *files, over, cache=str(folder)).seconds

    table("sweep", "1 trial", "16 trials", "ratio")
    for name, seconds in {"command, warm cache": as_command, "Python, compiled": in_python}.items():
        seconds(costs[:1])
        one, sixteen = seconds(costs[:1]), seconds(costs)
        row(name, f"{one:.1f} s", f"{sixteen:.1f} s", f"{sixteen / one:.1f}x")


def memory(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    table("bars in a CSV file", "cold command", "peak memory")
    for size in (60_000, 1_000_000):
        cold = command("agent", "train", *saved(spec, ar1_bars(size), folder))
        row(f"{size:,}", f"{cold.seconds:.1f} s", f"{cold.megabytes:.0f} MB")


def learning(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    table("seed", "AR(1): share of what the last return's sign earns", "random walk: edge claimed")
    for seed in range(SEEDS):
        bars = ar1_bars(60_000, seed=seed)
        run = th.train_agent(spec, prices=bars, seed=seed)
        sign = np.sign(bars["close"].diff().shift())[run.bars.index]
        traded = np.abs(np.diff(sign, prepend=0, append=0)).sum()
        rule = (sign * run.bars["move"]).sum() - spec.costs.proportional * traded
        walk = th.train_agent(spec, prices=ar1_bars(60_000, 0, seed), seed=seed)
        row(seed, f"{run.strategies['learned'].net_return / rule:.0%}", walk.edge)


def main() -> None:
    # Memory goes first, since a child's peak starts from its parent's size.
    parts = {part.__name__: part for part in (memory, speed, sweep, learning)}
    options = parser(__doc__, peers=True)
    options.add_argument("--only", nargs="+", choices=parts, default=parts)
    options.add_argument("--set", action="append", metavar="KEY=VALUE", help="set a spec key")
    given = options.parse_args()
    spec = th.AgentSpec(costs=th.Costs(COST)).changed(parse_overrides(given.set))
    with tempfile.TemporaryDirectory() as folder:
        for name, part in parts.items():
            if name in given.only:
                part(spec, Path(folder), given.peers)


if __name__ == "__main__":
    main()
