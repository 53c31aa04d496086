"""Markets of one asset or of several, whose keys may then be lists."""

import dataclasses
from typing import Annotated, Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from tailhedge.compute.arrays import namespace
from tailhedge.errors import SpecError
from tailhedge.markets.base import Equity
from tailhedge.markets.fields import Correlation, one_or_list
from tailhedge.spec.fields import Positive, Rate
from tailhedge.spec.subclasses import builtin_base

Correlations = Annotated[Any, one_or_list(Correlation | None, tuple[Correlation, ...])]


class Correlated(Equity):
    """A key that is a list has one number for each asset; a number serves them all."""

    spot: Annotated[Any, one_or_list(Positive)] = 100.0
    dividend: Annotated[Any, one_or_list(Rate)] = 0.0
    drift: Annotated[Any, one_or_list(Rate | None, Rate)] = eqx.field(default=None, kw_only=True)
    asset_correlation: Correlations = eqx.field(default=None, kw_only=True)
    """Between returns: one number for every pair of assets, or the matrix."""

    def check(self) -> None:
        lists = self._lists()
        for key, values in lists.items():
            if len(values) != self.assets:
                raise SpecError(key, f"give one number, or one for each of {self.assets} assets")
            if len(values) == 1:
                object.__setattr__(self, key, values[0])
        check_correlations(self.asset_correlation, self.assets)

    @property
    def assets(self) -> int:
        return max(map(len, self._lists().values()), default=1)

    def correlations(self) -> Any:
        return correlation_matrix(self.asset_correlation, self.assets)

    def opening(self) -> dict[str, Any]:
        shape = self.shape(0)[:-1]
        return {name: np.broadcast_to(getattr(self, name), shape) for name in self.series}

    def income(self, asset: int = 0) -> Any:
        return self.dividend[asset] if isinstance(self.dividend, tuple) else self.dividend

    def alone(self, asset: int) -> Self:
        """The market of just one of the assets."""
        own = {key: values[asset] for key, values in self._lists().items()}
        return self.replace(**own, asset_correlation=None)

    def shape(self, paths: int) -> tuple[int, ...]:
        """Of a series on one date."""
        return (paths,) if self.assets == 1 else (self.assets, paths)

    def correlate(self, shocks: Array) -> Array:
        """Give independent normal draws, with last axes `shape`, the assets' correlations."""
        if self.assets == 1:
            return shocks
        return jnp.matmul(jnp.linalg.cholesky(self.correlations()), shocks, precision="highest")

    def _lists(self) -> dict[str, tuple[Any, ...]]:
        own = builtin_base(self)  # a user's further fields are theirs
        keys = (f.name for f in dataclasses.fields(own) if f.name != "asset_correlation")
        return {key: value for key in keys if isinstance(value := getattr(self, key), tuple)}


def correlation_matrix(given: Any, assets: int) -> Any:
    xp = namespace(given)
    return xp.where(np.eye(assets, dtype=bool), 1.0, xp.asarray(0.0 if given is None else given))


def check_correlations(given: Any, assets: int) -> None:
    def refuse(problem: str) -> SpecError:
        return SpecError("asset_correlation", problem)

    if given is None:
        if assets > 1:
            raise refuse("several assets need this key: one number for every pair, or a matrix")
        return
    if assets == 1:
        raise refuse("this is for several assets; give `spot` as a list with one price for each")
    if isinstance(given, tuple):
        if [len(row) for row in given] != [assets] * assets:
            raise refuse(f"should have {assets} rows of {assets} numbers, one for each asset")
        if not np.allclose(given, np.transpose(given)) or not np.allclose(np.diag(given), 1):
            raise refuse("should be symmetric, with 1 all along its diagonal")
    if (least := np.linalg.eigvalsh(correlation_matrix(given, assets))[0]) < 1e-6:
        raise refuse(f"the matrix is not positive definite: its least eigenvalue is {least:.3g}")
