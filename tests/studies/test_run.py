import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tailhedge as th
from tailhedge.cli.init import EXAMPLES
from tailhedge.compute.streams import Stream
from tailhedge.hedging.sampler import Sampler


def test_the_reference_problem_gives_its_known_figures():
    spec = th.load_spec(EXAMPLES["reference"], {"training.effort": "quick"})
    run = th.run(spec)
    none, delta, rule, learned = (run.scores[k] for k in ("none", "delta", "rule", "learned"))
    assert run.premium == pytest.approx(2.752417, abs=1e-6)
    assert (none.mean, none.std, none.cvar95) == pytest.approx((-0.316, 4.42, 12.99), abs=0.1)
    assert (delta.mean, delta.std, delta.cvar95) == pytest.approx((-0.278, 0.449, 1.364), abs=0.015)
    assert delta.trades == pytest.approx(24.8, abs=0.1)
    # 1.053 is the optimum by dynamic programming: clearly less would mean look-ahead.
    assert 1.04 < learned.cvar95 < 1.10 < rule.cvar95 < 1.18
    assert learned.cvar99 < delta.cvar99
    assert learned.cvar999 < delta.cvar999
    assert run.price == pytest.approx(run.premium + learned.cvar95)


def test_the_same_seed_gives_the_same_result(tiny_spec, tiny_run):
    assert th.run(tiny_spec).scores == tiny_run.scores
    assert th.run(tiny_spec, seed=2).scores["delta"] != tiny_run.scores["delta"]


def test_test_paths_are_drawn_once_and_last(tiny_spec, monkeypatch):
    drawn, block = [], Sampler.block

    def spy(self, stream, index):
        drawn.append((stream, index))
        return block(self, stream, index)

    monkeypatch.setattr(Sampler, "block", spy)
    th.run(tiny_spec)
    tests = [draw for draw in drawn if draw[0] is Stream.TEST]
    assert sorted(tests) == sorted(drawn[-5:]) == [(Stream.TEST, index) for index in range(5)]


def test_changing_future_prices_changes_no_earlier_position(tiny_run):
    spots = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (300, 6)).cumsum(axis=1))
    before = tiny_run.positions(spots)
    for step in range(1, 6):
        after = tiny_run.positions(np.where(np.arange(6) < step, spots, spots[::-1]))
        assert (after[:, :step] == before[:, :step]).all()
        assert step == 5 or (after[:, step] != before[:, step]).any()


@pytest.mark.parametrize("scale", [0.01, 50.0])
def test_the_level_of_prices_does_not_matter(tiny_spec, tiny_run, scale):
    market, book = tiny_spec.market.replace(spot=100 * scale), [th.Call(100 * scale, quantity=-7)]
    risk = th.run(tiny_spec, market=market, book=book).scores["learned"].risk
    assert risk / (7 * scale) == pytest.approx(tiny_run.scores["learned"].risk, rel=0.01)


def test_new_numbers_do_not_compile_again(tiny_spec, tiny_run, caplog):
    market, book = th.GBM(90, volatility=0.4, drift=0.0), [th.Call(80, quantity=-3)]
    jax.config.update("jax_log_compiles", True)
    try:
        th.run(tiny_spec, market=market, book=book, costs=th.Costs(0.004), seed=9)
    finally:
        jax.config.update("jax_log_compiles", False)
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    "changes",
    [
        {"costs": th.Costs(0.1)},
        {"book": [th.Call(200, quantity=-1)]},
        {"book": [th.Call(100, quantity=1)]},
        {"training": th.Training("quick", learning_rate=30.0)},
    ],
    ids=["ruinous costs", "worthless option", "long option", "absurd learning rate"],
)
def test_the_learned_hedge_does_not_lose_to_a_baseline(tiny_spec, tiny_run, changes):
    risks = {name: score.risk for name, score in th.run(tiny_spec, **changes).scores.items()}
    assert risks["learned"] <= 1.01 * min(risks["none"], risks["delta"], risks["rule"]) + 1e-6


def test_an_empty_book_holds_nothing(tiny_spec):
    run = th.run(tiny_spec, book=[])
    assert (run.premium, run.scores["learned"].std, run.scores["learned"].trades) == (0, 0, 0)


class Coin(th.Market):
    """A binomial tree, in NumPy."""

    volatility: float = 0.2

    def simulate(self, key, schedule, paths):
        generator = np.random.default_rng(jax.random.key_data(key).tolist())
        moves = generator.choice([-1, 1], (paths, schedule.steps))
        growth = np.cumprod(1 + self.volatility * np.sqrt(schedule.dt) * moves, axis=1)
        return {"spot": self.spot * np.c_[np.ones(paths), growth]}


class Straddle(th.European):
    strike: float

    def payoff(self, spot):
        return jnp.abs(spot - self.strike)


def test_a_users_market_and_payoff_train_save_and_reload(tiny_spec, tmp_path):
    own = {"market": Coin(), "book": [Straddle(100.0, quantity=-1)]}
    run = th.run(
        tiny_spec, costs=th.Costs(), training={"effort": "quick", "iterations": 300}, **own
    )
    assert run.premium == pytest.approx(2 * 1.123858, rel=1e-3)
    # A binomial market is complete, so the best hedge leaves no risk.
    assert run.scores["learned"].std < 0.5 * run.scores["delta"].std
    folder, spots = run.save(tmp_path / "run"), np.linspace(100, 104, 6)[None]
    with pytest.raises(th.InputError, match=r"market\.model: this is a class of your own"):
        th.load(folder)
    assert (th.load(folder, **own).positions(spots) == run.positions(spots)).all()
    with pytest.raises(th.InputError, match=r"book\.0\.strike: .* with 100.0, and this is 101"):
        th.load(folder, **own | {"book": [Straddle(101.0, quantity=-1)]})
    with pytest.raises(th.InputError, match=r"market\.volatility: "):
        th.load(folder, **own | {"market": Coin(volatility=0.3)})
    edited = type("Straddle", (Straddle,), {"payoff": lambda leg, spot: 2 * abs(spot - leg.strike)})
    with pytest.raises(th.InputError, match=r"book: with this the book is marked at 4.49"):
        th.load(folder, **own | {"book": [edited(100.0, quantity=-1)]})


def test_nan_from_a_users_market_is_named(tiny_spec):
    class Broken(Coin):
        def simulate(self, key, schedule, paths):
            spots = super().simulate(key, schedule, paths)["spot"]
            spots[7, 2] = np.nan
            return {"spot": spots}

    with pytest.raises(th.InputError, match=r"Broken\.simulate: 'spot' .* path 7, step 2: NaN"):
        th.run(tiny_spec, market=Broken())
