"""The Heston prices and the cost law of Buehler, Gonon, Teichmann and Wood, "Deep Hedging"."""

import numpy as np
from harness import NO_ROBUST, row, table

import tailhedge as th

CASES = {(0.5, 0.0): 1.94, (0.99, 0.0): 3.49, (0.99, 0.01): 5.51}
"""The paper's price, by level and cost."""
CALL = {"schedule": th.Schedule(30, 365), "book": [th.Call(100, quantity=-1)]}


def heston() -> None:
    market = th.Heston(
        variance=0.04, long_run_variance=0.04, mean_reversion=1, vol_of_vol=2, correlation=-0.7
    )
    table("level", "cost", "paper", "price", "rule's price", "mean P&L")
    for (level, cost), paper in CASES.items():
        problem = th.Problem(
            market,
            **CALL,
            costs=th.Costs(cost, unwind=False),
            risk=th.CVaR(level),
            hedges=[th.Spot(), th.VarianceSwapHedge()],
        )
        run = th.run(problem, training={"effort": "thorough"}, seed=42, robust=NO_ROBUST)
        learned, paths = run.scores["learned"], run.spec.test_paths
        prices = f"{run.price:.3f}", f"{run.premium + run.scores['rule'].risk:.3f}"
        mean = f"{learned.mean:.4f} ± {learned.std / paths**0.5:.4f}"
        row(level, f"{cost:.0%}", paper, *prices, mean)


def cost_law() -> None:
    def priced(cost: float) -> th.Run:
        terms = {"costs": th.Costs(cost, unwind=False), "risk": th.Entropic(1)}
        return th.run(th.Problem(th.GBM(volatility=0.2), **CALL, **terms), robust=NO_ROBUST)

    costs, free = 2.0 ** np.arange(-10, -5), priced(0.0)
    prices = np.array([priced(cost).price for cost in costs])
    table("excess over", *(f"2^{np.log2(cost):.0f}" for cost in costs), "log-log slope")
    for name, base in {"Black-Scholes": free.premium, "daily hedging for free": free.price}.items():
        slope = np.polyfit(np.log(costs), np.log(prices - base), 1)[0]
        row(name, *(f"{each:.3f}" for each in prices - base), f"{slope:.2f}")


if __name__ == "__main__":
    heston()
    cost_law()
