"""Default settings across markets, payoffs and costs: does the learned hedge ever lose?"""

import itertools
from collections.abc import Iterator

from harness import EXAMPLES, NO_ROBUST, parser, row, table

import tailhedge as th

SHORT = {"quantity": -1}
BOOKS = {
    "call": [th.Call(100, **SHORT)],
    "long put": [th.Put(95, quantity=1)],
    "calendar spread": [th.Call(100, expiry=10, quantity=1), th.Call(100, **SHORT)],
    "digital": [th.Digital(100, **SHORT)],
    "one-touch": [th.OneTouch(barrier=106, direction="up", **SHORT)],
    "barrier": [th.Barrier(100, barrier=112, direction="up", knock="out", **SHORT)],
    "lookback": [th.Lookback(100, **SHORT)],
    "Asian": [th.Asian(100, **SHORT)],
    "forward start": [th.ForwardStart(10, **SHORT)],
    "variance swap": [th.VarianceSwap(quantity=-100)],
}
MARKETS = {
    "gbm": th.GBM(volatility=0.2),
    "heston": th.Heston(
        variance=0.04, long_run_variance=0.05, mean_reversion=2, vol_of_vol=0.8, correlation=-0.7
    ),
    "merton": th.Merton(volatility=0.16, jump_intensity=3, jump_mean=-0.04, jump_std=0.05),
    "kou": th.Kou(
        volatility=0.16, jump_intensity=5, up_probability=0.3, up_mean=0.02, down_mean=0.04
    ),
    "garch": th.load_spec(EXAMPLES["garch"]).market,
    "rough_bergomi": th.RoughBergomi(variance=0.04, hurst=0.1, vol_of_vol=1.9, correlation=-0.9),
    "local_volatility": th.LocalVolatility(volatility=0.2, skew=-2.0, smile=4.0),
    "vasicek": th.Vasicek(level=100, mean_reversion=2, volatility=20),
    "cir": th.CIR(level=100, mean_reversion=2, volatility=2),
}
COSTS = {
    "none": th.Costs(),
    "10 bp": th.Costs(0.001),
    "100 bp": th.Costs(0.01),
    "fixed fee": th.Costs(fixed=0.02),
    "impact": th.Costs(impact=0.005),
    "spread and per unit": th.Costs(volatility_spread=0.005, per_unit=0.05),
}
CHANGES = {
    "put": {"book.0.type": "put"},
    "strike 90": {"book.0.strike": 90},
    "strike 110": {"book.0.strike": 110},
    "5 steps": {"schedule.steps": 5},
    "250 steps": {"schedule.steps": 250},
    "volatility 0.1": {"market.volatility": 0.1},
    "volatility 0.8": {"market.volatility": 0.8},
    "level 0.5": {"risk.level": 0.5},
    "level 0.99": {"risk.level": 0.99},
    "no cost": {"costs.proportional": 0},
    "100 bp": {"costs.proportional": 0.01},
    "spot 1": {"market.spot": 1, "book.0.strike": 1},
    "spot 5,000": {"market.spot": 5000, "book.0.strike": 5000},
}


def variations() -> Iterator[tuple[str, th.Spec]]:
    """The reference problem with one thing changed."""
    for name, settings in CHANGES.items():
        yield name, th.load_spec(EXAMPLES["reference"], settings)


def grid() -> Iterator[tuple[str, th.Spec]]:
    """Every market, payoff and cost once by itself, then crossed in three stepwise columns."""
    cells = [
        *((market, "call", "10 bp") for market in MARKETS),
        *(("gbm", book, "10 bp") for book in BOOKS),
        *(("gbm", "call", costs) for costs in COSTS),
        *itertools.product(
            ("heston", "merton"), ("digital", "barrier", "Asian"), ["none", "100 bp"]
        ),
        *itertools.product(("garch", "rough_bergomi"), ["lookback"], ["fixed fee", "impact"]),
    ]
    for market, book, costs in dict.fromkeys(cells):
        terms = MARKETS[market], th.Schedule(30), BOOKS[book], COSTS[costs]
        yield f"{market}, {book}, {costs}", th.Spec(*terms)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("cases", choices=["variations", "grid"])
    options.add_argument("--match", default="", help="only the cases whose name holds this")
    chosen = options.parse_args()
    table("", "none", "delta", "rule", "learned", "against the best", "99.9%, against delta's")
    for name, spec in {"variations": variations, "grid": grid}[chosen.cases]():
        if chosen.match in name:
            scores = th.run(spec, robust=NO_ROBUST).scores
            *baselines, risk = (scores[key].risk for key in ("none", "delta", "rule", "learned"))
            far = scores["learned"].cvar999 / scores["delta"].cvar999
            gains = f"{(risk - min(baselines)) / abs(min(baselines)):+.1%}", f"{far - 1:+.0%}"
            row(name, *(f"{figure:.4g}" for figure in (*baselines, risk)), *gains)
