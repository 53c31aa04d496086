"""The record of a fit in an older format, as today's format would hold it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tailhedge.hedging.allocation import Shares
from tailhedge.hedging.problem import Problem


def upgraded_fit(problem: Problem, record: Mapping[str, Any]) -> dict[str, Any]:
    """Up to 0.2.0, the first instruments listed on an asset hedged it, and no other asset did."""
    listed = Shares.by_priority(problem, np.arange(len(problem.hedges)))._replace(proxy=0.0)
    older = {"allocation": {"delta": listed.to_table(), "rule": None}, "max_correction": None}
    return older | {"robust": None} | dict(record)
