"""What was fitted, and what the past said for it."""

from collections.abc import Sequence

from tailhedge.backtesting.learning import TRUSTS, WORST_MARGIN, Validation
from tailhedge.backtesting.result import Backtest
from tailhedge.backtesting.rule import CONVINCING, LINKED
from tailhedge.figures import percent, rounded
from tailhedge.report.hedge.words import money_for
from tailhedge.report.page import Block, Section, Text
from tailhedge.report.table import Column, Table

_RULE = (
    "The rule is tuned on a bootstrap of the past with its drift removed. It is kept in full only "
    "if real episodes of that past show a steady gain over delta (a consistency, or t-statistic "
    f"across eras, of {CONVINCING} or more), or if implied volatility has long moved with the "
    f"price (a correlation beyond ±{LINKED}). Otherwise it shrinks toward delta. Where options "
    "are hedges, their volatility premium is removed too, the correlation does not count, and "
    "delta_vega takes delta's place if it has less risk on the bootstrap."
)
_NETWORK = (
    "A network is trained on the earlier part of the past, and tried on the real episodes of the "
    "later part. A share of its correction passes if it has less risk than the rule there, with "
    f"the consistency that it needs, and a worst loss within {WORST_MARGIN:.0%} of the greater of "
    "delta's and the rule's. The best share that passes is used, with a network trained again on "
    "all of the past."
)


def fits_section(result: Backtest) -> Section:
    def listed(values: Sequence[float]) -> str:
        return ", ".join(rounded(round(value, 4), 2) for value in values)

    columns = [
        Column("fitted to"),
        *(Column(key.replace("_", " "), listed) for key in ("shift", "volatility_shift", "band")),
        Column("consistency", "{:z.1f}".format),
        Column("correlation", "{:z.2f}".format),
        Column("rule kept", percent),
        Column("network used", percent),
    ]
    rows = [
        (
            result.line.iso(period.first - 1),
            *(getattr(each.fit.rule, key) for key in ("shift", "volatility_shift", "band")),
            each.shrinkage.consistency,
            each.shrinkage.correlation,
            each.shrinkage.share,
            each.trust,
        )
        for period, each in result.fits.items()
    ]
    blocks: list[Block] = [Text(_RULE), Table("The rule in each fit", columns, rows)]
    period, latest = max(result.fits.items())
    if latest.validation:
        blocks += [Text(_NETWORK), _candidates(result, latest.validation, period.first - 1)]
    return Section("What was fitted", blocks)


def _candidates(result: Backtest, validation: Validation, last: int) -> Table:
    span, risk = result.line.iso([validation.first, last]), result.spec.risk
    return Table(
        "Candidates of the latest fit, on its validation span of {} to {}".format(*span),
        [
            Column("network used", percent),
            Column(risk.label, money_for(result.scores, risk.degree)),
            Column("worst loss", money_for(result.scores)),
            Column("consistency", "{:z.1f}".format),
            Column("needed", "{:z.1f}".format),
            Column("passed", lambda passed: "yes" if passed else "no"),
        ],
        [
            (*c[:-1], TRUSTS.get(c.trust), c.passed if c.trust else None)
            for c in validation.candidates
        ],
        "With none of the network, the candidate is the rule.",
    )
