"""The one way to walk the parameters' tree with its states, inside or outside Flax's boxes."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import optax

Row = TypeVar("Row", bound=tuple[Any, ...])


def is_box(node: Any) -> bool:
    """Whether it is one of Flax's annotated values: Linen's `Partitioned` or NNX's `Variable`."""
    return hasattr(node, "replace_boxed") or hasattr(node, "get_metadata")


def is_absent(node: Any) -> bool:
    return node is None or isinstance(node, optax.MaskedNode)


def unboxed(tree: Any) -> Any:
    return jax.tree.map(lambda node: next(iter(jax.tree.leaves(node)), None), tree, is_leaf=is_box)


def with_leaves(like: Any, tree: Any) -> Any:
    """The leaves of `tree`, in the structure and the boxes of `like`."""
    return jax.tree.unflatten(jax.tree.structure(like), jax.tree.leaves(tree))


def in_place_of(params: Any, make: Callable[[int, Any], Any]) -> Any:
    """`make(index, node)` in place of each parameter and its box, whose annotation has its rank."""
    index = itertools.count()
    return jax.tree.map(
        lambda node: make(next(index), node) if jax.tree.leaves(node) else node,
        params,
        is_leaf=is_box,
    )


def numbered(params: Any) -> Any:
    return in_place_of(params, lambda index, _: index)


def states(params: Any, make: Callable[[int, Any], Any]) -> Any:
    """`in_place_of`, for states that are not shaped like their parameters."""
    # `optax.tree.map_params` matches a state against that of a tree without leaves, and passes
    # over whatever is an array there.
    return in_place_of(params, make) if jax.tree.leaves(params) else jnp.zeros([], bool)


def _places(lead: Any) -> Any:
    return jax.tree.structure(lead, is_leaf=lambda node: is_box(node) or is_absent(node))


def _like(row: Row, values: Any) -> Row:
    return cast("Row", getattr(row, "_make", tuple)(values))


def by_leaf(trees: Row) -> list[Row]:
    """A tuple of trees, as one such tuple for each array of the first, with nothing in a box.

    The other trees may hold anything at that array's place. One that is `None` gives `None`.
    """
    if not jax.tree.leaves(trees[0]):
        return []
    places = _places(trees[0])
    columns = [[None] * places.num_leaves if x is None else places.flatten_up_to(x) for x in trees]
    rows = zip(*columns, strict=True)
    return [_like(trees, unboxed(row)) for row in rows if jax.tree.leaves(row[0])]


def columns(rows: Sequence[Sequence[Any]], count: int) -> list[list[Any]]:
    return [[row[index] for row in rows] for index in range(count)]


def refilled(lead: Any, tree: Any, column: Sequence[Any]) -> Any:
    """`tree`, with a value of `column` wherever `lead` has an array."""
    if not column:
        return tree
    places, new = _places(lead), iter(column)
    nodes = zip(places.flatten_up_to(tree), places.flatten_up_to(lead), strict=True)
    return places.unflatten(
        with_leaves(x, next(new)) if jax.tree.leaves(y) else x for x, y in nodes
    )


def by_tree(trees: Row, rows: Sequence[Row]) -> Row:
    """Undoes `by_leaf`. Where the first tree has no array, each keeps what it had."""
    each = zip(trees, columns(rows, len(trees)), strict=True)
    return _like(trees, (None if x is None else refilled(trees[0], x, own) for x, own in each))


def map_leaves(step: Callable[..., Any], *trees: Any) -> tuple[Any, ...]:
    """Maps `step(gradient, *states) -> (update, *states)` over trees, and returns trees."""
    return by_tree(trees, [step(*row) for row in by_leaf(trees)])


def only_trained(params: Any, gradients: Any) -> Any:
    """An Equinox model also holds leaves that have no gradient, and may be no arrays."""
    return jax.tree.map(
        lambda gradient, param: None if gradient is None else param,
        gradients,
        params,
        is_leaf=lambda node: node is None or is_box(node),
    )
