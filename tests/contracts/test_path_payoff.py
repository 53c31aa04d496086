"""Payoffs that users write: formulas in spec files, and functions in Python."""

import jax.numpy as jnp
import numpy as np
import pytest

import tailhedge as th
from tailhedge.contracts.formula import evaluate

PATH = np.array([100.0, 110.0, 99.0, 105.0])


@pytest.mark.parametrize(
    ("formula", "paid"),
    [
        ("max(prices[-1] - mean(prices), 0)", 1.5),
        ("max(prices) - min(prices[::3])", 10),
        ("sum(min(max(prices[1:] / prices[:-1] - 1, -0.02), 0.08))", 0.06 + 6 / 99),
        ("mean((prices > 99) * (prices <= 105))", 0.5),
        ("(prices[1] >= 110) + (prices[2] < 100) - (prices[0] > 100)", 2),
        ("7 if max(prices) >= 110 else prices[-1]", 7),
        ("\n  sqrt(abs(-4)) ** 3\n  + exp(log(prod(prices[:2])))", 11_008),
        ("2", 2),
        ("max(prices)  # the high\n - min(prices)  # the low", 11),
    ],
)
def test_formulas_worked_by_hand(formula, paid):
    assert evaluate(formula, np.column_stack([PATH, PATH])) == pytest.approx([paid, paid])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("prices[13]", "whole step from 0 to 12"),
        ("prices[1.5]", "whole step"),
        ("mean(prices[5:20])", "whole step"),
        ("mean(prices[5:5])", "holds no date"),
        ("sum(prices[1:] - prices)", "ranges of 12 and 13 dates"),
        ("prices - 100", "a number for every date"),
        ("max(prices[-1] - 100)", "needs a range of dates"),
        ("mean(prices, 0)", "takes one value"),
        ("maximum(prices)", "unknown function 'maximum'"),
        ("prices[-1] ^ 2", "is not understood"),
        ("spot - 100", "`spot` is not understood"),
        ("prices.max()", "is not understood"),
        ("open('file')", "is not understood"),
        ("max(prices", "cannot be read"),
        ("-" * 1999 + "1", "cannot be read"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_formula_is_explained(formula, message):
    leg = {"type": "path_payoff", "formula": formula, "quantity": 1}
    with pytest.raises(th.InputError, match=f"book.0.formula: .*{message}"):
        th.Problem(th.GBM(volatility=0.2), th.Schedule(12), [leg])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda prices: np.maximum(prices[:, -1] - 100, 0), "write it with jax.numpy"),
        (lambda prices: prices[-1], "one number for each path"),
        (lambda prices: prices[:, 13], "reads past its prices"),
        (lambda prices: jnp.log(prices[:, -1] - 100), "NaN or infinite"),
    ],
)
def test_a_bad_function_is_explained(marker_of, function, message):
    with pytest.raises(th.InputError, match=f"book.0: .*{message}"):
        marker_of([th.PathPayoff(function, quantity=1)])


def test_regressed_marks_agree_with_the_formula_for_the_same_payoff(mark, lognormal):
    prices = lognormal(256, 12)
    known = mark([th.Asian(100, quantity=-1)], prices)
    fitted = mark([th.PathPayoff(formula="max(mean(prices[1:]) - 100, 0)", quantity=-1)], prices)
    assert abs(fitted.delta - known.delta).mean() < 0.015
    assert abs(fitted.book_pnl - known.book_pnl).mean() < 0.03
