"""On each market and payoff that pfhedge has too: the training time to reach its final risk."""

from collections.abc import Iterator

from harness import NO_ROBUST, parser, row, table
from rival import FEATURES, pfhedge
from simulation import MARKETS

import tailhedge as th

PAYOFFS = {
    th.Digital(1, quantity=-1): ("EuropeanBinaryOption", {}),
    th.OneTouch(barrier=1.05, direction="up", quantity=-1): (
        "AmericanBinaryOption",
        {"strike": 1.05},
    ),
    th.Lookback(1, quantity=-1): ("LookbackOption", {}),
    th.ForwardStart(10, quantity=-1): ("EuropeanForwardStartOption", {"start": 10.01 / 252}),
    th.VarianceSwap(0.04, quantity=-1): ("VarianceSwap", {}),
}
WITH_MAXIMUM = [*FEATURES, "max_log_moneyness"]
INPUTS = {
    "AmericanBinaryOption": WITH_MAXIMUM,
    "LookbackOption": WITH_MAXIMUM,
    # It gives these two no moneyness or time, and its rate models no volatility.
    "EuropeanForwardStartOption": ["underlier_spot", "prev_hedge"],
    "VarianceSwap": ["underlier_spot", "prev_hedge"],
    "VasicekRate": ["moneyness", "time_to_maturity", "prev_hedge"],
    "CIRRate": ["moneyness", "time_to_maturity", "prev_hedge"],
}


def cases() -> Iterator[tuple[th.Market, th.Leg, tuple, tuple]]:
    for market, theirs in MARKETS.items():
        call = "EuropeanOption", {"strike": market.spot}
        yield market, th.Call(market.spot, quantity=-1), theirs, call
    gbm = next(iter(MARKETS))
    for leg, theirs in PAYOFFS.items():
        yield gbm, leg, MARKETS[gbm], theirs


if __name__ == "__main__":
    options = parser(__doc__, peers=True)
    options.add_argument("--match", default="", help="only the cases whose name holds this")
    chosen = options.parse_args()
    table("", "pfhedge's CVaR", "its training", "ours", "our training", "sooner")
    for market, leg, stock, option in cases():
        if chosen.match not in (name := f"{market.tag}, {leg.tag}"):
            continue
        spec = th.Spec(market, th.Schedule(30), [leg], th.Costs(0.001), seed=1)
        inputs = INPUTS.get(stock[0]) or INPUTS.get(option[0], FEATURES)
        rival = pfhedge(chosen.peers, spec, stock, option, inputs, unit=1.0)
        for effort in ("quick", "default"):
            run = th.run(spec, training={"effort": effort}, robust=NO_ROBUST)
            if (risk := run.scores["learned"].risk) <= rival.risk:
                break
        train = run.seconds["train"]
        sooner = f"{rival.train / train:.0f}x" if risk <= rival.risk else "not reached"
        row(
            name,
            f"{rival.risk:.4g}",
            f"{rival.train:.0f} s",
            f"{risk:.4g}",
            f"{train:.2f} s, {effort}",
            sooner,
        )
