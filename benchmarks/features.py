"""Every feature through the command line and Python, cold and warm, at one and ten times the size.

Trainings are at quick effort, where fixed costs show most.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w
from agent import ar1_bars
from harness import command, parser, row, table, timed

import tailhedge as th

OUT = "--out=out", "--overwrite"
QUICK = {"training": {"effort": "quick"}, "costs": {"proportional": 0.0007}}
PUT = {"type": "put", "strike": 97.0, "quantity": -1}
SHAPING = {"hold_reward": 0.0005, "hold_penalty": 0.001}


class Feature(NamedTuple):
    unit: str
    usual: int
    prepare: Callable[[int], Any]
    """Writes the inputs of that size to the working folder."""
    arguments: tuple[str, ...]
    call: Callable[[], Any]


def write(spec: dict) -> None:
    Path("spec.toml").write_text(tomli_w.dumps(spec))


def hedge(steps: int = 20, legs: int = 1, assets: int = 1, paths: int = 200_000) -> None:
    book = [
        PUT | {"strike": 97 + 10 * leg / legs, "asset": leg % assets}
        for leg in range(max(legs, assets))
    ]
    market = {"spot": [100.0] * assets, "volatility": 0.27, "asset_correlation": 0.4}
    market = market if assets > 1 else {"volatility": 0.27}
    sizes = {"schedule": {"steps": steps}, "evaluation": {"paths": paths}}
    write(QUICK | sizes | {"market": market, "book": book})


def saved(paths: int) -> None:
    hedge(paths=paths)
    command("run", "spec.toml", "--out=saved")
    returns = np.random.default_rng(0).normal(0, 0.017, (paths, 21)) * (np.arange(21) > 0)
    np.savez("paths.npz", spot=100 * np.exp(returns.cumsum(axis=1)))


def bars(count: int) -> None:
    ar1_bars(count, 0.1, seed=7).to_csv("bars.csv")
    write({"history": {"prices": "bars.csv"}, "reward": SHAPING, "agent": {"steps": 2 * count}})


def days(count: int) -> None:
    """Daily closes, of which the last third are the test."""
    spot = th.simulate(th.GBM(volatility=0.15), th.Schedule(count // 4), 4)["spot"]
    dates = np.busday_offset("1900-01-01", np.arange(count))
    closes = 100 * np.cumprod(spot[:, 1:] / spot[:, :-1])
    lines = (f"{date},{close}" for date, close in zip(dates, closes, strict=True))
    Path("days.csv").write_text("\n".join(["date,close", *lines]))
    history = {"prices": "days.csv", "test_start": dates[2 * count // 3].item()}
    write(QUICK | {"history": history, "schedule": {"steps": 20}, "book": [PUT]})


def desk(legs: int) -> None:
    option = PUT | {"expiry": "2026-06-18", "multiplier": 100}
    book = [option | {"strike": 95 + 10 * leg / legs} for leg in range(legs)]
    write(QUICK | {"market": {"spot": 100, "volatility": 0.27}, "book": book})


def on_spec(job: str, load: str = "load_spec") -> Callable[[], Any]:
    # By name, so that importing is part of the first call.
    return lambda: getattr(th, job)(getattr(th, load)("spec.toml"))


def run_by(key: str, usual: int) -> Feature:
    return Feature(
        key, usual, lambda n: hedge(**{key: n}), ("run", "spec.toml", *OUT), on_spec("run")
    )


def open_desk() -> None:
    with tempfile.TemporaryDirectory() as folder:
        th.Desk.open(f"{folder}/desk", th.load_desk_spec("spec.toml"), "2026-04-13")


FEATURES = [
    run_by("paths", 200_000),
    run_by("steps", 25),
    run_by("legs", 10),
    run_by("assets", 2),
    Feature(
        "paths", 200_000, lambda n: hedge(paths=n), ("sweep", "spec.toml", *OUT), on_spec("sweep")
    ),
    Feature("paths", 200_000, lambda n: hedge(paths=n), ("price", "spec.toml"), on_spec("price")),
    Feature(
        "paths",
        200_000,
        saved,
        ("report", "saved"),
        lambda: th.hedge_report(th.load("saved")).save("page.html"),
    ),
    Feature(
        "paths",
        100_000,
        saved,
        ("positions", "saved", "paths.npz", "--out=held.npy"),
        lambda: th.load("saved").positions(dict(np.load("paths.npz"))),
    ),
    Feature("bars", 60_000, bars, ("inspect", "bars.csv"), lambda: th.read_prices("bars.csv")),
    Feature(
        "bars",
        60_000,
        bars,
        ("agent", "audit", "spec.toml"),
        on_spec("audit_agent", "load_agent_spec"),
    ),
    Feature(
        "bars",
        60_000,
        bars,
        ("agent", "train", "spec.toml", *OUT),
        on_spec("train_agent", "load_agent_spec"),
    ),
    Feature(
        "days",
        4000,
        days,
        ("calibrate", "days.csv", "--model=garch"),
        lambda: th.calibrate("days.csv", "garch"),
    ),
    Feature(
        "days",
        4000,
        days,
        ("backtest", "spec.toml", *OUT),
        on_spec("backtest", "load_backtest_spec"),
    ),
    Feature(
        "legs",
        3,
        desk,
        ("desk", "open", "{new}", "--spec=spec.toml", "--time=2026-04-13"),
        open_desk,
    ),
]


def name(feature: Feature) -> str:
    return " ".join(feature.arguments[: 2 if feature.arguments[0] in ("agent", "desk") else 1])


def twice(call: Callable[[], Any]) -> list[float]:
    marks = [time.perf_counter()]
    for _ in range(2):
        call()
        marks.append(time.perf_counter())
    return np.diff(marks).tolist()


def measure(index: int, size: int) -> None:
    feature = FEATURES[index]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        feature.prepare(size)
        run = partial(command, cache=f"{folder}/cache")
        cold, warm = (run(*(word.format(new=new) for word in feature.arguments)) for new in "ab")
        calls = timed(sys.executable, __file__, f"--call={index}").json
    seconds = (f"{each:.2f}" for each in (cold.seconds, warm.seconds, *calls))
    row(f"`{name(feature)}`", f"{size:,} {feature.unit}", *seconds, f"{cold.megabytes:,.0f}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--match", default="", help="only these, as in 'run steps'")
    options.add_argument("--call", type=int, help="time one feature's Python call, as a child")
    chosen = options.parse_args()
    if chosen.call is not None:
        print(json.dumps(twice(FEATURES[chosen.call].call)))
        sys.exit()
    table("seconds", "size", "command, cold", "warm", "Python, first call", "second", "peak MB")
    row("`--help`", "", f"{command('--help').seconds:.2f}", "", "", "", "")
    for index, feature in enumerate(FEATURES):
        if chosen.match in f"{name(feature)} {feature.unit}":
            for scale in (1, 10):
                measure(index, scale * feature.usual)
