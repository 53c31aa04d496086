"""Following one reward term to the agent's choices, by switching it off on the same batch."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from tailhedge.agent.actions import HOLD, best, chosen
from tailhedge.agent.audit import AgentAudit
from tailhedge.agent.bellman import Batch, Bellman, Transition, optimiser
from tailhedge.agent.dataset import Dataset
from tailhedge.agent.environment import Environment, State
from tailhedge.agent.network import QNetwork
from tailhedge.agent.probe import reached_states
from tailhedge.agent.reward import PENALTY
from tailhedge.agent.spec import AgentSpec
from tailhedge.agent.tape import Span
from tailhedge.agent.training import train
from tailhedge.compute.devices import on_device
from tailhedge.compute.jit import compiled
from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError
from tailhedge.spec.part import suggest

STEPS = 2048
UPDATES = 300
FAINT = 0.001
"""A stage passes the signal on if the term changes it by more than this share."""


@dataclass(frozen=True)
class Stage:
    name: str
    measure: str
    """What `on` and `off` are."""
    on: float
    off: float
    change: float
    """The size of the difference against the larger side; for actions, the share that differ."""
    carries: bool


@dataclass(frozen=True)
class Trace:
    term: str
    weight: float
    fired: float
    """The share of the batch on which the term fired."""
    stages: list[Stage]
    q_push: dict[str, float]
    """How far the term's part of the gradient moves each mean Q, per unit of learning rate."""
    lost_at: str | None
    finding: str

    def summary(self) -> dict[str, Any]:
        """What `tailhedge agent trace --json` prints."""
        return dataclasses.asdict(self)


def trace_agent(
    spec: AgentSpec | None = None,
    term: str | None = None,
    *,
    prices: Any = None,
    device: str = "auto",
    **keys: Any,
) -> Trace:
    """Train, dead terms or not, then trace `term`: by default the penalty, or else the last."""
    spec = AgentSpec.of(spec, prices, **keys)
    names = [each.name for each in spec.reward.terms]
    term = term or (PENALTY if PENALTY in names else names[-1])
    if term not in names:
        raise InputError(f"the reward has no term '{term}' that is on; {suggest(term, names)}")
    with on_device(device):
        data = Dataset.of(spec, spec.history.read(prices))
        audit = AgentAudit.of(data)
        audit.require_trainable(force=True)
        return trace(data, train(data, audit, spec.seed).network, audit, term)


def trace(data: Dataset, network: QNetwork, audit: AgentAudit, term: str) -> Trace:
    env, agent, scale = data.environment, data.spec.agent, audit.reward_scale
    constant = audit.terms[term].status == "constant"
    setting = network, Bellman.of(agent, scale), agent.learning_rate, env, data.spans.training
    batch = _random_steps(data)
    everything, others = np.ones(len(env.terms), bool), np.array(env.names) != term
    on, off = (jax.device_get(_follow(*setting, *batch, mask)) for mask in (everything, others))

    def stage(name: str, measure: str, summarise: Any, one: Any, other: Any) -> Stage:
        one, other = np.asarray(one, float), np.asarray(other, float)
        change = float(_size(one - other) / (max(_size(one), _size(other)) or 1))
        figures = float(summarise(one)), float(summarise(other))
        return Stage(name, measure, *figures, change, carries=change > FAINT)

    fired = float(np.mean(on.signals[env.names.index(term)] != 0))
    flipped = float(np.mean(on.greedy != off.greedy))
    holds = (float(np.mean(side.greedy == HOLD)) for side in (on, off))
    stages = [
        stage("reward", "mean", np.mean, on.reward, off.reward),
        stage("td_target", "mean", np.mean, on.target, off.target),
        stage("loss", "mean", np.mean, on.loss, off.loss),
        stage("gradient", "norm", _size, on.gradient, off.gradient),
    ]
    # Over many updates, rounding alone flips a few near ties, and so does lifting every value.
    tells = flipped > FAINT and not constant and any(each.carries for each in stages)
    stages.append(Stage("greedy_action", "HOLD share", next(holds), next(holds), flipped, tells))
    # A signal that is faint at one stage may still tell at a later one.
    passed = max((index for index, each in enumerate(stages) if each.carries), default=-1)
    lost = stages[passed + 1].name if passed + 1 < len(stages) else None
    weight = env.terms[env.names.index(term)].weight
    push = scale * (on.push - off.push)
    return Trace(
        term=term,
        weight=weight,
        fired=fired,
        stages=stages,
        q_push=dict(zip(agent.actions, push.tolist(), strict=True)),
        lost_at=lost,
        finding=_finding(term, weight, lost, fired, flipped, constant),
    )


def _finding(
    term: str, weight: float, lost: str | None, fired: float, flipped: float, constant: bool
) -> str:
    if lost is None:
        return f"{term} reaches the policy: it changes {flipped:.1%} of greedy actions."
    if not weight:
        cause = "its weight is zero"
    elif constant:
        cause = "it pays every action alike"
    elif not fired:
        cause = f"it fires on none of {STEPS:,} steps; see `tailhedge agent audit`"
    else:
        cause = f"it fires on {fired:.1%} of steps, but is too small beside the other terms"
    return f"The signal of {term} is lost at the {lost.replace('_', ' ')}: {cause}."


def _size(values: np.ndarray) -> float:
    return float(np.linalg.norm(values.ravel()))


def _random_steps(data: Dataset) -> tuple[State, np.ndarray]:
    """States on training bars, and lots that pick an allowed action from each."""
    generator, actions = Stream.STUDY.generator(data.spec.seed), data.spec.agent.actions
    return reached_states(data, STEPS, generator), generator.random((len(actions), STEPS))


class _Path(NamedTuple):
    signals: Any
    reward: Any
    target: Any
    loss: Any
    gradient: Any
    push: Any
    greedy: Any


@compiled
def _follow(
    network: QNetwork,
    bellman: Bellman,
    learning_rate: float,
    env: Environment,
    span: Span,
    state: State,
    lots: Any,
    paying: Any,
) -> _Path:
    """The learner's own steps, with only the `paying` terms in the reward."""
    allowed = env.sizing.allowed(state.position)
    action = best(lots, allowed)
    _, outcomes = env.step(state, action, span)
    rewards = jnp.where(paying[:, None, None], env.rewards(outcomes.signals), 0).sum(axis=0)
    steps, features = Transition.of(env, state, outcomes, rewards), env.tape.features
    targets = bellman.targets(env.sizing, network, network, steps, features[state.row + 1])
    batch = Batch.of(steps, features[state.row], targets)
    weights, as_network = ravel_pytree(network)
    slope = jax.grad(lambda weights: bellman.loss(as_network(weights), batch))
    gradient, adam = slope(weights), optimiser(learning_rate)

    def values(weights: Any) -> Any:
        return as_network(weights)(batch.observation)

    def update(_: Any, carry: Any) -> Any:
        change, moments = adam.update(slope(carry[0]), carry[1])
        return carry[0] + change, moments

    updated = jax.lax.fori_loop(0, UPDATES, update, (weights, adam.init(weights)))[0]
    return _Path(
        signals=outcomes.of(action).signals,
        reward=chosen(rewards, action),
        target=chosen(targets, action) * bellman.scale,
        loss=bellman.losses(network, batch),
        gradient=gradient,
        push=-jax.jacrev(lambda weights: values(weights).mean(axis=1))(weights) @ gradient,
        greedy=best(values(updated), allowed),
    )
