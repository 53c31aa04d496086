"""Simulation beside pfhedge, on each market that both have, at pfhedge's default parameters.

Both work in float32 on every core. The first call, in which ours compiles, is left out.
"""

import timeit
from functools import partial

from harness import parser, peer, row, table

import tailhedge as th

SIZES = [(100_000, 30), (16_000, 250)]
MARKETS = {
    th.GBM(1.0, volatility=0.2): ("BrownianStock", {}),
    th.Heston(
        1.0, variance=0.04, long_run_variance=0.04, mean_reversion=1, vol_of_vol=0.2,
        correlation=-0.7,
    ): ("HestonStock", {}),
    th.Merton(
        1.0, volatility=0.2, jump_intensity=68, jump_mean=0, jump_std=0.01
    ): ("MertonJumpStock", {}),
    th.Kou(
        1.0, volatility=0.2, jump_intensity=68, up_probability=0.5, up_mean=0.02, down_mean=0.05
    ): ("KouJumpStock", {}),
    th.RoughBergomi(
        1.0, variance=0.04, hurst=0.1, vol_of_vol=1.9, correlation=-0.9
    ): ("RoughBergomiStock", {}),
    th.LocalVolatility(
        1.0, volatility=0.2, skew=-2
    ): ("LocalVolatilityStock", {"volatility": 0.2, "skew": -2}),
    th.Vasicek(0.04, level=0.04, mean_reversion=1, volatility=0.04): ("VasicekRate", {}),
    th.CIR(0.04, level=0.04, mean_reversion=1, volatility=0.2): ("CIRRate", {}),
}  # fmt: skip


def seconds(market: th.Market, paths: int, steps: int) -> float:
    draw = partial(th.simulate, market, th.Schedule(steps), paths)
    draw()
    calls, total = timeit.Timer(draw).autorange()
    return total / calls


if __name__ == "__main__":
    python = parser(__doc__, peers=True).parse_args().peers
    markets = {market.tag: theirs for market, theirs in MARKETS.items()}
    job = {"markets": markets, "sizes": SIZES}
    rival = peer(python, "pfhedge_simulate.py", job).json
    table(
        "ours, pfhedge's, ratio", *(f"{paths:,} paths of {steps} steps" for paths, steps in SIZES)
    )
    for market in MARKETS:
        pairs = zip((seconds(market, *size) for size in SIZES), rival[market.tag], strict=True)
        row(market.tag, *(f"{a * 1e3:.1f} ms, {b * 1e3:.1f} ms, {b / a:.1f}x" for a, b in pairs))
