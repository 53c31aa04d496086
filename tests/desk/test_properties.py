import dataclasses
import math
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailhedge as th
from tailhedge.desk.events import decide, resume
from tailhedge.desk.inputs import decision_inputs
from tailhedge.hedging.policies.base import Order


class Wild(th.Policy):
    wanted: Any
    urge: Any

    def order(self, view, memory):
        urge = None if self.urge is None else np.full((1, 3), self.urge)
        return Order(np.full((1, 3), self.wanted), urge), memory

    def band(self, view):
        return view.delta, 0


DAYS = st.fixed_dictionaries(
    {
        "sessions": st.integers(1, 4),
        "spot": st.floats(4700, 5300) | st.floats(),
        "volatility": st.floats(0.1, 0.3) | st.floats(0, 6),
        "position": st.none() | st.integers(-300, 300),
        "wanted": st.floats(-200, 200) | st.floats() | st.sampled_from([math.nan, -math.inf]),
        "urge": st.none() | st.floats(),
        "resume": st.booleans(),
    }
)


@pytest.fixture(scope="module")
def opened(open_desk):
    return open_desk()._now()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(DAYS, min_size=4, max_size=12), st.floats(0, 120), st.floats(0, 60))
def test_limits_hold_whatever_is_proposed(opened, days, max_position, max_trade):
    terms, live, state = opened
    terms = dataclasses.replace(terms, limits=th.Limits(max_position, max_trade, 300_000, 200_000))
    session, held, stopped, start, yesterday = terms.calendar.session(state["day"]), 0, False, 0, 0
    for day in days:
        session += day["sessions"]
        held = held if day["position"] is None else day["position"]
        policy = dataclasses.replace(live, network=Wild(day["wanted"], day["urge"]))
        try:
            inputs = decision_inputs(
                terms, day | {"time": terms.calendar.days[session], "position": held}
            )
        except th.InputError:
            continue
        state, answer = decide(terms, policy, state, inputs)
        target, pnl = answer["target"], answer["pnl"]["total"]
        assert isinstance(target, int)
        assert abs(answer["trade"]) == abs(target - held) <= max_trade * (1 + 1e-15)
        assert abs(target) <= max(max_position * (1 + 1e-15), abs(held))
        assert abs(held) <= max_position + 1e-9 or max_trade < 1 or abs(target) < abs(held)
        stopped = stopped or pnl - start <= -300_000 or pnl - yesterday <= -200_000
        assert bool(state["stopped"]) == stopped
        if stopped or not math.isfinite(day["wanted"]):
            assert (answer["source"], answer["proposed"]) == ("fallback", answer["delta"])
        if stopped and day["resume"]:
            state, stopped = resume(terms, live, state, {})[0], False
            start = pnl if pnl - start <= -300_000 else start
        held, yesterday = target, pnl
