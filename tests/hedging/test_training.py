import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tailhedge as th
from tailhedge.compute.flat import flatten
from tailhedge.compute.streams import Stream
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.objective import Lesson, Objective, Weights
from tailhedge.hedging.rollout import rollout
from tailhedge.hedging.sampler import Sampler
from tailhedge.hedging.training import untrained_part
from tailhedge.hedging.tuning import compass_search


class Scaled(th.Policy):
    share: jax.Array

    def decide(self, view):
        return self.share * view.delta


class Smoothing(th.Policy):
    """Its memory has a learned start, paths on the first axis, and a count with no paths."""

    pace: jax.Array
    opening: jax.Array

    def first_memory(self, marks):
        return self.opening * jnp.ones((marks.paths, 1)), 0.0

    def act(self, view, memory):
        held = memory[0] + self.pace * (view.delta.T - memory[0] - 0.1 * view.pnl[:, None])
        return held.T * (1 + 0.01 * memory[1]), (held, memory[1] + 1)


@pytest.mark.parametrize(
    ("policy", "changes"),
    [
        (Scaled(jnp.asarray(0.7)), {}),
        (
            Smoothing(jnp.asarray(0.6), jnp.asarray(0.3)),
            {"costs": th.Costs(0.001, impact=0.01), "limits": th.Limits(0.9, 0.5, stop_loss=1.0)},
        ),
    ],
)
def test_the_tail_alone_gives_the_whole_gradient(tiny_spec, policy, changes):
    marks = Marker.of(tiny_spec)(
        Sampler(tiny_spec.market, tiny_spec.schedule, 0).block(Stream.TRAIN, 0)
    )
    frictions = tiny_spec.replace(**changes).frictions
    like, lesson = Weights(policy, None), Lesson(marks, untrained_part(policy), frictions)

    def plain(policy):
        losses = -rollout(policy, frictions, marks)[0].pnl[1000:2000]
        worst = jnp.sort(losses)[::-1]
        return 0.9 * worst[:50].mean() + 0.1 * worst[0]

    objective = Objective.of(th.CVaR(0.95), 0.1, 1000)
    value, active, gradient = jax.jit(lambda x: objective.gradient(x, like, lesson, 1, 1000))(
        flatten(like)
    )
    expected = flatten(jax.jit(jax.value_and_grad(plain))(policy))
    assert expected.all()
    assert np.array([value, *gradient]) == pytest.approx(expected, rel=1e-4)
    assert active == 50


def test_a_band_that_starts_with_a_negative_width_still_grows_wide(tiny_spec):
    """Its size is then at most 0.02, and at this cost a path deep in loss wants more."""

    class Inverted(th.Shared):
        def build(self, start):
            built = super().build(start)
            built.layers[-1].bias[1] = -6
            return built

    recipe = th.Training("quick", iterations=400)
    run = th.run(tiny_spec, costs=th.Costs(0.005), policy=Inverted(), training=recipe)
    marks = jax.device_get(run.fit.marker(run.fit.sampler.block(Stream.STUDY, 0))).on(4)
    assert run.fit.history.kept == "last"
    assert (
        np.median(run.fit.policy.band(th.View.of(marks, marks.delta, -3 + 0 * marks.spot))[1])
        > 0.04
    )


def test_a_users_policy_and_optimiser_find_the_least_variance_hedge(tiny_spec, tmp_path):
    """With no costs or drift, the best multiple of delta is 1 to within the step's error."""
    run = th.run(
        tiny_spec,
        market=th.GBM(volatility=0.2, drift=0.0),
        costs=th.Costs(),
        risk=th.Quadratic(),
        policy=Scaled(jnp.asarray(0.2)),
        training=th.Training("quick", iterations=200, optimiser=optax.sgd(0.05)),
    )
    assert run.fit.policy.share == pytest.approx(1, abs=0.03)
    assert run.price is None
    loaded = th.load(run.save(tmp_path / "run"), policy=Scaled(jnp.asarray(0.2)))
    assert loaded.summary()["training"]["optimiser"] == "custom"
    with pytest.raises(th.InputError, match="did you mean 'learned'"):
        loaded.positions(np.full((1, 6), 100.0), "learnt")


def test_a_loss_that_turns_nan_stops_the_run(tiny_spec):
    class Fragile(Scaled):
        def decide(self, view):
            return jnp.sqrt(1 - self.share) * view.delta

    reckless = th.Training("quick", optimiser=optax.sgd(-50.0))
    with pytest.raises(th.TrainingError, match=r"NaN or infinite in iterations 1 to .*Fragile"):
        th.run(tiny_spec, policy=Fragile(jnp.asarray(0.5)), training=reckless)


def test_the_classic_recipe_learns_and_its_two_curves_differ(tiny_spec):
    recipe = th.Training(paths=12_000, epochs=40, batch=1024, threshold="learned", tail_guard=0)
    run = th.run(tiny_spec, policy=th.PerStep(hidden=[8], max_position=1.5), training=recipe)
    first, *_, last = run.fit.history.checkpoints
    assert last.iteration == np.ceil(40 * 8400 / 1024)
    # The Rockafellar-Uryasev objective is above CVaR until its threshold has caught up.
    assert first.objective > 1.5 * first.validation
    assert last.validation < first.validation
    assert run.scores["learned"].cvar95 < 0.6 * run.scores["none"].cvar95


def test_a_per_step_network_is_sized_to_the_book(tiny_spec, tmp_path):
    recipe = th.Training(iterations=300)
    book, spots = [th.Call(100, quantity=-100)], np.linspace(100, 104, 6)[None]
    run = th.run(tiny_spec, book=book, policy=th.PerStep(hidden=[8]), training=recipe)
    assert run.scores["learned"].cvar95 < 0.6 * run.scores["none"].cvar95
    assert (th.load(run.save(tmp_path / "run")).positions(spots) == run.positions(spots)).all()


def test_stored_paths_are_each_used_once_an_epoch(tiny_spec):
    sampler = Sampler(tiny_spec.market, tiny_spec.schedule, 0)
    blocks = sampler.epochs(stored=300, paths=200)
    drawn = np.concatenate([next(blocks)["spot"][:, -1] for _ in range(3)])
    stored = np.sort(sampler.take(Stream.TRAIN, 300)["spot"][:, -1])
    assert (np.sort(drawn[:300]) == stored).all()
    assert (np.sort(drawn[300:]) == stored).all()
    assert (drawn[:300] != drawn[300:]).any()


def test_compass_search_finds_a_minimum_many_steps_away():
    def bowl(x):
        return (x[0] - 3) ** 2 + (x[1] + 0.2) ** 2 + 0.5 * x[0] * (x[1] + 0.2)

    best = compass_search(bowl, np.zeros(2), np.full(2, 0.1), rounds=40)
    assert best == pytest.approx([3.2, -1.0], abs=0.01)
