"""One policy for a range, against policies trained for single points in it."""

from harness import EXAMPLES, NO_ROBUST, row, table

import tailhedge as th

KEYS = "book.0.strike", "book.0.expiry", "market.volatility", "costs.proportional"
POINTS = [
    (100, 30, 0.20, 0.001),
    (93, 22, 0.33, 0.0003),
    (107, 14, 0.27, 0.004),
    (104, 27, 0.13, 0.002),
    (90, 10, 0.10, 0.005),
    (110, 30, 0.40, 0.0),
    (110, 10, 0.15, 0.0),
    (97, 10, 0.40, 0.005),
]

if __name__ == "__main__":
    ranged = th.run(th.load_spec(EXAMPLES["ranges"]))
    table("strike", "expiry", "volatility", "cost", "rule", "ranged", "single", "gap")
    for point in POINTS:
        there = ranged.at(dict(zip(KEYS, point, strict=True)))
        alone = (
            th.run(there.spec, ranges=None, training={}, robust=NO_ROBUST).scores["learned"].risk
        )
        rule, risk = (there.scores[name].risk for name in ("rule", "learned"))
        row(*point, *(f"{each:.4f}" for each in (rule, risk, alone)), f"{risk / alone - 1:+.1%}")
    print(f"\nThe ranged policy trained in {ranged.seconds['train']:.0f} s.")
