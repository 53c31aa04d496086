"""The spread of any learner's figures across training seeds."""

import statistics
from collections.abc import Mapping
from typing import Any

from tailhedge.errors import InputError

MAX_SEEDS = 1000

Figures = Mapping[str, Mapping[str, float]]
"""By strategy, then by statistic."""


def seeds_from(first: int, count: int, fewest: int = 1) -> list[int]:
    """A seed and those that follow it."""
    if not fewest <= count <= MAX_SEEDS:
        raise InputError(f"seeds should be from {fewest} to {MAX_SEEDS}, got {count}")
    return [(first + offset) % 2**63 for offset in range(count)]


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
