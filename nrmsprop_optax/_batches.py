"""Stacks of one shape, joined so that they share their kernels. No state is stored that way."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from nrmsprop_optax._sharding import varying_axes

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
        results |= dict(zip(group, _parts(result, counts), strict=True))
    return [results[index] for index in range(len(stacks))]


def _joined(*arrays: jax.Array) -> jax.Array:
    return jnp.concatenate(arrays)


def _parts(batch: Any, counts: list[int]) -> list[Any]:
    if len(counts) == 1:
        return [batch]
    # Starts that the compiler cannot see let all the slices of one size share a kernel.
    starts = jax.lax.optimization_barrier([*itertools.accumulate(counts[:-1], initial=0)])
    return [_part(batch, start, count) for start, count in zip(starts, counts, strict=True)]


@functools.partial(jax.jit, static_argnums=2)
def _part(batch: Any, start: jax.Array, count: int) -> Any:
    return jax.tree.map(
        lambda x: jax.lax.dynamic_slice_in_dim(x, start, count, allow_negative_indices=False), batch
    )


def _groups(stacks: Sequence[Any], largest: int) -> list[list[int]]:
    kinds: dict[Any, list[list[int]]] = {}
    sizes = [max(array.size for array in jax.tree.leaves(stack)) for stack in stacks]
    for index, stack in enumerate(stacks):
        kind = tuple((x.shape[1:], x.dtype, varying_axes(x)) for x in jax.tree.leaves(stack))
        groups = kinds.setdefault(kind, [])
        if not groups or sum(sizes[member] for member in (*groups[-1], index)) > largest:
            groups.append([])
        groups[-1].append(index)
    return list(itertools.chain(*kinds.values()))
