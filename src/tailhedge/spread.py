"""The spread of any learner's figures across training seeds."""

import statistics
from collections.abc import Mapping
from typing import Any

Figures = Mapping[str, Mapping[str, float]]
"""By strategy, then by statistic."""


def spread(by_seed: Mapping[int, Figures]) -> dict[str, Any]:
    """Any learner's figures for two or more seeds, as `rows` and their `spread`."""

    def describe(name: str, key: str) -> dict[str, float]:
        values = [figures[name][key] for figures in by_seed.values()]
        mean, std = statistics.fmean(values), statistics.stdev(values)
        return {"mean": mean, "std": std, "min": min(values), "max": max(values)}

    first = next(iter(by_seed.values()))
    return {
        "rows": [{"seed": seed, "strategies": figures} for seed, figures in by_seed.items()],
        "spread": {name: {key: describe(name, key) for key in first[name]} for name in first},
    }
