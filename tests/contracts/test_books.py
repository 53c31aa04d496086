"""Several legs together."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tailhedge as th
from tailhedge.cli.init import EXAMPLES
from tailhedge.hedging.barrier_stack import BarrierStack
from tailhedge.hedging.premium import dealt
from tailhedge.hedging.stacks import Stack


def test_a_10_day_and_a_60_day_call_each_pay_as_they_would_alone(mark, lognormal):
    prices = lognormal(256, 60)
    legs = [th.Call(100, quantity=-1, expiry=10), th.Call(100, quantity=-1, expiry=60)]
    both, (short, long) = mark(legs, prices), (mark([leg], prices) for leg in legs)
    for field in ("book_pnl", "delta"):
        alone = getattr(short, field) + getattr(long, field)
        np.testing.assert_allclose(getattr(both, field), alone, atol=1e-4)
    premium = th.black_scholes(100, 100, 0.25, [10 / 252, 60 / 252], rate=0.05, dividend=0.01).price
    owed = np.maximum(prices[:, [10, 60]] - 100, 0) @ np.exp([0.05 * 50 / 252, 0])
    pnl = premium.sum() * np.exp(0.05 * 60 / 252) - owed
    np.testing.assert_allclose(both.book_pnl[-1], pnl, atol=1e-4)


def chain(count):
    generator = np.random.default_rng(count)
    terms = generator.uniform(90, 110, count), generator.normal(size=count)
    return [
        (th.Call, th.Put)[index % 2](strike, quantity=quantity, expiry=index % 15 + 1)
        for index, (strike, quantity) in enumerate(zip(*terms, strict=True))
    ]


@pytest.mark.parametrize("crash", [1, 0.6])
def test_hundreds_of_legs_are_marked_at_the_sum_of_their_values(mark, lognormal, crash):
    """Some pay before the horizon of 12 steps, and some outlive it. A crash leaves the grid."""
    book, prices = chain(300), lognormal(256, 12).copy()
    prices[0, 7:] *= crash
    marks, steps = mark(book, prices), np.arange(13)[:, None, None]
    strikes, sizes, expiries, options = (
        np.array([getattr(leg, key) for leg in book])
        for key in ("strike", "quantity", "expiry", "tag")
    )
    seen = np.minimum(steps, expiries)  # a leg that has paid is frozen on its expiry
    spots = prices[np.arange(256)[:, None], seen]
    carry = {"rate": 0.05, "dividend": 0.01, "option": options}
    each = th.black_scholes(spots, strikes, 0.25, (expiries - seen) / 252, **carry)
    worth = (each.price * np.exp(0.05 * (12 - seen) / 252)) @ sizes
    np.testing.assert_allclose(marks.book_pnl, worth - worth[0], atol=2e-3)
    np.testing.assert_allclose(
        marks.delta[:, 0], -(each.delta * (steps < expiries)) @ sizes, atol=2e-3
    )


def barriers(count):
    generator, book = np.random.default_rng(count), []
    for index in range(count):
        side, (strike, gap) = index % 2 * 2 - 1, generator.integers([92, 1], [108, 9])
        terms = {
            "barrier": 100 + side * gap,
            "direction": "up" if side > 0 else "down",
            "knock": generator.choice(["in", "out"]),
            "quantity": generator.normal(),
            "expiry": index % 12 + 1,
        }
        book.append(th.Barrier(strike, generator.choice(["call", "put"]), **terms))
    return book


def test_many_barriers_are_read_from_a_grid_as_their_formulas_mark_them(marker_of, lognormal):
    marker, prices = marker_of(barriers(24)), lognormal(256, 12).astype(np.float32)
    (stack,) = marker.book.stacks
    assert isinstance(stack, BarrierStack)
    one_by_one = eqx.tree_at(lambda m: m.book.stacks, marker, (Stack(stack.holdings),))
    prices[0, 9:] *= 0.5  # which leaves the grid
    # On the barriers, which touches them, and a hair short of them.
    prices[1:18, 3:6] = np.arange(92, 109)[:, None]
    prices[18:35, 1:6] = np.nextafter(np.arange(92, 109, dtype=np.float32), 100)[:, None]
    ours, right = marker({"spot": prices}), one_by_one({"spot": prices})
    for name in ("book_pnl", "delta", "gamma", "gamma_shape", "vanna_shape", "state"):
        expected = getattr(right, name)
        np.testing.assert_allclose(getattr(ours, name), expected, atol=5e-5 * abs(expected).max())


def test_a_stack_does_not_write_its_memory_leg_by_leg(marker_of):
    """The compiler then copies all of it for each leg, and time grows with their square."""
    marker = marker_of([th.Asian(90 + n, quantity=1) for n in range(21)])
    state, date = {"spot": jnp.ones(8)}, jax.tree.map(lambda x: x[3], marker.dates)
    program = jax.make_jaxpr(lambda: marker.mark(marker.start(state), date, state))()
    loops = [step for step in program.eqns if step.primitive.name == "while"]
    assert loops
    assert all(out.aval.shape != (21, 8) for loop in loops for out in loop.outvars)


def test_legs_on_several_assets_each_add_to_their_own(mark):
    market = th.GBM(spot=[100, 50], volatility=[0.2, 0.4], asset_correlation=0.5)
    terms = [(0, 98, 2), (1, 51, -1), (1, 48, 3)]
    book = [th.Call(strike, quantity=size, asset=asset) for asset, strike, size in terms]
    marks = mark([*book, th.Put(50, quantity=1, asset=1)], np.full((4, 3, 2), [101, 49]), market)
    first = th.black_scholes(101, 98, 0.2, 1 / 252).delta * 2
    others = th.black_scholes(49, [51, 48, 50], 0.4, 1 / 252, option=["call", "call", "put"])
    assert marks.delta[1, :, 0] == pytest.approx([-first, -others.delta @ [-1, 3, 1]], abs=1e-4)


def test_the_program_does_not_grow_with_the_book(marker_of):
    def length(count):
        marker = marker_of(chain(count))
        state, date = {"spot": jnp.ones(8)}, jax.tree.map(lambda x: x[3], marker.dates)
        return len(jax.make_jaxpr(lambda: marker.mark(marker.start(state), date, state))().eqns)

    assert length(400) == length(300)


def test_stacked_legs_keep_their_own_path_state(mark, lognormal):
    prices = lognormal(256, 12)
    legs = [
        th.Asian(98 + n, option, start=n, quantity=n - 1.5, expiry=expiry)
        for n, (option, expiry) in enumerate([("call", 5), ("put", 12), ("call", 9)])
    ]
    book, alone = mark(legs, prices), [mark([leg], prices) for leg in legs]
    np.testing.assert_allclose(book.book_pnl, sum(one.book_pnl for one in alone), atol=1e-4)
    np.testing.assert_allclose(book.delta, sum(one.delta for one in alone), atol=1e-4)
    by_expiry = np.concatenate([alone[index].state for index in (1, 2, 0)], axis=1)
    np.testing.assert_allclose(book.state, by_expiry, atol=1e-4)


@pytest.mark.parametrize("steps", [1, 2, 7, 30, 252])
def test_a_calls_premium_is_the_same_for_any_number_of_steps(steps):
    schedule = th.Schedule(steps, steps * 365 / 30)
    problem = th.Problem(th.GBM(spot=1, volatility=0.2), schedule, [th.Call(1, quantity=-1)])
    marker, premium = dealt(problem)
    assert premium.value == pytest.approx(0.02287, abs=5e-6)
    assert len(marker.blank(1).spot) == steps + 1


def test_every_step_count_spans_the_horizon():
    horizons = [th.Schedule(steps, steps * 365 / 30).horizon for steps in range(1, 253)]
    assert horizons == pytest.approx([30 / 365] * 252)


UP = {"type": "one_touch", "barrier": 110, "direction": "up"}


@pytest.mark.parametrize(
    ("leg", "message"),
    [
        (UP | {"expiry": 13}, "book.1.expiry: step 13 is after the horizon"),
        (UP | {"barrier": 99}, "book.1.barrier: .* already touched"),
        (UP | {"type": "barrier", "strike": 100}, "book.1.knock: this key is required"),
        ({"type": "asian", "strike": 100, "start": 9, "expiry": 8}, "book.1.start"),
        ({"type": "forward_start", "start": 12}, "book.1.start"),
        ({"type": "forward_start", "start": 3, "moneyness": 105}, "book.1.moneyness"),
        ({"type": "variance_swap", "variance_strike": 20}, "book.1.variance_strike"),
        ({"type": "basket", "strike": 100, "weights": [1, 1]}, "book.1.weights"),
        ({"type": "call", "strike": 100, "asset": 1}, "book.1.asset"),
        ({"type": "path_payoff"}, "book.1.formula"),
        ({"type": "lookbak"}, "book.1.type: .* did you mean 'lookback'"),
    ],
)
def test_an_impossible_leg_is_named(marker_of, leg, message):
    with pytest.raises(th.InputError, match=message):
        marker_of([th.Call(100, quantity=1), leg | {"quantity": 1}])


@pytest.mark.parametrize(("name", "legs"), [("book", 4), ("exotics", 2), ("basket", 1)])
def test_the_examples_are_valid(name, legs):
    assert len(th.load_spec(EXAMPLES[name]).resolved().book) == legs
