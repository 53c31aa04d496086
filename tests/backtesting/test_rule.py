import numpy as np
import pytest

import tailhedge as th
from tailhedge.backtesting import learning, rule


@pytest.fixture
def forecast(spec):
    return spec.replace(history=spec.history.replace(implied_volatility=None))


def fitted(spec, *frames):
    (learned,) = th.backtest(spec, *frames).fits.values()
    return learned


def keys(policy):
    return np.concatenate([policy.shift, policy.volatility_shift, policy.band])


def test_the_rule_shrinks_toward_delta_as_its_evidence_weakens(forecast, monkeypatch):
    def with_evidence(value):
        monkeypatch.setattr(rule, "consistency", lambda *_: value)
        return keys(fitted(forecast.replace(policy=th.Rule.plain(forecast))).fit.rule)

    full = with_evidence(10.0)
    assert full.any()
    assert with_evidence(rule.CONVINCING / 4) == pytest.approx(full / 4)
    assert not with_evidence(-1.0).any()


def test_heavy_costs_are_evidence_for_a_band(forecast):
    learned = fitted(forecast.replace(costs=th.Costs(0.01), policy=th.Rule.plain(forecast)))
    assert learned.shrinkage.share == 1
    assert learned.fit.rule.band[0] > 0.02


def test_dear_options_teach_no_hedge_to_stay_short_of_them(spec, history):
    """A put of the same strike is a perfect hedge, and selling both would earn the premium."""
    spec = spec.replace(hedges=[th.Spot(), th.PutHedge(strike=100)], policy=th.Rule())
    assert fitted(spec, history["price"], 2 * history["implied"]).fit.rule.vega > 0.95


LOSSES = np.random.default_rng(0).standard_normal(600)


def chosen(losses, delta=LOSSES):
    """Where a share of the network moves the rule's losses that share of the way to `losses`."""
    tried = {trust: LOSSES + trust * (losses - LOSSES) for trust in learning.TRUSTS}
    return learning.Validation(0, learning.judge(tried, LOSSES, delta, th.CVaR(), 5)).trust


@pytest.mark.parametrize(("mean", "trust"), [(-0.5, 0), (0.5, 0.25), (2, 0.5), (4, 1)])
def test_more_of_the_network_needs_steadier_gains(mean, trust):
    """Gains of 1 either side of their mean in 20 eras have a standard error of 1 / sqrt(19)."""
    gains = np.repeat(np.resize([1, -1], 20) + mean / 19**0.5, 30)
    assert chosen(LOSSES - 0.01 * gains) == trust


def test_a_gain_bought_with_a_worse_worst_loss_is_refused():
    gamble = np.where(np.arange(600) == LOSSES.argmax(), 1.5 * LOSSES, LOSSES - 0.3)
    assert chosen(gamble) == 0
    assert chosen(gamble, delta=2 * LOSSES) == 1
