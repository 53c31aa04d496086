"""Choosing the instruments that carry each exposure, by the exact risk after costs."""

from collections.abc import Callable, Iterator

import numpy as np

from tailhedge.hedging.allocation import Allocation, may_carry_delta
from tailhedge.hedging.marks import Marks
from tailhedge.hedging.problem import Problem

Score = Callable[[Allocation], float]

_PASSES = 2
_MOST_SPARES = 3
"""The instruments, from the most correlated, that are tried for the overflow of another."""
_WORTHWHILE = 2e-3
"""A change must lower the risk by this share, so that noise alone brings in no instrument."""
_RISK_PER_DEVIATION = 2.0
"""About what a tail measure charges for a standard deviation of P&L."""


def choose_delta_carriers(score: Score, allocation: Allocation, problem: Problem) -> Allocation:
    able = may_carry_delta(problem)
    if allocation.overflow is None:
        return _choose(score, allocation, "delta_weights", able, problem)
    alone = allocation.changed(overflow_weights=np.zeros(len(able)))
    alone = _choose(score, alone, "delta_weights", able, problem)
    return min(allocation, _choose_overflow(score, alone, problem), key=score)


def choose_convex_carriers(score: Score, allocation: Allocation, problem: Problem) -> Allocation:
    able = np.array([not hedge.linear for hedge in problem.hedges])
    return _choose(score, allocation, "convex_weights", able, problem)


def _choose(
    score: Score, allocation: Allocation, key: str, able: np.ndarray, problem: Problem
) -> Allocation:
    """Try each instrument in turn, from the cheapest, and keep every change that pays."""
    if able.sum() < 2:
        return allocation
    on_asset, best = allocation.layout.on_asset, score(allocation)
    tried = {getattr(allocation.shares, key).tobytes()}
    for _ in range(_PASSES):
        before = best
        for index in problem.hedge_order[able[problem.hedge_order]]:
            siblings = on_asset[:, index] @ on_asset * able
            for weights in _moves(getattr(allocation.shares, key), index, siblings):
                if weights.any() and weights.tobytes() not in tried:
                    tried.add(weights.tobytes())
                    trial = allocation.changed(**{key: weights})
                    if (risk := score(trial)) < best - _WORTHWHILE * abs(best):
                        allocation, best = trial, risk
        if best == before:
            break
    return allocation


def _choose_overflow(score: Score, allocation: Allocation, problem: Problem) -> Allocation:
    """Let each restricted instrument carry its asset, and another take what it does not."""
    layout, order, best = allocation.layout, problem.hedge_order, score(allocation)
    assert layout.restricted is not None
    each, siblings = np.eye(len(order)), layout.on_asset.T @ layout.on_asset
    kinship = abs(layout.on_asset.T @ layout.correlations @ layout.on_asset)
    for first in order[layout.restricted[order]]:
        before, shares = allocation, allocation.shares
        delta = shares.delta_weights * (1 - siblings[first]) + each[first]
        others = [index for index in order if problem.hedges[index].linear and index != first]
        for spare in sorted(others, key=(-kinship[first]).__getitem__)[:_MOST_SPARES]:
            overflow = shares.overflow_weights * (1 - siblings[spare]) + each[spare]
            weights = delta * (1 - each[spare])
            trial = before.changed(delta_weights=weights, overflow_weights=overflow)
            if (risk := score(trial)) < best - _WORTHWHILE * abs(best):
                allocation, best = trial, risk
    return allocation


def _moves(weights: np.ndarray, index: int, siblings: np.ndarray) -> Iterator[np.ndarray]:
    """`siblings` is 1 for the instruments that could carry the same asset, this one among them."""
    alone, elsewhere = np.eye(len(weights))[index], weights * (1 - siblings)
    yield elsewhere + alone
    yield alone
    yield (weights + elsewhere + alone) / 2
    yield elsewhere + siblings / siblings.sum()
    if elsewhere.any():
        # Correlated assets stand in for this one, wholly or in part.
        yield from (elsewhere + share * siblings * weights for share in (0.0, 0.02, 0.15))


def static_hedge(sample: Marks, allocation: Allocation, problem: Problem) -> np.ndarray:
    """The options to buy once and hold, for the least deviation of P&L plus costs.

    It is a least-squares fit of the delta-hedged book by the delta-hedged options, in which the
    cost of dealing is a lasso penalty. So it finds a static replication wherever there is one.
    """
    order = [index for index in problem.hedge_order if not problem.hedges[index].linear]
    each, units = np.eye(len(problem.hedges))[order, :, None], np.zeros(len(problem.hedges))
    book, options = [], []
    for date in range(sample.steps):
        today, after = sample.on(date), sample.on(date + 1)
        assert today.exposures is not None
        live = today.share_left > 0
        delta = allocation.ratios(today.exposures, live).delta
        book.append(after.book_pnl - today.book_pnl + (delta * after.gains).sum(axis=0))
        hedged = (one + allocation.offset(today.exposures, one) for one in each)
        options.append([live * (held * after.gains).sum(axis=0) for held in hedged])
    moves = np.vstack([np.sum(options, axis=0, dtype=float), np.sum(book, axis=0, dtype=float)])
    covariance, costs = np.cov(moves), problem.hedge_costs
    faint = np.array([sample.faint_moves[index][0] for index in order], float)
    spread, link = covariance[:-1, :-1] + np.diag((0.1 * faint) ** 2), covariance[:-1, -1]
    # An instrument is dealt twice: once bought, and once closed or settled.
    prices, volatility = sample.prices[0].mean(axis=-1), sample.volatility[0].mean()
    cost = np.array([2 * costs[i].charge(1.0, prices[i], volatility) for i in order])
    held, penalty = np.zeros(len(order)), np.zeros(len(order))
    for _ in range(50):
        held = np.linalg.lstsq(spread + np.diag(penalty), -link, rcond=1e-9)[0]
        left = np.std(held @ moves[:-1] + moves[-1])
        size = np.maximum(abs(held), 1e-4 * abs(held).max() + 1e-30)
        penalty = cost * left / (_RISK_PER_DEVIATION * size)
    units[order] = held
    return units
