"""How hard, and how, to train."""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field

from tailhedge.errors import SpecError
from tailhedge.hedging.policies import Policy
from tailhedge.risk import CVaR, RiskMeasure
from tailhedge.spec.fields import Count, Positive, Share
from tailhedge.spec.part import Part, runtime


class Effort(NamedTuple):
    iterations: int
    tail_paths: int
    """Paths in the tail of a batch, which is what sets the noise of a gradient."""
    learning_rate: float
    tuning_rounds: int
    sample_tail: int
    """Paths in the tail of the rule's tuning sample, and half those of the validation sample."""
    checkpoints: int
    paths: int
    """The most that are trained on: it cuts the iterations where a thin tail needs big batches."""
    guard: float
    """A share of the risk measure's own. A batch that holds more of the far tail needs less."""


EFFORTS = {
    "quick": Effort(64, 40, 0.03, 5, 400, 4, 540_000, 1.0),
    "default": Effort(1200, 40, 0.02, 9, 1600, 25, 8_000_000, 1.0),
    "thorough": Effort(6000, 80, 0.015, 12, 3200, 40, 12_300_000, 0.56),
}

_SPLIT = (0.70, 0.15, 0.15)


class Training(Part):
    """A key that is left out follows from `effort`, the policy and the risk measure."""

    effort: Literal["quick", "default", "thorough"] = "default"
    iterations: Annotated[int, Field(ge=0, le=10**8)] | None = None
    """Gradient steps."""
    batch: Annotated[int, Field(ge=8)] | None = None
    """Paths in each gradient step."""
    learning_rate: Positive | None = None
    decay: bool | None = None
    """Warm the learning rate up, then lower it to zero."""
    clip_norm: Positive = 5.0
    """The largest gradient norm."""
    threshold: Literal["quantile", "learned"] = "quantile"
    """Where the tail begins: the batch's quantile, or a Rockafellar-Uryasev parameter."""
    tail_guard: Share | None = None
    """The objective's weight on a far deeper tail."""
    paths: Count | None = None
    """Store this many paths and reuse them. Default: fresh paths for every step."""
    split: tuple[Share, Share, Share] | None = None
    """The shares of stored paths for training, validation and test."""
    epochs: Annotated[int, Field(gt=0, le=10**6)] | None = None
    """Passes over the stored training paths, in place of `iterations`."""
    optimiser: Any = runtime()
    """From Python: an Optax optimiser, in place of Adam and its learning rate."""

    def check(self) -> None:
        if self.epochs is not None and self.iterations is not None:
            raise SpecError("epochs", "give either this or training.iterations")
        if self.split is not None and not math.isclose(sum(self.split), 1, abs_tol=1e-6):
            raise SpecError("split", f"the shares should add up to 1, got {sum(self.split):g}")
        if self.stored is not None and min(self.stored) < 1:
            raise SpecError("paths", "the split leaves one of its three parts with no path")
        if self.optimiser is not None and not hasattr(self.optimiser, "update"):
            raise SpecError("optimiser", "should be an Optax optimiser, such as optax.adam(0.01)")

    @property
    def stored(self) -> tuple[int, ...] | None:
        """How many stored paths are for training, validation and test."""
        if self.paths is None:
            return None
        return tuple(round(self.paths * share) for share in self.split or _SPLIT)

    def resolved(self, policy: Policy, risk: RiskMeasure, ranged: bool = False) -> Self:
        """A copy with every default spelt out."""
        for key in ("split", "epochs"):
            if self.paths is None and getattr(self, key) is not None:
                raise SpecError(
                    f"training.{key}", "this is for stored paths; set training.paths too"
                )
        if self.threshold == "learned" and not isinstance(risk, CVaR):
            raise SpecError("training.threshold", "'learned' is only for risk.measure = 'cvar'")
        effort = EFFORTS[self.effort]
        # Past 4,096 paths, more steps gain more than larger ones, while the tail holds a few.
        wanted = min(effort.tail_paths / risk.thinnest_share, max(4096, 8 / risk.thinnest_share))
        batch = min(max(2 ** math.ceil(math.log2(wanted)), 256), 8192)
        iterations = min(effort.iterations, effort.paths // batch) * (3 if ranged else 1)
        # Scenarios pull different ways from batch to batch, which a lower rate averages out.
        rate = effort.learning_rate * (0.4 if ranged else 1)
        defaults = {
            "iterations": None if self.epochs else iterations,
            "batch": batch,
            "learning_rate": rate if policy.decays else 0.005,
            "decay": policy.decays,
            "tail_guard": effort.guard * risk.guard,
            "split": self.paths and _SPLIT,
        }
        return self.replace(**{k: v for k, v in defaults.items() if getattr(self, k) is None})

    def sample_sizes(self, risk: RiskMeasure) -> tuple[int, int]:
        """Paths on which to tune the rule, and on which to validate."""
        wanted = min(
            round(EFFORTS[self.effort].sample_tail / min(risk.thinnest_share, 0.05)), 2**16
        )
        if self.stored is None:
            return wanted, 2 * wanted
        return min(wanted, self.stored[0]), self.stored[1]

    def checkpoints(self) -> int:
        """Of a resolved recipe. A short training has fewer, or scoring them would take longest."""
        most, quick = EFFORTS[self.effort].checkpoints, EFFORTS["quick"].checkpoints
        return most if self.stored else min(most, max(quick, self.total_iterations() // 48))

    def total_iterations(self) -> int:
        """Of a resolved recipe."""
        if self.epochs and self.stored and self.batch:
            return math.ceil(self.epochs * self.stored[0] / self.batch)
        return self.iterations or 0
