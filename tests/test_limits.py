import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailhedge as th
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.rollout import positions


def constrain(limits, wanted, held, lot=None):
    lots = None if lot is None else jnp.full((1, 1), lot)
    return limits.constrain(jnp.full((1, 1), wanted), jnp.full((1, 1), held), lots).item()


@pytest.mark.parametrize(
    ("wanted", "held", "lot", "expected"),
    [(40.0, 10.0, None, 12), (40.0, 30.0, None, 25), (11.4, 10.0, 1.0, 11), (40.0, 10.0, 5.0, 10)],
)
def test_worked_cases(wanted, held, lot, expected):
    assert constrain(th.Limits(max_position=12, max_trade=5), wanted, held, lot) == expected


def test_a_cap_that_is_a_whole_number_of_lots_can_be_reached():
    assert constrain(th.Limits(max_position=0.7), 5.0, 0.0, 0.1) == pytest.approx(0.7)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-1e6, 1e6), st.integers(-30, 30), st.floats(0, 20), st.floats(0, 20))
def test_limits_and_lots_always_bind(wanted, held, max_position, max_trade):
    target = constrain(th.Limits(max_position, max_trade), wanted, float(held), lot=1.0)
    assert target == round(target)
    assert abs(target - held) <= max_trade * (1 + 1e-6)
    assert abs(target) <= max(max_position * (1 + 1e-6), abs(held))


def test_lots_keep_a_gradient():
    def position(wanted):
        return th.Limits().constrain(wanted, jnp.zeros((1, 1)), jnp.ones((1, 1))).sum()

    assert jax.grad(position)(2.3) == 1


def held_through(spots, steps_per_year=252, **limits):
    """Positions of a policy that holds nothing, against a call so deep that its delta is 1."""
    schedule = th.Schedule(len(spots) - 1, steps_per_year)
    book = [th.Call(1, quantity=-1)]
    problem = th.Problem(th.GBM(volatility=0.2), schedule, book, limits=th.Limits(**limits))
    marks = Marker.of(problem)({"spot": np.array([spots], float)})
    return positions(th.NoHedge(), problem.frictions, marks).ravel().tolist()


def test_a_loss_limit_switches_to_delta_for_good():
    spots = [100, 103, 106, 90, 90, 90]
    assert held_through(spots, stop_loss=5) == [0, 0, 1, 1, 1]
    assert held_through(spots, stop_loss=7) == [0, 0, 0, 0, 0]
    assert held_through(spots, stop_loss=5, max_trade=0.5) == [0, 0, 0.5, 1, 1]


def test_the_daily_loss_starts_again_each_day():
    spots = [100, 103, 106, 109, 114, 114]
    assert held_through(spots, daily_loss=4) == [0, 0, 0, 0, 1]
    assert held_through(spots, steps_per_year=504, daily_loss=4) == [0, 0, 1, 1, 1]
