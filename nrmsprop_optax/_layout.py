"""A leaf as a stack of matrices, and back. It depends on shapes alone."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from optax.contrib import MuonDimensionNumbers

Axes = tuple[int, ...]
DimensionNumbers = Any | Callable[[Any], Any] | None


class Layout(NamedTuple):
    """Which axes of `shape` number the matrices, their rows and their columns."""

    shape: tuple[int, ...]
    axes: tuple[Axes, Axes, Axes]

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis] for axis in group) for group in self.axes)

    @property
    def sides(self) -> tuple[int, ...]:
        return self.sizes[1:]

    def stack(self, leaf: jax.Array) -> jax.Array:
        return jnp.transpose(leaf, sum(self.axes, ())).reshape(self.sizes)

    def unstack(self, stack: jax.Array) -> jax.Array:
        order = sum(self.axes, ())
        return stack.reshape([self.shape[axis] for axis in order]).transpose(np.argsort(order))

    def partition(self, spec: Iterable[Any]) -> tuple[Any, ...]:
        """The mesh axes of the stack, the rows and the columns, given those of the leaf."""
        padded = [*spec, *[None] * len(self.shape)]
        # Of axes that are merged, only the first keeps its shards in one piece.
        return tuple(padded[group[0]] if group else None for group in self.axes)


def of_leaves(params: Any, numbers: DimensionNumbers) -> list[Layout | None]:
    """A layout for each leaf, in flattened order, or `None` for one that is no real matrix."""
    leaves = jax.tree.leaves_with_path(params)
    if numbers is None or not leaves:
        each = [_default(np.shape(leaf)) for _, leaf in leaves]
    else:
        each = broadcast("weight_dimension_numbers", numbers, params)
    return [_checked(*pair, own) for pair, own in zip(leaves, each, strict=True)]


def _default(shape: tuple[int, ...]) -> MuonDimensionNumbers | None:
    """Scanned layers, experts and ensembles come first. Attention's (768, 12, 64) stays whole."""
    is_stack = len(shape) == 3 and shape[0] < max(shape)
    return MuonDimensionNumbers(1, 2) if is_stack else squarest(shape)


def squarest(shape: tuple[int, ...]) -> MuonDimensionNumbers | None:
    if len(shape) < 2:
        return None
    cut = min(range(1, len(shape)), key=lambda n: max(math.prod(shape[:n]), math.prod(shape[n:])))
    return MuonDimensionNumbers(range(cut), range(cut, len(shape)))


def broadcast(name: str, prefix: Any, params: Any) -> list[Any]:
    """A value for each leaf, from an argument that is a prefix tree or a function to one."""
    # A tree in the form of an Equinox model is callable too.
    if callable(prefix) and jax.tree_util.all_leaves([prefix]):
        prefix = prefix(params)
    structure: Any
    given, structure = jax.tree.flatten(
        prefix, is_leaf=lambda x: x is None or isinstance(x, MuonDimensionNumbers)
    )
    try:
        subtrees = structure.flatten_up_to(params)
    except ValueError as error:
        raise ValueError(f"{name} does not match the parameters: {error}") from error
    return [own for own, tree in zip(given, subtrees, strict=True) for _ in jax.tree.leaves(tree)]


def _checked(path: Any, leaf: Any, numbers: Any) -> Layout | None:
    if numbers is None:
        return None
    shape, named = np.shape(leaf), []
    if isinstance(numbers, MuonDimensionNumbers):
        named = [np.ravel(axes).tolist() for axes in numbers]
    flat = [axis + len(shape) * (axis < 0) for axes in named for axis in axes]
    if not named or not all(named) or len(set(flat) & set(range(len(shape)))) != len(flat):
        raise ValueError(
            f"weight_dimension_numbers gives {numbers} for params{jax.tree_util.keystr(path)} of "
            f"shape {shape}. It must be None, or MuonDimensionNumbers with distinct axes of it."
        )
    rest = tuple(axis for axis in range(len(shape)) if axis not in flat)
    layout = Layout(shape, (rest, tuple(flat[: len(named[0])]), tuple(flat[len(named[0]) :])))
    is_matrix = 0 not in shape and max(layout.sides) > 1 and not jnp.iscomplexobj(leaf)
    return layout if is_matrix else None
