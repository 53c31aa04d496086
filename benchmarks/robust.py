"""The robust hedge against the rule: in the stated market, and in each that is harsher."""

import numpy as np
from grid import BOOKS, MARKETS
from harness import EXAMPLES, parser, row, table

import tailhedge as th
from tailhedge.studies.stress import SCENARIOS, in_market, volatility_times

OTHERS = ["heston", "merton", "kou", "garch", "rough_bergomi", "local_volatility"]
HEDGES = [th.Spot(), th.CallHedge(103, expiry=60, costs=th.Costs(0.01))]
CASES = {
    **{f"reference, seed {seed}": {"seed": seed} for seed in (1, 2, 3)},
    "put": {"book": [th.Put(100, quantity=-1)]},
    "digital": {"book": BOOKS["digital"]},
    "barrier": {"book": BOOKS["barrier"]},
    "Heston": {"market": MARKETS["heston"]},
    "an option among the hedges": {"hedges": HEDGES},
}


def measure(name: str, keys: dict, paths: int) -> None:
    run = th.run(th.load_spec(EXAMPLES["reference"]), evaluation={"paths": 10**6}, **keys)
    scenarios = [x for x in SCENARIOS if "costs" not in x.name and "spreads" not in x.name]
    scenarios += [volatility_times(1.1), *(in_market(MARKETS[model]) for model in OTHERS)]
    found = th.stress(run, scenarios, paths)
    risks = found.table()
    harsher = risks.loc[:, risks.loc["rule"] > 1.01 * risks.loc["rule", "as trained"]]
    gaps, learned = (harsher.loc[x] / harsher.loc["rule"] - 1 for x in ("robust", "learned"))
    unseen = np.mean([gap for case, gap in gaps.items() if not found.trained_on[case]])
    row(
        name,
        ", ".join(f"{run.scores[x].risk:.3f}" for x in ("rule", "learned", "robust")),
        f"{run.scores['robust'].cvar999 / run.scores['rule'].cvar999 - 1:+.1%}",
        len(gaps),
        f"{gaps.mean():+.1%} ({unseen:+.1%})",
        f"{gaps.max():+.1%}, {gaps.idxmax()}",
        f"{learned.mean():+.1%}, {learned.max():+.1%}",
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--match", default="", help="only the cases whose name holds this")
    options.add_argument("--paths", type=int, default=100_000, help="in each other market")
    chosen = options.parse_args()
    table(
        "",
        "as stated: rule, learned, robust",
        "99.9%",
        "harsher markets",
        "mean (untrained)",
        "worst",
        "learned: mean, worst",
    )
    for name, keys in CASES.items():
        if chosen.match in name:
            measure(name, keys, chosen.paths)
