import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import tailhedge as th

COHERENT = [th.CVaR(0.9), th.CVaRMix([0, 0.5, 0.99], [0.2, 0.5, 0.3])]
MONOTONE = [
    *COHERENT,
    th.Entropic(0.7),
    th.SemiQuadratic(),
    th.OCE("quadratic", 0.7),
    th.OCE("henderson_hobson", 2),
]
ALL = [*MONOTONE, th.MeanStd(1.5), th.Quadratic()]


def samples(count=10):
    return np.random.default_rng(0).standard_t(4, (count, 2, 200))


def test_every_measure_is_covered():
    assert {measure.tag for measure in ALL} == set(th.RiskMeasure.members())


@pytest.mark.parametrize("measure", ALL, ids=lambda m: m.tag)
def test_axioms(measure):
    assert measure(np.zeros(200)) == pytest.approx(0, abs=1e-12)
    for x, y in samples():
        assert measure(0.3 * x + 0.7 * y) <= 0.3 * measure(x) + 0.7 * measure(y) + 1e-12
        assert measure(x[::-1]) == pytest.approx(measure(x))
        assert (measure(x + 3) == pytest.approx(measure(x) + 3)) == measure.cash_invariant
        if any(measure is other for other in MONOTONE):
            assert measure(x + abs(y)) >= measure(x)
        if any(measure is other for other in COHERENT):
            assert measure(5 * x) == pytest.approx(5 * measure(x))


@pytest.mark.parametrize("measure", ALL, ids=lambda m: m.tag)
def test_training_sees_the_same_value_and_its_true_gradient(measure):
    x, direction = samples(1)[0]
    value, gradient = jax.jit(
        jax.value_and_grad(lambda x: measure.of_worst(jnp.sort(x)[::-1], len(x)))
    )(x)
    slope = (measure(x + 1e-6 * direction) - measure(x - 1e-6 * direction)) / 2e-6
    assert value == pytest.approx(measure(x), rel=1e-4)
    assert gradient @ direction == pytest.approx(slope, rel=1e-3, abs=1e-5)


def test_closed_forms_for_a_normal_loss():
    losses = 1 + 2 * stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    expected = {
        th.CVaR(0.99): 1 + 2 * stats.norm.pdf(stats.norm.ppf(0.99)) / 0.01,
        th.CVaRMix([0, 0.5]): 1 + stats.norm.pdf(0) / 0.5,
        th.Entropic(0.5): 2,
        th.OCE("exponential", 0.5): 2,
        th.MeanStd(3): 7,
        th.Quadratic(): 5,
    }
    assert [measure(losses) for measure in expected] == pytest.approx([*expected.values()], 1e-3)


def test_entropic_risk_does_not_overflow():
    assert th.Entropic(1)([100, 101, 102, 103]) == pytest.approx(102.0539, abs=1e-4)
    assert th.Entropic(1)([1e4, 0]) == pytest.approx(1e4 - np.log(2))
    assert th.OCE("exponential", 1)([1e4, 0]) == pytest.approx(1e4 - np.log(2))


def test_a_users_linear_utility_gives_cvar():
    measure = th.OCE(function=lambda gain: jnp.minimum(gain, 0) / 0.05)
    assert measure(np.arange(1, 101)) == pytest.approx(98)
