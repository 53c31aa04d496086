"""The keys of a rule as one vector, along whose axes a search can move."""

import dataclasses
from typing import Any, Self

import numpy as np

from tailhedge.hedging.allocating import static_hedge
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.policies import Rule
from tailhedge.hedging.problem import Problem

_MOST_TUNED_APART = 4
"""More instruments than this share keys: one set for those that carry delta, one for the rest."""
_MOST_SHARE = 2.0
"""Where little is left to hedge, a larger share would only fit the noise of the sample."""


@dataclasses.dataclass(frozen=True)
class RuleSpace:
    """The rules around a first one, as points: its shares, then three keys for each group."""

    first: Rule
    unit: np.ndarray
    shares: dict[str, float]
    groups: np.ndarray
    """The group of each instrument."""
    steps: np.ndarray
    """(3, groups): the first moves in shift, volatility shift and band."""
    static: np.ndarray | None

    @classmethod
    def around(cls, rule: Rule, unit: np.ndarray, sample: Marks, problem: Problem) -> Self:
        shares = {x: getattr(rule, x) for x in ("landing", "speed") if getattr(rule, x) is not None}
        shaped, used, static = np.any(sample.gamma_shape, axis=(0, 2)), unit > 0, None
        if (allocation := rule.allocation) is not None:
            own = allocation.shares
            shaped = (own.delta_weights > 0) & np.any(sample.gamma_shape)
            used &= own.delta_weights + own.overflow_weights + own.convex_weights > 0
            if rule.vega is not None:
                shares |= {"vega": float(own.vega), "gamma": float(own.gamma)}
                shares["static"] = float(own.static.any())
                static = own.static
                if not static.any():
                    static = static_hedge(sample, allocation, problem)
            carried = [own.delta_weights, own.convex_weights][: 1 + (rule.vega is not None)]
            if (np.array(carried) @ allocation.layout.on_asset.T < 1).any():
                shares["proxy"] = float(own.proxy)
        few = len(unit) <= _MOST_TUNED_APART
        kinds = np.argsort(problem.hedge_order) if few else 2 * shaped + used
        _, firsts, groups = np.unique(kinds, return_index=True, return_inverse=True)
        steps = np.array([0.04 * shaped, 0.2 * shaped, 0.02 * used])[:, firsts]
        return cls(rule, unit, shares, groups, steps, static)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The point of the first rule, and the first move along each axis."""
        keys = np.zeros_like(self.steps)
        np.maximum.at(keys[2], self.groups, self.first.band / np.maximum(self.unit, 1e-30))
        moves = [0.4 if name in ("landing", "speed") else 0.2 for name in self.shares]
        return np.append(list(self.shares.values()), keys), np.append(moves, self.steps)

    def rule(self, point: np.ndarray) -> Rule:
        shift, volatility_shift, band = point[len(self.shares) :].reshape(3, -1)[:, self.groups]
        shares: dict[str, Any] = dict(
            zip(self.shares, np.clip(point, 0, _MOST_SHARE), strict=False)
        )
        keys = {name: min(shares.pop(name), 1.0) for name in ("landing", "speed") if name in shares}
        if "static" in shares:
            shares["static"] = shares["static"] * self.static
        allocation = self.first.allocation
        return self.first.replace(
            shift=tuple(shift),
            volatility_shift=tuple(volatility_shift),
            band=tuple(np.abs(band) * self.unit),
            allocation=allocation and allocation.changed(**shares),
            **keys,
        )
