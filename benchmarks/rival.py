"""pfhedge on one of our problems: timed in its own process, and scored by our ledger."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import peer

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.scoring import losses_on
from tailhedge.studies.sample import sampler_of

FEATURES = ["log_moneyness", "time_to_maturity", "volatility", "prev_hedge"]


class Result(NamedTuple):
    risk: float
    train: float
    total: float
    """Seconds of imports and training. Its start-up and scoring are left out, in its favour."""


class Replay(th.Policy):
    held: Any

    def decide(self, view: th.View) -> Any:
        return self.held[view.step]


def pfhedge(
    python: str,
    spec: th.Spec,
    market: tuple[str, dict],
    payoff: tuple[str, dict] = ("EuropeanOption", {}),
    features: list[str] = FEATURES,
    unit: float = 100.0,
) -> Result:
    """`market` and `payoff` are pfhedge's classes for the spec, whose prices are in `unit`s."""
    spec = spec.resolved()
    paths = sampler_of(spec).take(Stream.TEST, spec.test_paths)
    with tempfile.TemporaryDirectory() as folder:
        files = {"paths": f"{folder}/paths.npz", "positions": f"{folder}/positions.npy"}
        np.savez(files["paths"], **paths | {"spot": paths["spot"] / np.float32(unit)})
        job = {"market": market, "payoff": payoff, "features": features, "seed": spec.seed}
        job |= {"steps": spec.schedule.steps, "cost": spec.costs.proportional}
        seconds = peer(python, "pfhedge_hedge.py", job | files).json
        held = np.load(Path(files["positions"]))
    losses = losses_on(Replay(held.T), spec.frictions, [dealt(spec)[0](paths)])
    return Result(spec.risk(losses), **seconds)
