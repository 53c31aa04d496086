"""Compiling, such that a new number that sets no array shape does not compile again."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np

from tailhedge.spec.subclasses import overrides

_OPTIONS = {
    "xla_gpu_deterministic_ops": True,
    "xla_cpu_prefer_vector_width": 512,
    # Whole programs are compiled side by side, so splitting each only adds work.
    "xla_cpu_parallel_codegen_split_count": 1,
}


class compiled[**P, R]:
    """Compile a function that is called from Python, not from other compiled code.

    Arrays and floats are traced; all else is a constant. Floats inside a user's own class stay
    constants, so that its code may branch on them. `options` are XLA's, for a CPU.
    """

    def __init__(self, function: Callable[P, R], **options: Any) -> None:
        def unpack(traced: list[Any], constant: tuple[Any, tuple[Any, ...]]) -> R:
            structure, constants = constant
            leaves = [c if t is None else t for t, c in zip(traced, constants, strict=True)]
            args, kwargs = jax.tree.unflatten(structure, leaves)
            return function(*args, **kwargs)

        unpack.__name__ = function.__name__
        functools.update_wrapper(self, function)
        self._unpack, self._options = unpack, options

    @functools.cached_property
    def _program(self) -> Any:
        options = _OPTIONS | (self._options if jax.default_backend() == "cpu" else {})
        return jax.jit(self._unpack, static_argnums=1, compiler_options=options)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._program(*_split((args, kwargs)))

    def lowered(self, *args: P.args, **kwargs: P.kwargs) -> Callable[[], R]:
        """A call with its Python work done, so that a thread compiles it without the GIL."""
        arguments = _split((args, kwargs))
        self._program.lower(*arguments)
        return functools.partial(self._program, *arguments)

    def zeros(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """A result of the right shapes, all zero, made without compiling."""
        shapes = self._program.eval_shape(*_split((args, kwargs)))
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)


def lean[**P, R](function: Callable[P, R]) -> compiled[P, R]:
    """`compiled`, for a rollout: it compiles in three quarters of the time, and runs as fast.

    On a CPU every kernel takes 10 ms to compile however small it is, and these passes make many.
    Marking does need its invariants hoisted.
    """
    passes = "while-loop-invariant-code-motion,tree_reduction_rewriter"
    return compiled(function, xla_backend_optimization_level=1, xla_disable_hlo_passes=passes)


def _split(tree: Any) -> tuple[list[Any], tuple[Any, tuple[Any, ...]]]:
    leaves, structure = jax.tree.flatten(jax.tree.map(_as_array, tree, is_leaf=is_users))
    traced = [leaf if eqx.is_array(leaf) else None for leaf in leaves]
    constants = tuple(leaf if t is None else None for leaf, t in zip(leaves, traced, strict=True))
    return traced, (structure, constants)


def _as_array(leaf: Any) -> Any:
    return np.float64(leaf) if isinstance(leaf, float) else leaf


def is_users(node: Any) -> bool:
    """Whether a node of a pytree has code or fields that a user wrote."""
    return isinstance(node, eqx.Module) and bool(overrides(node))
