"""Kinds of number that several markets take."""

import functools
from types import GenericAlias
from typing import Annotated, Any, Self

import jax
import numpy as np
from pydantic import AfterValidator, Discriminator, Field, GetPydanticSchema, Tag

from tailhedge.spec.fields import fraction_below

MAX_ASSETS = 32
_LENGTH = Field(min_length=1, max_length=MAX_ASSETS)

Variance = Annotated[float, Field(ge=0), fraction_below(4, "write 0.04 for a volatility of 20%")]
Correlation = Annotated[float, Field(ge=-1, le=1)]
Reversion = Annotated[float, Field(ge=0, le=1000)]
VolOfVol = Annotated[float, Field(ge=0), fraction_below(20, "write 0.5 for 50%")]
Substeps = Annotated[float, Field(gt=0, le=1000, multiple_of=1)]
"""A float, since compiled programs take an integer as a constant."""


@jax.tree_util.register_pytree_node_class
class Packed(tuple[Any, ...]):
    """Numbers that reach a compiled program as one array: singly, thousands are slow to pass."""

    @functools.cached_property
    def array(self) -> Any:
        return np.array(self, float)

    def tree_flatten(self) -> tuple[tuple[Any], None]:
        return (self.array,), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: Any) -> Self:
        (array,) = leaves
        rows = array.tolist() if isinstance(array, np.ndarray) else ()
        packed = cls(tuple(row) if isinstance(row, list) else row for row in rows)
        packed.array = array
        return packed


PACKED = AfterValidator(lambda numbers: Packed(numbers))


def one_or_list(one: Any, item: Any = None) -> GetPydanticSchema:
    """One value for all assets or a list with an item for each. Errors speak of the form given."""
    items: Any = GenericAlias(tuple, (item or one, ...))
    many: Any = Annotated[items, _LENGTH, Tag("list")]
    either: Any = Annotated[Annotated[one, Tag("one")] | many, Discriminator(_form)]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(either))


def _form(value: Any) -> str:
    return "list" if isinstance(value, list | tuple) else "one"
