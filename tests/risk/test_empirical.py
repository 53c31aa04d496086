import numpy as np
import pandas as pd
import pytest

import tailhedge as th


@pytest.mark.parametrize(
    ("losses", "level", "expected"),
    [
        (range(1, 101), 0.95, 98),
        (range(1, 101), 0.975, 99.2),
        (range(5), 0.75, 3.8),
        (range(1, 11), 0.9, 10),
        ([0] * 99 + [100], 0.95, 20),
        ([3, 1, 2], 0.999, 3),
    ],
)
@pytest.mark.parametrize("holder", [list, np.array, pd.Series, pd.DataFrame])
def test_worked_cvars(losses, level, expected, holder):
    sample = holder(list(losses))
    assert th.cvar(sample, level) == pytest.approx(expected)
    assert th.CVaR(level)(sample) == pytest.approx(expected)


def test_value_at_risk_is_where_the_tail_begins():
    assert [th.value_at_risk(range(1, 101), level) for level in (0.95, 0.975, 0)] == [95, 98, 1]


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        ([1, np.nan, 3], "NaN or infinity: nan at position 1"),
        ([1, None], "NaN"),
        ([np.inf], "infinity"),
        ([], "one column"),
        (np.ones((3, 2)), "one column"),
        (["a"], "numbers"),
    ],
)
def test_unusable_losses_are_an_error(losses, message):
    with pytest.raises(th.InputError, match=message):
        th.cvar(losses)
