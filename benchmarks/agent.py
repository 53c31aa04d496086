"""The agent: its speed beside its peers, sweeps, memory, what it learns, and its verdict."""

import functools
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command, parser, peer, row, table
from scipy.signal import lfilter

import tailhedge as th
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.scoring import Record
from tailhedge.data.wording import count
from tailhedge.spec.files import to_toml
from tailhedge.spec.overrides import parse_overrides

COST = 0.00002
PEER_STEPS = 6_000
SEEDS = 10
BUDGETS = [256 * round(8 * 2 ** (half / 2)) for half in range(9)]
"""Counts of steps from 2,048 to 32,768, each about 1.4 times the last."""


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


def peer_job(spec: th.AgentSpec, bars: pd.DataFrame, folder: Path) -> dict[str, object]:
    """A peer gets the same features, moves, cost, reward scale and settings."""
    data, tape = Dataset.of(spec, spec.history.read(bars)), folder / "tape.npz"
    features, rows = np.asarray(data.environment.tape.features), data.spans.training.rows
    test = features[data.spans.test.rows]
    np.savez(tape, features=features[rows], moves=data.moves[rows], test=test)
    return {
        "tape": str(tape),
        "agent": spec.agent.to_table(),
        "cost": spec.costs.proportional,
        "reward_scale": th.audit_agent(spec, prices=bars).reward_scale,
    }


def share_of_sign_rule(spec: th.AgentSpec, bars: pd.DataFrame, positions: np.ndarray) -> float:
    """The net return on the test span, over that of following the last return's sign."""
    data = Dataset.of(spec, spec.history.read(bars))
    test = data.spans.test
    rule = np.sign(data.moves[test.start - 1 : test.stop - 1])
    ours, rules = (Record.of(data, test, np.asarray(x, float)) for x in (positions, rule))
    return ours.accounts["learned"].log_return.sum() / rules.accounts["learned"].log_return.sum()


def speed(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    """At the same network, batch and updates per step, in alternating rounds."""
    bars, steps = ar1_bars(60_000), 256 * round(spec.agent.steps / 256)
    job = peer_job(spec, bars, folder)
    timed = job | {"steps": [steps], "widths": [64, 256], "seeds": 3, "play": False}
    runs, rivals, cpu = [], [], []
    for _ in range(3):
        for seed in range(3):
            used = time.process_time()
            runs.append(th.train_agent(spec, prices=bars, seed=seed))
            cpu.append(time.process_time() - used)
        rejax = peer(peers, "rejax_dqn.py", timed).json
        rivals += rejax["results"]
    ours = statistics.median(run.steps_per_second for run in runs)
    table("", "steps a second", "tailhedge's lead", "CPU seconds", "compiling")
    compiling = f"{runs[0].seconds['compile']:.1f} s"
    row("tailhedge", f"{ours:,.0f}", "", f"{statistics.median(cpu):.2f}", compiling)
    for width in timed["widths"]:
        results = [result for result in rivals if result["width"] == width]
        medians = pd.DataFrame([run for result in results for run in result["runs"]]).median()
        name, theirs = f"rejax {rejax['version']}, {width} environments", steps / medians["seconds"]
        compiling = f"{results[0]['compile']:.1f} s"
        row(name, f"{theirs:,.0f}", f"{ours / theirs:.1f}x", f"{medians['cpu']:.2f}", compiling)


def stable_baselines(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    """The peer has its best count of threads."""
    bars = ar1_bars(60_000)
    runs = [th.train_agent(spec, prices=bars, seed=seed) for seed in range(3)]
    ours = statistics.median(run.steps_per_second for run in runs)
    rival = peer(peers, "sb3_dqn.py", peer_job(spec, bars, folder) | {"steps": PEER_STEPS}).json
    table("", "steps a second", "tailhedge's lead")
    for width, theirs in rival["steps_per_second"].items():
        name = f"stable-baselines3 {rival['version']}, {count(int(width), 'environment')}"
        row(name, f"{theirs:,.0f}", f"{ours / theirs:.1f}x")


def race(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    """Find the shortest whole training whose median seed earns 90% of the sign rule's return."""
    bars, seeds = ar1_bars(60_000), 9
    job = peer_job(spec, bars, folder) | {"widths": [64], "seeds": seeds, "play": True}

    def tailhedge(steps: int) -> list[tuple[float, np.ndarray]]:
        brief = {"prices": bars, "agent": {"steps": steps, "epochs": 1}}
        runs = [th.train_agent(spec, seed=seed, **brief) for seed in range(seeds)]
        return [(run.seconds["train"], run.bars["position"].to_numpy()) for run in runs]

    def rejax(steps: int) -> list[tuple[float, np.ndarray]]:
        (result,) = peer(peers, "rejax_dqn.py", job | {"steps": [steps]}).json["results"]
        return [(run["seconds"], run["positions"]) for run in result["runs"]]

    table("to 90% of the sign rule", "steps", "share earned", "training, without compiling")
    for learner in tailhedge, rejax:
        for steps in BUDGETS:
            seconds, positions = zip(*learner(steps), strict=True)
            share = statistics.median(share_of_sign_rule(spec, bars, x) for x in positions)
            if share >= 0.9:
                break
        taken = f"{1000 * statistics.median(seconds):.0f} ms"
        row(learner.__name__, f"{steps:,}", f"{share:.1%}", taken)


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
        positions = th.train_agent(spec, prices=bars, seed=seed).bars["position"].to_numpy()
        walk = th.train_agent(spec, prices=ar1_bars(60_000, 0, seed), seed=seed)
        row(seed, f"{share_of_sign_rule(spec, bars, positions):.0%}", walk.edge)


def hunt(spec: th.AgentSpec, coefficient: float, seed: int) -> tuple[bool, bool, bool]:
    """Run 50 seeds one by one, as a user who hunts for an edge would."""
    bars = ar1_bars(6000, coefficient, 100 + seed)
    runs = [th.train_agent(spec, prices=bars, seed=trial) for trial in range(50)]
    best = max(runs, key=lambda run: run.strategies["learned"].net_return)
    leads = ({lead.verdict for lead in run.against.values()} for run in runs)
    return best.edge, any(run.edge for run in runs), {"better"} in leads


def verdict(spec: th.AgentSpec, folder: Path, peers: str) -> None:
    """With no costs, nothing holds back a lucky agent."""
    brief = spec.changed({"agent.steps": 5000, "agent.epochs": 1, "costs.proportional": 0})
    table("50 trials on 6,000 bars", "series", "best has an edge", "any has", "any, if uncounted")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name, coefficient, series in ("random walk", 0, 20), ("AR(1)", 0.3, 2):
            claims = pool.map(functools.partial(hunt, brief, coefficient), range(series))
            row(name, series, *np.sum(list(claims), axis=0))


def main() -> None:
    # Memory goes first, since a child's peak starts from its parent's size.
    every = memory, speed, race, stable_baselines, sweep, learning, verdict
    parts = {part.__name__: part for part in every}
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
