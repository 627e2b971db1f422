"""What each leaf is taken for: a stack of matrices, or a vector. No value decides it."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from optax.contrib import MuonDimensionNumbers

from nrmsprop_optax._trees import unboxed

Axes = tuple[int, ...]
DimensionNumbers = Any | Callable[[Any], Any] | None

_THINNEST = 3  # With fewer columns, a side's covariance is little more than the gradient itself.
_VECTOR_NAME = re.compile(r"(.*[._/])?(bias|scale|offset)")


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


@dataclass(frozen=True)
class LeafPlan:
    """What the optimizers take a leaf for.

    Attributes:
        shape: The leaf's.
        layout: Its cut into matrices, however thin, or `None` if it has no such cut.
    """

    shape: tuple[int, ...]
    layout: Layout | None

    @property
    def matrices(self) -> Layout | None:
        """The layout, if the leaf gets the matrix rule, a matrix's bound and the decay."""
        return self.layout if self.layout and min(self.layout.sides) >= _THINNEST else None

    @property
    def block_axes(self) -> Axes:
        """Those of one matrix, or else all."""
        layout = self.matrices
        return layout.axes[1] + layout.axes[2] if layout else tuple(range(len(self.shape)))

    @property
    def row_axes(self) -> Axes:
        """Those of one row of a matrix, or else all."""
        return self.matrices.axes[2] if self.matrices else self.block_axes

    def by_block(self, values: jax.Array) -> jax.Array:
        """One value for each block, with the axes that let it multiply the leaf."""
        return jnp.expand_dims(values, self.block_axes)


Plan = tuple[LeafPlan, ...]


def plan_leaves(params: Any, weight_dimension_numbers: DimensionNumbers = None) -> Plan:
    """Classifies each leaf as `nrmsprop_soap` and `nrmsprop_auto` do, in flattened order.

    Args:
        params: The parameters, or their shapes and dtypes.
        weight_dimension_numbers: As in `nrmsprop_soap`.

    Raises:
        ValueError: If `weight_dimension_numbers` does not fit the parameters.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import plan_leaves
        >>> bias, kernel = plan_leaves({"bias": jnp.ones((6, 8)), "kernel": jnp.ones((6, 4, 8))})
        >>> bias.matrices, kernel.matrices.sizes
        (None, (6, 4, 8))
    """
    leaves = jax.tree.leaves_with_path(params)
    if weight_dimension_numbers is None or not leaves:
        each = _defaults(params)
    else:
        each = broadcast("weight_dimension_numbers", weight_dimension_numbers, params)
    return tuple(
        LeafPlan(np.shape(leaf), _checked(path, leaf, numbers))
        for (path, leaf), numbers in zip(leaves, each, strict=True)
    )


def _defaults(params: Any) -> list[MuonDimensionNumbers | None]:
    """Scanning gives a vector more axes, and then only its name tells it from a matrix.

    A `weight` with the shape of the `bias` beside it, as in Equinox's norms, is a vector too.
    """
    leaves = [
        (jax.tree_util.keystr(path, simple=True, separator="/"), np.shape(leaf))
        for path, leaf in jax.tree.leaves_with_path(unboxed(params))
    ]
    found = ((_VECTOR_NAME.fullmatch(name), shape) for name, shape in leaves)
    vectors = {
        (f"{match[1] or ''}{word}", shape)
        for match, shape in found
        if match
        for word in (match[2], *["weight"] * (match[2] == "bias"))
    }
    return [None if leaf in vectors else _by_shape(leaf[1]) for leaf in leaves]


def _by_shape(shape: tuple[int, ...]) -> MuonDimensionNumbers | None:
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
