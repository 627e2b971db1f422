"""States that stand at their parameters' places in the tree, inside or outside Flax's boxes."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def is_box(node: Any) -> bool:
    """Whether it is one of Flax's annotated values: Linen's `Partitioned` or NNX's `Variable`."""
    return hasattr(node, "replace_boxed") or hasattr(node, "get_metadata")


def unboxed(tree: Any) -> Any:
    return jax.tree.map(lambda node: jax.tree.leaves(node)[0], tree, is_leaf=is_box)


def with_leaves(like: Any, tree: Any) -> Any:
    """The leaves of `tree`, in the structure and the boxes of `like`."""
    return jax.tree.unflatten(
        jax.tree.structure(like), jax.tree.leaves(tree) or jax.tree.leaves(like)
    )


def states(make: Callable[[int, Any], Any], params: Any) -> Any:
    """`make(index, node)` in place of each parameter and its box, whose annotation has its rank."""
    if not jax.tree.leaves(params):
        # `optax.tree.map_params` matches a state against that of a tree without leaves, and passes
        # over whatever is an array there.
        return jnp.zeros(0)
    index = itertools.count()
    return jax.tree.map(
        lambda node: make(next(index), node) if jax.tree.leaves(node) else node,
        params,
        is_leaf=is_box,
    )


def each(tree: Any, kind: type, params: Any) -> list[Any]:
    """The `states` of `params`, unboxed and in flattened order. Each is a `kind` or an array."""
    nodes: list[Any] = unboxed(jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, kind)))
    return nodes if jax.tree.leaves(params) else []
