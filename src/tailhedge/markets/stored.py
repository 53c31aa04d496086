"""The user's own paths, split once into training, validation and test."""

import dataclasses
import functools
import hashlib
import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from jax import Array

from tailhedge.compute.streams import Stream
from tailhedge.errors import InputError, SpecError
from tailhedge.markets.correlated import Correlated
from tailhedge.markets.fields import one_or_list
from tailhedge.markets.gbm import GBM
from tailhedge.markets.paths import Paths, check_paths, read_paths
from tailhedge.schedule import Schedule
from tailhedge.spec.fields import Count, Positive, Share, Volatility
from tailhedge.spec.part import runtime, under

_PART = {Stream.VALIDATION: 1, Stream.STUDY: 1, Stream.TEST: 2}
"""Every other stream reads the training part."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _Held:
    """Keeps arrays out of the market's pytree, and so out of every compiled program."""

    arrays: Any


class StoredPaths(Correlated):
    """Paths from a file, or from Python as `data`. The book is dealt at its Black-Scholes marks.

    The split keeps their order and does not depend on the seed.
    """

    tag: ClassVar[str] = "paths"

    file: Path | None = eqx.field(default=None, kw_only=True)
    """An .npy array of shape (paths, steps + 1), or an .npz archive that holds one as `spot`."""
    spot: Annotated[Any, one_or_list(Positive | None, Positive)] = None
    """Each path is scaled to start here. Default: where they all start."""
    volatility: Annotated[Any, one_or_list(Volatility | None, Volatility)] = eqx.field(
        default=None, kw_only=True
    )
    """At which options are marked. Default: that of the training part."""
    split: tuple[Share, Share, Share] = eqx.field(default=(0.70, 0.15, 0.15), kw_only=True)
    observed: tuple[str, ...] = eqx.field(default=(), kw_only=True)
    """Further arrays that a policy may see. With `variance_swap` among them, it can be traded."""
    count: Count | None = eqx.field(default=None, kw_only=True)
    digest: str | None = eqx.field(default=None, kw_only=True)
    """A run records these two, so that it opens without the paths and knows them again."""
    data: Any = runtime()
    """An array of prices, or a mapping of arrays like an archive."""

    def check(self) -> None:
        if self.data is not None and not isinstance(self.data, _Held):
            object.__setattr__(self, "data", _Held(self.data))
        if self.file is None and self.data is None and self.digest is None:
            raise SpecError("file", "this key is required: an .npz or .npy file of paths")
        if self.drift is not None:
            raise SpecError("drift", "stored paths have their own")
        if not math.isclose(sum(self.split), 1, abs_tol=1e-6):
            raise SpecError("split", f"the shares should add up to 1, got {sum(self.split):g}")
        if self.count is not None and min(self.parts) < 2:
            raise SpecError("split", f"of {self.count} paths, this leaves a part with under two")
        if self.digest is not None:
            super().check()

    @property
    def series(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(["spot", *self.observed]))

    @property
    def prices_variance_swap(self) -> bool:  # type: ignore[override]
        return "variance_swap" in self.observed

    @property
    def parts(self) -> tuple[int, int, int]:
        """How many paths are for training, validation and test."""
        count = self.count or 0
        train, known = (round(count * sum(self.split[:end])) for end in (1, 2))
        return train, known - train, count - known

    def resolved(self, schedule: Schedule) -> Self:
        if None not in (self.digest, self.count, self.spot, self.volatility):
            return self
        paths, digest = self._read(schedule)
        market = self.replace(count=len(paths["spot"]), digest=None)
        spot = paths["spot"].reshape(len(paths["spot"]), schedule.steps + 1, -1)
        if self.spot is None and not np.allclose(spot[:, 0], spot[0, 0], rtol=1e-6, atol=0):
            raise SpecError(
                "spot", "the paths start at different prices; set this to scale each to start at it"
            )
        returns = np.diff(np.log(spot[: market.parts[0]], dtype=np.float64), axis=1)
        returns = returns.reshape(-1, self.assets)
        found = {"spot": spot[0, 0], "volatility": returns.std(axis=0) / schedule.dt**0.5}
        if self.volatility is None and not all(1e-6 < x < 5 for x in found["volatility"]):
            raise SpecError(
                "volatility",
                f"the training paths give {found['volatility'].round(2).tolist()}, which cannot "
                "be right; check schedule.steps_per_year, or give this key",
            )
        if self.assets > 1:
            found["asset_correlation"] = np.corrcoef(returns.T)
        missing = {key: value for key, value in found.items() if getattr(self, key) is None}
        return market.replace(**missing, digest=digest)

    def available(self, stream: Stream) -> int:
        return self.parts[_PART.get(stream, 0)]

    def block(self, stream: Stream, key: Array, schedule: Schedule, index: int, size: int) -> Paths:
        if stream is not Stream.VALUATION:
            return self.rows(stream, index * size + np.arange(size), schedule)
        # Marks are fitted anew whenever a run is opened, so they cannot depend on the file.
        return {"spot": self.proxy().simulate(key, schedule, size)["spot"]}

    def rows(self, stream: Stream, rows: np.ndarray, schedule: Schedule) -> Paths:
        """Rows of the stream's part. Past its end they start again, to fill a block."""
        with under("market"):
            paths, digest = self._read(schedule)
        if digest != self.digest:
            raise SpecError(
                "market.digest",
                "these are not the paths that the run was fitted to, so their test part may not "
                "be unseen; restore them, or remove this key to start a new run",
            )
        rows = sum(self.parts[: _PART.get(stream, 0)]) + rows % self.available(stream)
        picked = {name: series[rows] for name, series in paths.items()}
        picked["spot"] = picked["spot"] * (np.asarray(self.spot) / picked["spot"][:, :1])
        return {name: x.astype(jax.dtypes.canonicalize_dtype(float)) for name, x in picked.items()}

    def simulate(self, key: Array, schedule: Schedule, paths: int) -> Paths:
        """Training paths, drawn with replacement."""
        market = self.resolved(schedule)
        rows = np.asarray(jax.random.randint(key, (paths,), 0, market.parts[0]))
        return market.rows(Stream.TRAIN, rows, schedule)

    def proxy(self) -> GBM:
        """The market in which the marks would be true prices."""
        keys = "spot", "rate", "dividend", "volatility", "asset_correlation"
        return GBM(**{key: getattr(self, key) for key in keys})

    marking_volatility = GBM.marking_volatility

    def opening(self) -> dict[str, Any]:
        return self.proxy().opening()

    def risk_neutral(self) -> None:  # type: ignore[override]
        return None

    def stressed(self, volatility: float) -> Self:
        raise SpecError("market", "stored paths have no volatility to change")

    def _lists(self) -> dict[str, tuple[Any, ...]]:
        return {k: v for k, v in super()._lists().items() if k not in ("split", "observed")}

    def _read(self, schedule: Schedule) -> tuple[Paths, str]:
        shape = self.series, schedule.steps, self.assets
        if self.data is None and self.file is None:
            raise SpecError(
                "data", "this run's paths were arrays; hand its market to tailhedge.load"
            )
        try:
            return _checked(self.data or self.file, self._stamp(), *shape)
        except InputError as error:
            raise SpecError("data" if self.data else "file", str(error)) from None

    def _stamp(self) -> tuple[int, int] | None:
        """What tells a file from an earlier one of the same name."""
        if self.data or not (self.file and self.file.is_file()):
            return None
        status = self.file.stat()
        return status.st_mtime_ns, status.st_size


@functools.lru_cache(1)
def _checked(
    source: _Held | Path, stamp: Any, series: tuple[str, ...], steps: int, assets: int
) -> tuple[Paths, str]:
    given = source.arrays if isinstance(source, _Held) else read_paths(source)
    paths, digest = check_paths(given, series, steps, assets), hashlib.sha256()
    for values in paths.values():
        digest.update(np.ascontiguousarray(values).data)
    return paths, digest.hexdigest()[:16]
