"""Stacks of one shape, joined so that they share their kernels. No state is stored that way."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

# Past this many values a kernel's launch costs nothing, and a larger batch only takes memory.
LARGEST = 2**25


def in_batches(
    function: Callable[[list[Any]], list[Any]], stacks: Sequence[Any], largest: int = LARGEST
) -> list[Any]:
    """`function(stacks)`, for a function that treats each member of each stack on its own.

    A stack is a tree of arrays whose first axis numbers its members. Those with equal members are
    joined, as long as no array then has more than `largest` values.
    """
    groups = _groups(stacks, largest)
    joined = [jax.tree.map(_joined, *(stacks[index] for index in group)) for group in groups]
    results: dict[int, Any] = {}
    for group, result in zip(groups, function(joined), strict=True):
        counts = [len(jax.tree.leaves(stacks[index])[0]) for index in group]
        arrays = jax.tree.leaves(result)
        structure: Any = jax.tree.structure(result)
        parts = zip(*(jax.lax.split(array, counts) for array in arrays), strict=True)
        results |= dict(zip(group, map(structure.unflatten, parts), strict=True))
    return [results[index] for index in range(len(stacks))]


def _joined(*arrays: jax.Array) -> jax.Array:
    return jnp.concatenate(arrays)


def _groups(stacks: Sequence[Any], largest: int) -> list[list[int]]:
    kinds: dict[Any, list[list[int]]] = {}
    sizes = [max(array.size for array in jax.tree.leaves(stack)) for stack in stacks]
    for index, stack in enumerate(stacks):
        kind = tuple((array.shape[1:], array.dtype) for array in jax.tree.leaves(stack))
        groups = kinds.setdefault(kind, [])
        if not groups or sum(sizes[member] for member in (*groups[-1], index)) > largest:
            groups.append([])
        groups[-1].append(index)
    return list(itertools.chain(*kinds.values()))
