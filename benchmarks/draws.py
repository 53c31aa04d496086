"""Do antithetic or Sobol draws train a better hedge? The reference problem, at quick effort."""

import dataclasses

import jax
import numpy as np
from harness import EXAMPLES, row, table
from scipy.special import ndtri
from scipy.stats import qmc

import tailhedge as th
from tailhedge.compute.streams import Stream
from tailhedge.studies.fit import fit

SEEDS = 24


def independent(generator: np.random.Generator, paths: int, steps: int) -> np.ndarray:
    return generator.standard_normal((paths, steps))


def antithetic(generator: np.random.Generator, paths: int, steps: int) -> np.ndarray:
    half = independent(generator, paths // 2, steps)
    return np.stack([half, -half], axis=1).reshape(paths, steps)


def sobol(generator: np.random.Generator, paths: int, steps: int) -> np.ndarray:
    """The first coordinates go to the path's principal components, where they help most."""
    dates = np.arange(1, steps + 1)
    sizes, shapes = np.linalg.eigh(np.minimum.outer(dates, dates))
    rotation = np.diff(shapes * sizes**0.5, axis=0, prepend=0)[:, ::-1]
    return ndtri(qmc.Sobol(steps, seed=generator).random(paths) + 2**-31) @ rotation.T


def market_with(shocks) -> type[th.GBM]:
    class Drawn(th.GBM):
        lognormal = True  # the draws change, and their law does not

        def simulate(self, key, schedule, paths):
            generator = np.random.default_rng(np.asarray(jax.random.key_data(key)))
            spread = self.volatility * schedule.dt**0.5
            returns = spread * shocks(generator, paths, schedule.steps) - spread**2 / 2
            logs = np.pad(returns + self.growth * schedule.dt, ((0, 0), (1, 0))).cumsum(axis=1)
            return {"spot": self.spot * np.exp(logs, dtype=np.float32)}

    return Drawn


if __name__ == "__main__":
    spec = th.load_spec(EXAMPLES["reference"], {"training.effort": "quick"}).resolved()
    table("training draws", f"CVaR 95% on the same test paths, mean of {SEEDS} seeds")
    for shocks in (independent, antithetic, sobol):
        market, risks = market_with(shocks)(**vars(spec.market)), []
        for seed in range(SEEDS):
            fitted = dataclasses.replace(fit(spec.replace(market=market, seed=seed)), spec=spec)
            risks.append(spec.risk(-fitted.simulate(Stream.TEST, 2**17)["learned"].pnl))
        error = np.std(risks, ddof=1) / SEEDS**0.5
        row(shocks.__name__, f"{np.mean(risks):.4f} \N{PLUS-MINUS SIGN} {error:.4f}")
