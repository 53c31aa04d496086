"""One contract, over every built-in policy."""

import dataclasses

import equinox as eqx
import jax
import numpy as np
import pytest

import tailhedge as th
from tailhedge import storage
from tailhedge.compute.streams import Stream
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.rollout import positions
from tailhedge.studies.fit import blank_policy
from tailhedge.studies.sample import Sample, sampler_of

TAGS = sorted(th.Policy.members())


@pytest.fixture(scope="module")
def setting(tiny_spec):
    spec = tiny_spec.replace(
        book=[th.Call(100, quantity=-10)],
        costs=th.Costs(0.001, fixed=0.01, impact=0.0001),
        hedges=[th.Spot(lot=0.25), th.PutHedge(100, expiry=9)],
        limits=th.Limits(max_position=(8, 3), max_trade=4),
    )
    marker = Marker.of(spec)
    start = Sample.draw(spec, marker, Stream.TRAIN, 2048).start(rounds=2)
    return spec, marker, start, np.asarray(sampler_of(spec).block(Stream.STUDY, 0)["spot"])


def shaken(policy):
    """With weights as far from their start as training could take them."""
    generator = np.random.default_rng(0)
    weights, fixed = eqx.partition(policy, policy.trainable())
    moved = jax.tree.map(lambda x: x + generator.normal(0, 0.5, x.shape).astype(x.dtype), weights)
    return eqx.combine(moved, fixed)


@pytest.mark.parametrize("tag", TAGS)
def test_contract(tag, setting):
    spec, marker, start, spots = setting
    declared = th.Policy.from_table({"type": tag}).resolved(spec)
    policy = shaken(declared.build(start))

    def held(spots, policy=policy):
        return np.asarray(positions(policy, spec.frictions, marker({"spot": spots})))

    before = held(spots)
    assert before.shape == (len(spots), 5, 2)

    # It sees only the past, and only its own path.
    rewritten = spots.copy()
    rewritten[:, 3:] *= 1.3
    rewritten[100:] *= 0.5
    assert (held(rewritten)[:100, :3] == before[:100, :3]).all()

    # Limits and lots bind exactly, even on prices far from any it has seen.
    for each in (before, held(spots * np.float32([1, 3, 0.1, 30, 0.01, 1]))):
        assert (abs(each) <= [8, 3]).all()
        assert (abs(np.diff(each, axis=1, prepend=0)) <= 4 + 1e-6).all()
        assert (each[..., 0] % 0.25 == 0).all()

    # Its table and its arrays are all that is needed to make it again.
    again = spec.replace(policy=th.Policy.from_table(declared.to_table()))
    skeleton = blank_policy(again, marker.blank(len(spots)), start.rule)
    restored = storage.restore_arrays(skeleton, storage.named_arrays(policy))
    assert (held(spots, restored) == before).all()


def test_the_shared_network_starts_at_the_rule_and_stays_near_it(tiny_spec):
    marker = Marker.of(tiny_spec)
    sample = Sample.draw(tiny_spec, marker, Stream.TRAIN, 8192)
    start = sample.start(rounds=3)
    policy = th.Shared(max_correction=0.1).resolved(tiny_spec).build(start)

    def held(policy):
        return np.asarray(positions(policy, tiny_spec.frictions, sample.blocks[0]))

    assert held(policy) == pytest.approx(held(start.rule), abs=1e-6)
    assert held(shaken(policy).fallbacks()[0]) == pytest.approx(held(start.rule), abs=1e-6)
    corrections = shaken(policy)._outputs
    view = start.views()[1]
    assert 0 < abs(corrections(view, 100 * policy._inputs(view))[0]).max() <= 1


class CappedRule(th.Rule):
    def decide(self, view):
        return super().decide(view).clip(max=0.6)


class CappedShared(th.Shared):
    def decide(self, view):
        return super().decide(view).clip(max=0.6)


class CappedGRU(th.GRU):
    def act(self, view, memory):
        position, memory = super().act(view, memory)
        return position.clip(max=0.6), memory


class ForgetfulGRU(th.GRU):
    def decide(self, view):
        return view.delta


@pytest.mark.parametrize("policy", [CappedRule(), CappedShared(), CappedGRU()])
def test_a_subclass_of_a_built_in_policy_has_the_last_word(policy, setting):
    spec, marker, start, spots = setting
    frictions, marks = dataclasses.replace(spec.frictions, lot=None), marker({"spot": spots})
    held = positions(policy.resolved(spec).build(start), frictions, marks)
    assert held.max() == pytest.approx(0.6)


def test_a_policy_with_a_memory_cannot_override_decide(setting):
    spec, marker, start, spots = setting
    with pytest.raises(th.InputError, match="override act"):
        positions(
            ForgetfulGRU().resolved(spec).build(start), spec.frictions, marker({"spot": spots})
        )
