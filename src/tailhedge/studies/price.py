"""What a book is worth: its fair value, and the prices at which a hedger is indifferent."""

import dataclasses
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from tailhedge.compute.devices import on_device
from tailhedge.compute.progress import Progress, quiet
from tailhedge.compute.streams import Stream
from tailhedge.contracts.european import Vanilla
from tailhedge.errors import SpecError
from tailhedge.hedging.policies import Shared
from tailhedge.hedging.policies.base import position_unit
from tailhedge.hedging.premium import opening_exposure
from tailhedge.hedging.problem import Problem
from tailhedge.hedging.today import opening_state
from tailhedge.studies.fit import Fit, fit
from tailhedge.studies.intervals import SECTIONS, standard_error
from tailhedge.studies.spec import Spec
from tailhedge.valuation.calculator import implied_volatility

_GREEKS = ("delta", "gamma", "vega")


class Estimate(NamedTuple):
    value: float
    error: float
    """The standard error over paths. It does not cover the luck of training."""


@dataclasses.dataclass(frozen=True)
class Prices:
    """Today's prices of the claim: the book, turned round if the book is the side that sells it."""

    fair: Estimate
    method: str
    seller: Estimate
    """The least that a seller who hedges should take."""
    buyer: Estimate
    """The most that a buyer who hedges should pay."""
    no_book_risk: float
    """The risk of the best policy with no book, which both prices are measured against."""
    greeks: dict[str, Any]
    """Of the book as it is held, by its marks: a number each, or one per asset."""
    implied_volatility: dict[str, float | None] | None
    """Of each price, if the claim is one call or put."""

    def summary(self) -> dict[str, Any]:
        """What `tailhedge price --json` prints."""
        return {k: v._asdict() if isinstance(v, Estimate) else v for k, v in vars(self).items()}


def price(
    problem: Problem, *, device: str = "auto", progress: Progress = quiet, **keys: Any
) -> Prices:
    """Train a hedge for each side of the book, and price both on the same unseen paths."""
    # A price is of one point, and the other side's quantities would be outside their ranges.
    spec = Spec.of(problem, **keys).replace(ranges=None).without_robust().with_market_resolved()
    if not spec.risk.cash_invariant:
        raise SpecError(
            "risk.measure", f"{spec.risk.label} is not cash-invariant, so it gives no price"
        )
    if spec.resolved().test_paths < 10 * SECTIONS:
        raise SpecError("evaluation.paths", f"a standard error needs at least {10 * SECTIONS}")
    opposite = [eqx.tree_at(lambda x: x.quantity, leg, -leg.quantity) for leg in spec.book]
    with on_device(device):
        held = fit(spec, progress)
        sides = held, fit(spec.replace(book=opposite), progress)
        seller, buyer = sides if _sells(held) else sides[::-1]
        idle = _no_book_losses(held, progress)
        ask, bid = (_charge(side, idle, progress) for side in (seller, buyer))
        greeks = opening_exposure(spec, held.marker, *_GREEKS)
    estimates = {
        "fair": Estimate(seller.premium.value, seller.premium.error),
        "seller": ask,
        "buyer": bid._replace(value=0 - bid.value),
    }
    return Prices(
        **estimates,
        method=seller.premium.method,
        no_book_risk=spec.risk(idle),
        greeks={name: np.squeeze(x).tolist() for name, x in zip(_GREEKS, greeks, strict=True)},
        implied_volatility=_implied(spec, estimates),
    )


def _sells(held: Fit) -> bool:
    """A swap may be worth less than nothing, so the value decides only for a book of both sides."""
    short = {leg.quantity < 0 for leg in held.spec.book if leg.quantity}
    return short.pop() if len(short) == 1 else held.premium.value >= 0


def _losses(fitted: Fit, progress: Progress) -> np.ndarray:
    results = fitted.simulate(Stream.TEST, fitted.spec.test_paths, progress)
    return -results["learned"].pnl.astype(np.float64)


def _no_book_losses(held: Fit, progress: Progress) -> np.ndarray:
    spec, policy = held.spec, held.policy
    if spec.market.martingale and eqx.tree_equal(spec.market.risk_neutral(), spec.market):
        # With no edge to be had, trading only adds risk and cost.
        return np.zeros(spec.test_paths)
    if isinstance(policy, Shared):
        sizes = policy.scales.position[:, 0]
    else:
        sizes = position_unit(jax.device_get(held.marker(held.sampler.block(Stream.TRAIN, 0))))
    speculator = Shared(full_hedge=tuple(sizes.tolist()))
    return _losses(fit(spec.replace(book=(), policy=speculator), progress), progress)


def _charge(side: Fit, idle: np.ndarray, progress: Progress) -> Estimate:
    """The cash today that makes holding this side no riskier than holding no book."""
    spec, losses = side.spec, _losses(side, progress)
    discount = math.exp(-spec.market.rate * spec.schedule.horizon)
    pairs = zip(*(np.array_split(x, SECTIONS) for x in (losses, idle)), strict=True)
    sections = np.array([spec.risk(with_book) - spec.risk(without) for with_book, without in pairs])
    return Estimate(
        side.premium.value + discount * (spec.risk(losses) - spec.risk(idle)),
        discount * standard_error(sections, min(map(spec.risk.decisive_paths, (losses, idle)))),
    )


def _implied(spec: Spec, estimates: dict[str, Estimate]) -> dict[str, float | None] | None:
    """None for a price outside the no-arbitrage bounds, which costs can push it to."""
    market, leg = spec.market, spec.book[0] if len(spec.book) == 1 else None
    if not (isinstance(leg, Vanilla) and leg.plain and leg.quantity and market.positive):
        return None
    terms = {
        "spot": opening_state(market, spec.schedule)["spot"].ravel()[leg.asset],
        "strike": leg.strike,
        "years": spec.expiry(leg) * spec.schedule.dt,
        "rate": market.rate,
        "dividend": market.income(leg.asset),
        "option": "call" if leg.sign > 0 else "put",
    }

    def solve(claim: float) -> float | None:
        try:
            return float(implied_volatility(claim / abs(leg.quantity * leg.multiplier), **terms))
        except SpecError:
            return None

    return {name: solve(estimate.value) for name, estimate in estimates.items()}
