"""The spec of an agent: its bars, costs and reward, and how it learns and is scored."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

import equinox as eqx
from pydantic import Field

from tailhedge.agent.account import Broker
from tailhedge.agent.actions import ACTIONS, FLAT, Sizing
from tailhedge.agent.reward import Reward
from tailhedge.costs import Costs
from tailhedge.errors import SpecError
from tailhedge.history import Day, History
from tailhedge.ledger import SIGNIFICANT_TRADE
from tailhedge.spec.fields import Positive, Seed, Share, Widths, fraction_below
from tailhedge.spec.files import read_spec
from tailhedge.spec.keys import with_values
from tailhedge.spec.overrides import override
from tailhedge.spec.part import Part, is_builtin, under
from tailhedge.spread import MAX_SEEDS, seeds_from

Interest = Annotated[float, Field(ge=0), fraction_below(2, "write 0.05 for 5% a year")]


class Agent(Part):
    """What the agent sees and does, and how it learns."""

    features: Annotated[tuple[str, ...], Field(min_length=1, max_length=256)] = ("returns",)
    window: Annotated[int, Field(ge=1, le=512)] = 8
    """How many bars of `returns` and `ohlc` are seen."""
    lag: Annotated[int, Field(ge=0, le=1000)] = 0
    """Bars from a decision to the close at which it trades."""
    gaps: Literal["hold", "close"] = "hold"
    """Whether a position is held through a break in the bars, or closed before it."""
    stale_after: Annotated[int, Field(gt=0, le=10**9)] | None = None
    """Bars for which a column may go without a new value. Default: twice its longest wait."""
    max_position: Annotated[float, Field(gt=SIGNIFICANT_TRADE, le=10**6)] = 1.0
    sizing: Literal["target", "step"] = "target"
    long_only: bool = False
    """Whether the position stops at zero."""
    flat_action: bool = False
    """Whether there is a fourth action, FLAT, which closes the position."""
    borrow_rate: Interest = 0.0
    """Paid per year on the value of a short position."""
    financing_rate: Interest = 0.0
    """Paid per year on the value of a long position beyond the equity."""
    capital: Positive | None = None
    """The opening equity in money, for fixed costs and impact. Default: the price of one unit."""

    steps: Annotated[int, Field(gt=0, le=2 * 10**9)] = 100_000
    epochs: Annotated[int, Field(gt=0, le=10_000)] = 10
    """The steps are cut into this many parts, each followed by metrics and a validation."""
    episode: Annotated[int, Field(gt=0, le=10**9)] = 64
    """Bars until a training episode times out."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.9
    learning_rate: Annotated[float, Field(gt=0, le=10**6)] = 2e-4
    """The first rate; it falls to zero along a cosine."""
    epsilon_start: Share = 1.0
    epsilon_end: Share = 0.1
    exploration_share: Share = 0.5
    """The share of the steps over which epsilon goes from its start to its end."""
    hidden: Widths = (64, 64)
    batch: Annotated[int, Field(gt=0, le=65_536)] = 64
    steps_per_update: Annotated[int, Field(gt=0, le=4096)] = 4
    replay: Annotated[int, Field(gt=0, le=8 * 10**6)] = 100_000
    target_sync: Annotated[int, Field(gt=0, le=10**9)] = 256
    """Updates between copies of the weights to the target network."""
    loss: Literal["squared", "huber"] = "squared"
    """Huber's discounts rare large rewards, so it overrates a position that sometimes crashes."""
    huber_delta: Positive = 1.0
    """The error, in reward scales, past which Huber's loss is linear."""
    double: bool = False
    dueling: bool = False
    histogram_every: Annotated[int, Field(gt=0)] = 5
    """Epochs between histograms of the moves met."""

    def check(self) -> None:
        if self.sizing == "step" and not self.max_position.is_integer():
            raise SpecError("max_position", 'should be a whole number when sizing is "step"')

    @property
    def reach(self) -> float:
        """This is the largest position that a training episode can build."""
        return min(self.max_position, self.episode * self.position_rule.stride)

    @property
    def actions(self) -> tuple[str, ...]:
        return ACTIONS if self.flat_action else ACTIONS[:FLAT]

    @property
    def position_rule(self) -> Sizing:
        floor = 0.0 if self.long_only else -self.max_position
        stride = 1.0 if self.sizing == "step" else self.max_position - floor
        return Sizing(floor, self.max_position, stride, self.actions)


