"""Backtests on your own daily files: how far the learned hedge gains on the baselines."""

import itertools
from pathlib import Path

import numpy as np
from harness import parser, row, table

import tailhedge as th

CALL = {"type": "call", "strike": 100, "quantity": -1}
PUT = {"type": "put", "strike": 97, "quantity": -1}
SPOT = {"type": "spot"}
BOOKS = [(CALL, 21, 0.0001), (CALL, 10, 0.001), (PUT, 21, 0.0005), (PUT, 42, 0.001)]
"""A leg, its days and the cost."""
SPANS = [("1997-01-01", "2003-12-31"), ("2000-01-01", "2009-12-31"), ("2004-01-01", "2009-12-31")]


def option(kind: str, strike: float, cost: float, **terms: int) -> dict:
    return {"type": kind, "strike": strike, "costs": {"proportional": cost}, **terms}


HARD = {
    "CVaR 95%, with a call or put among the hedges": [
        {"hedges": [SPOT, option("put", 100, 0.0001)]},
        {"hedges": [SPOT, option("put", 100, 0.02)]},
        {"hedges": [option("put", 100, 0.0001)]},
        {"hedges": [SPOT, option("call", 100, 0.01, expiry=42)], "book": [PUT]},
        {"hedges": [SPOT, option("put", 100, 0.005, expiry=30)], "book": [CALL | {"strike": 102}]},
    ],
    "Entropic risk, with fixed fees and a stop-loss": [
        {
            "risk": th.Entropic(1.0),
            "costs": th.Costs(0.0005, fixed=fee),
            "limits": {"stop_loss": 1.5},
        }
        for fee in (0.005, 0.01, 0.02)
    ],
}


def backtest(history: dict, steps: int = 21, cost: float = 0.0001, **keys: object) -> dict:
    usual = {"schedule": {"steps": steps}, "book": [CALL], "costs": {"proportional": cost}}
    return th.backtest(th.BacktestSpec.from_table(usual | keys | {"history": history})).scores


def gaps(name: str, results: list[dict], strategy: str, *baselines: str) -> None:
    ratios = [r[strategy].risk / min(r[b].risk for b in baselines if b in r) - 1 for r in results]
    row(name, len(ratios), *(f"{summary(ratios):+.1%}" for summary in (np.mean, min, max)))


def headline(index: dict) -> None:
    history = index | {"test_start": "2010-01-01", "end": "2024-12-31"}
    table("cost", "strategy", "CVaR 95%, seeds 1, 2, 3", "worst loss", "mean P&L")
    for cost in (0.0001, 0.001):
        results = [backtest(history, cost=cost, seed=seed) for seed in (1, 2, 3)]
        for name in ("delta", "rule", "learned"):
            figures = (
                [getattr(r[name], key) for r in results] for key in ("risk", "worst", "mean")
            )
            row(f"{cost * 1e4:g} bp", name, *(", ".join(f"{x:.3f}" for x in f) for f in figures))


def elsewhere(index: dict, files: list[Path]) -> None:
    histories = [index | {"test_start": "2002-01-01", "end": "2009-12-31"}]
    for file in files:
        days = th.read_prices(file, duplicates="last").frame.index
        last_third = days[2 * len(days) // 3].date()
        histories.append({"prices": file, "duplicates": "last", "test_start": last_third})
    cases = itertools.product(histories, BOOKS)
    results = [backtest(history, days, cost, book=[leg]) for history, (leg, days, cost) in cases]
    table("CVaR 95%", "backtests", "mean", "best", "worst")
    gaps("rule against delta", results, "rule", "delta")
    gaps("learned against the rule", results, "learned", "rule")
    gaps("learned against the better of the two", results, "learned", "rule", "delta")


def hard(index: dict) -> None:
    table(
        "learned against the best of delta, delta_vega and whalley_wilmott",
        "backtests",
        "mean",
        "best",
        "worst",
    )
    histories = [index | {"test_start": first, "end": last} for first, last in SPANS]
    for name, cases in HARD.items():
        results = [
            backtest(history, seed=seed, training={"effort": "quick"}, **keys)
            for keys, history, seed in itertools.product(cases, histories, (1, 2))
        ]
        gaps(name, results, "learned", "delta", "delta_vega", "whalley_wilmott")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("sp500", type=Path, help="daily closes from 1990 to 2024")
    options.add_argument("vix", type=Path, help="the same")
    options.add_argument("others", type=Path, nargs="*", help="any other daily prices")
    options.add_argument("--only", choices=["headline", "elsewhere", "hard"])
    chosen = options.parse_args()
    implied = {"implied_volatility": chosen.vix, "implied_volatility_scale": 0.009}
    sp500 = {"prices": chosen.sp500, "start": "1990-01-01"} | implied
    if chosen.only in (None, "headline"):
        headline(sp500)
    if chosen.only in (None, "elsewhere"):
        elsewhere(sp500, chosen.others)
    if chosen.only in (None, "hard"):
        hard(sp500)