class AgentEvaluation(Part):
    """The spans, in time order: training takes the bars that validation and test leave."""

    validation: Annotated[float, Field(gt=0, lt=1)] = 0.15
    test: Annotated[float, Field(gt=0, lt=1)] = 0.15
    validation_start: Day | None = None
    """The first day of the validation span, in place of its share."""
    test_start: Day | None = None
    """The first day of the test span, in place of its share."""
    folds: Annotated[int, Field(gt=0, le=100)] = 1
    """Walk forward: cut the test span into this many parts, and train afresh before each."""
    rolling: bool = False
    """Whether each fold's training span keeps its length and moves on, instead of growing."""
    seeds: Annotated[int, Field(gt=0, le=MAX_SEEDS)] = 1
    """Train from this many seeds, counting up from `seed`, to show the spread."""

    def check(self) -> None:
        if self.validation + self.test > 0.95:
            raise SpecError("test", "with validation, this leaves under 5% of the bars to train on")
        if self.validation_start and self.test_start and self.validation_start >= self.test_start:
            raise SpecError("validation_start", f"should be before test_start, {self.test_start}")


class AgentSpec(Part):
    """All that an agent's spec file holds."""

    history: History = eqx.field(default_factory=History)
    costs: Costs = eqx.field(default_factory=Costs)
    reward: Reward = eqx.field(default_factory=Reward)
    agent: Agent = eqx.field(default_factory=Agent)
    evaluation: AgentEvaluation = eqx.field(default_factory=AgentEvaluation)
    seed: Seed = 0
    name: str = ""
    """A label for reports."""

    def check(self) -> None:
        if not is_builtin(self.costs):
            raise SpecError("costs", "the agent takes a cost of your own as a RewardTerm")
        if self.costs.volatility_spread:
            raise SpecError(
                "costs.volatility_spread",
                "price bars quote no volatility; express this cost as costs.proportional",
            )

    @classmethod
    def of(cls, spec: AgentSpec | None, prices: Any, **keys: Any) -> Self:
        """A spec, or the defaults, with `prices` as its source and top-level keys set.

        An object replaces a whole table, and a dict only the keys that it names.
        """
        if not isinstance(spec, AgentSpec | None):
            raise SpecError(
                "spec", "should be an AgentSpec (see load_agent_spec); bars go in prices="
            )
        tables = {name: value for name, value in keys.items() if isinstance(value, Mapping)}
        whole = {name: value for name, value in keys.items() if name not in tables}
        result = cls.from_table(vars(spec or cls()) | whole).changed(
            {f"{name}.{key}": value for name in tables for key, value in tables[name].items()}
        )
        if prices is None:
            return result
        path = Path(prices).resolve() if isinstance(prices, str | os.PathLike) else None
        return result.replace(history=result.history.replace(prices=path, sample=None))

    def changed(self, overrides: Mapping[str, Any]) -> Self:
        """A copy with dotted keys set."""
        # Terms of the user's own are objects, which no table holds.
        others, own = dict(overrides), "reward.own"
        reward = self.reward.replace(own=others.pop(own, self.reward.own))
        inner = [key for key in others if key.startswith(f"{own}.")]
        values = {key.removeprefix(f"{own}."): others.pop(key) for key in inner}
        with under(own):
            terms = with_values(cast(Any, reward.own), values)
        spec = self.from_table(override(self.to_table(), others))
        return spec.replace(reward=spec.reward.replace(own=terms))

    @property
    def broker(self) -> Broker:
        agent = self.agent
        return Broker(self.costs, agent.capital, agent.borrow_rate, agent.financing_rate)

    @property
    def seeds(self) -> list[int]:
        return seeds_from(self.seed, self.evaluation.seeds)


def load_agent_spec(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> AgentSpec:
    """Read a spec file. `overrides` sets dotted keys, as in `{"agent.steps": 50_000}`."""
    return read_spec(AgentSpec, path, overrides)
